// Adds `value` to `sum` in every cycle. On overflow it wraps, or with SATURATE stays at its largest value.
module accumulator #(
    parameter WIDTH    = 8,
    parameter SATURATE = 0
) (
    input                  clk,
    input                  rst,
    input      [WIDTH-1:0] value,
    output reg [WIDTH-1:0] sum
);
  wire [WIDTH:0] next = sum + value;

  always @(posedge clk)
    if (rst) sum <= 0;
    else if (SATURATE && next[WIDTH]) sum <= {WIDTH{1'b1}};
    else sum <= next[WIDTH-1:0];
endmodule
