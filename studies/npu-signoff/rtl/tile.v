// The array, and a macro that counts the products which leave it.
module tile #(
    parameter ROWS  = 1,
    parameter COLS  = 2,
    parameter WIDTH = 3,
    parameter SUM   = 2 * WIDTH + 2  // room for 4 beats
) (
    input                      clk,
    input                      rst,
    input                      in_valid,
    output                     in_ready,
    input                      in_last,
    input  [   ROWS*WIDTH-1:0] in_activations,
    input  [   COLS*WIDTH-1:0] in_weights,
    output                     out_valid,
    input                      out_ready,
    output [ROWS*COLS*SUM-1:0] out_sums,
    output [              3:0] products
);
  npu #(
      .ROWS (ROWS),
      .COLS (COLS),
      .DEPTH(2),
      .WIDTH(WIDTH),
      .SUM  (SUM)
  ) core (
      .clk           (clk),
      .rst           (rst),
      .in_valid      (in_valid),
      .in_ready      (in_ready),
      .in_last       (in_last),
      .in_activations(in_activations),
      .in_weights    (in_weights),
      .out_valid     (out_valid),
      .out_ready     (out_ready),
      .out_sums      (out_sums)
  );

  event_counter counter (
      .clk  (clk),
      .clear(rst),
      .step (out_valid && out_ready),
      .count(products)
  );
endmodule
