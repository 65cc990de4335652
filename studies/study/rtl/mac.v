// One signed multiply-accumulate cell. `first` starts a new sum with this product.
module mac #(
    parameter WIDTH = 4,
    parameter SUM   = 12
) (
    input                         clk,
    input                         enable,
    input                         first,
    input  signed     [WIDTH-1:0] activation,
    input  signed     [WIDTH-1:0] weight,
    output reg signed [  SUM-1:0] sum
);
  wire signed [SUM-1:0] product = activation * weight;
  wire signed [SUM-1:0] so_far = first ? 0 : sum;

  always @(posedge clk) if (enable) sum <= so_far + product;
endmodule
