// A pipelined unsigned multiplier that leaves out its DROP lowest columns.
module multiplier #(
    parameter A = 4,
    parameter B = 4,
    parameter DROP = 0,
    parameter TREE = 0,   // 0: rows are added one by one; 1: in a Wallace tree
    parameter ADDER = 0,  // 0: ripple carry; 1: Yosys's own; 2: Kogge-Stone
    parameter CUTS = 0    // 1: a register before the final adder; 2: and one after the first level of the tree
) (
    input clk,
    input [A-1:0] a,
    input [B-1:0] b,
    output reg [A+B-1:0] product
);
  localparam W = A + B;

  // How many rows go into this level of carry-save adders.
  function integer rows_at(input integer level);
    integer k;
    begin
      rows_at = B;
      for (k = 0; k < level; k = k + 1) if (rows_at > 2) rows_at = rows_at - (TREE ? rows_at / 3 : 1);
    end
  endfunction

  reg [A-1:0] x;
  reg [B-1:0] y;
  always @(posedge clk) {x, y} <= {a, b};

  genvar l, i;
  for (l = 0; l <= B - 2; l = l + 1) begin : level
    localparam ROWS = rows_at(l), GROUPS = l > 0 ? rows_at(l - 1) - ROWS : 0;
    wire [ROWS*W-1:0] made, rows;
    if (l == 0) begin
      for (i = 0; i < B; i = i + 1) assign made[i*W+:W] = ({{B{1'b0}}, x & {A{y[i]}}} << i) >> DROP << DROP;
    end else begin
      for (i = 0; i < GROUPS; i = i + 1) begin : group
        wire [W-1:0] u, v, w;
        wire [W-1:0] half = u ^ v, carry = u & v | w & half;
        assign {w, v, u} = level[l-1].rows[3*i*W+:3*W];
        assign made[2*i*W+:2*W] = {carry[W-2:0], 1'b0, half ^ w};
      end
      if (ROWS > 2 * GROUPS) assign made[ROWS*W-1:2*GROUPS*W] = level[l-1].rows[(ROWS+GROUPS)*W-1:3*GROUPS*W];
    end
    if (CUTS > 0 && l == B - 2 || CUTS > 1 && l == 1) begin : cut
      reg [ROWS*W-1:0] held;
      always @(posedge clk) held <= made;
      assign rows = held;
    end else assign rows = made;
  end

  wire [W-1:0] left, right;
  assign {left, right} = level[B-2].rows;
  if (ADDER == 1) begin : native
    always @(posedge clk) product <= left + right;
  end else if (ADDER == 0) begin : ripple
    wire [W:0] carry;
    assign carry[0] = 0;
    for (i = 0; i < W; i = i + 1) assign carry[i+1] = left[i] & right[i] | (left[i] ^ right[i]) & carry[i];
    always @(posedge clk) product <= left ^ right ^ carry[W-1:0];
  end else begin : prefix
    reg [W-1:0] g, p;
    integer span;
    always @* begin
      {g, p} = {left & right, left ^ right};
      for (span = 1; span < W; span = 2 * span) {g, p} = {g | p & (g << span), p & (p << span)};
    end
    always @(posedge clk) product <= left ^ right ^ (g << 1);
  end
endmodule
