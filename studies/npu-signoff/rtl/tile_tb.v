// Sends random products through the tile, with stalls on both sides, and checks every sum and the macro's count.
module tile_tb;
  localparam ROWS = 1, COLS = 2, WIDTH = 3, SUM = 8, BEATS = 3, PRODUCTS = 40;

  reg clk = 0, rst = 1, in_valid = 0, out_ready = 0;
  reg [ROWS*WIDTH-1:0] activations;
  reg [COLS*WIDTH-1:0] weights;
  wire in_ready, out_valid;
  wire [ROWS*COLS*SUM-1:0] sums;
  wire [3:0] products;
  integer sent = 0, received = 0, cycles = 0, seed = 1, r, c;
  reg signed [SUM-1:0] term;
  reg [ROWS*COLS*SUM-1:0] running;
  reg [ROWS*COLS*SUM-1:0] expected[0:PRODUCTS+3];

  tile #(
      .ROWS (ROWS),
      .COLS (COLS),
      .WIDTH(WIDTH),
      .SUM  (SUM)
  ) dut (
      .clk           (clk),
      .rst           (rst),
      .in_valid      (in_valid),
      .in_ready      (in_ready),
      .in_last       (sent % BEATS == BEATS - 1),
      .in_activations(activations),
      .in_weights    (weights),
      .out_valid     (out_valid),
      .out_ready     (out_ready),
      .out_sums      (sums),
      .products      (products)
  );

  always #1 clk = !clk;

  always @(posedge clk) begin
    rst <= 0;
    cycles <= cycles + 1;
    out_ready <= $random(seed);
    if (!rst && (!in_valid || in_ready)) {in_valid, activations, weights} <= $random(seed);

    if (in_valid && in_ready) begin
      if (sent % BEATS == 0) running = 0;
      for (r = 0; r < ROWS; r = r + 1)
      for (c = 0; c < COLS; c = c + 1) begin
        term = $signed(activations[r*WIDTH+:WIDTH]) * $signed(weights[c*WIDTH+:WIDTH]);
        running[(r*COLS+c)*SUM+:SUM] = running[(r*COLS+c)*SUM+:SUM] + term;
      end
      expected[sent/BEATS] = running;
      sent <= sent + 1;
    end

    if (out_valid && out_ready) begin
      if (sums !== expected[received]) $fatal(1, "product %0d is %h, not %h", received, sums, expected[received]);
      if (products !== received[3:0]) $fatal(1, "the macro counts %0d after %0d products", products, received);
      received <= received + 1;
    end

    if (received == PRODUCTS) begin
      $display("TEST PASSED in %0d cycles", cycles);
      $finish;
    end
    if (cycles > 100 * PRODUCTS) $fatal(1, "the tile hangs");
  end
endmodule
