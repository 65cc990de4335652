// An output-stationary array of ROWS x COLS multiply-accumulate cells, which computes C = A * B.
//
// Each input beat holds one column of A and one row of B, and `in_last` marks a product's final beat. The sums then
// stay in the array until `out_ready` takes them, while the FIFO collects the beats of the next product.
module npu #(
    parameter ROWS  = 2,
    parameter COLS  = 2,
    parameter DEPTH = 4,             // beats in the FIFO
    parameter WIDTH = 4,             // bits of an operand
    parameter SUM   = 2 * WIDTH + 4  // bits of a sum: room for 16 beats
) (
    input                          clk,
    input                          rst,
    input                          in_valid,
    output                         in_ready,
    input                          in_last,
    input      [   ROWS*WIDTH-1:0] in_activations,
    input      [   COLS*WIDTH-1:0] in_weights,
    output reg                     out_valid,
    input                          out_ready,
    output     [ROWS*COLS*SUM-1:0] out_sums
);
  wire [ROWS*WIDTH-1:0] activations;
  wire [COLS*WIDTH-1:0] weights;
  wire beat_valid, last;
  wire beat_ready = !out_valid || out_ready;
  wire step = beat_valid && beat_ready;
  reg  first;

  fifo #(
      .WIDTH(1 + (ROWS + COLS) * WIDTH),
      .DEPTH(DEPTH)
  ) beats (
      .clk      (clk),
      .rst      (rst),
      .in_valid (in_valid),
      .in_ready (in_ready),
      .in_data  ({in_last, in_activations, in_weights}),
      .out_valid(beat_valid),
      .out_ready(beat_ready),
      .out_data ({last, activations, weights})
  );

  always @(posedge clk)
    if (rst) begin
      first <= 1;
      out_valid <= 0;
    end else begin
      if (step) first <= last;
      if (beat_ready) out_valid <= step && last;
    end

  genvar r, c;
  generate
    for (r = 0; r < ROWS; r = r + 1) begin : row
      for (c = 0; c < COLS; c = c + 1) begin : column
        mac #(
            .WIDTH(WIDTH),
            .SUM  (SUM)
        ) unit (
            .clk       (clk),
            .enable    (step),
            .first     (first),
            .activation(activations[r*WIDTH+:WIDTH]),
            .weight    (weights[c*WIDTH+:WIDTH]),
            .sum       (out_sums[(r*COLS+c)*SUM+:SUM])
        );
      end
    end
  endgenerate
endmodule
