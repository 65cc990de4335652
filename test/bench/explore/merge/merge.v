// A queue that holds DEPTH words: a shift register, or a ring with two pointers.
module queue #(parameter WIDTH = 2, parameter DEPTH = 2, parameter RING = 0) (
    input clk, input reset,
    input valid, output ready, input [WIDTH-1:0] in,
    output filled, input pop, output [WIDTH-1:0] out
);
  reg [DEPTH*WIDTH-1:0] words;
  reg [DEPTH-1:0] used, head, tail;
  wire push = valid && ready;
  wire [DEPTH-1:0] kept = pop ? used >> 1 : used;
  wire [DEPTH-1:0] write = push ? (RING ? tail : ~kept & (kept << 1 | 1'b1)) : 0;
  wire [DEPTH*WIDTH-1:0] shifted = words >> WIDTH;
  reg [WIDTH-1:0] oldest;
  integer i, j;

  assign ready = !used[DEPTH-1];
  assign filled = used[0];
  assign out = RING ? oldest : words[WIDTH-1:0];
  always @* begin
    oldest = 0;
    for (j = 0; j < DEPTH; j = j + 1) oldest = oldest | words[j*WIDTH+:WIDTH] & {WIDTH{head[j]}};
  end
  always @(posedge clk) begin
    used <= reset ? 0 : push ? kept << 1 | 1'b1 : kept;
    head <= reset ? 1 : pop ? head << 1 | head[DEPTH-1] : head;
    tail <= reset ? 1 : push ? tail << 1 | tail[DEPTH-1] : tail;
    for (i = 0; i < DEPTH; i = i + 1)
      if (write[i]) words[i*WIDTH+:WIDTH] <= in;
      else if (!RING && pop && i < DEPTH - 1) words[i*WIDTH+:WIDTH] <= shifted[i*WIDTH+:WIDTH];
  end
endmodule

// Merges PORTS streams into one, fairly.
module merge #(
    parameter PORTS = 2,
    parameter WIDTH = 2,
    parameter DEPTH = 2,
    parameter RING = 0,
    parameter ARBITER = 0,  // round robin by 0: a mask, 1: a subtraction; 2: least recently served, by a matrix
    parameter ONE_HOT = 0,  // the multiplexer takes the grant as it is, or as a number
    parameter SLICE = 0     // the output has a register
) (
    input clk, input reset,
    input [PORTS-1:0] valid, output [PORTS-1:0] ready, input [PORTS*WIDTH-1:0] in,
    output out_valid, input out_ready, output [WIDTH-1:0] out
);
  wire [PORTS-1:0] request;
  wire [PORTS*WIDTH-1:0] heads;
  reg [PORTS-1:0] grant, mask, next, by_matrix;
  reg [PORTS*PORTS-1:0] ahead;
  reg [WIDTH-1:0] chosen, held;
  reg [1:0] number;
  reg holding;
  wire move = SLICE ? !holding || out_ready : out_ready;
  wire [PORTS-1:0] wanted = |(request & mask) ? request & mask : request;
  wire [2*PORTS-1:0] twice = {request, request} & ~({request, request} - next);
  integer i, j, m, n;

  genvar port;
  for (port = 0; port < PORTS; port = port + 1) begin : inputs
    queue #(WIDTH, DEPTH, RING) buffer (
        clk, reset, valid[port], ready[port], in[port*WIDTH+:WIDTH],
        request[port], grant[port] && move, heads[port*WIDTH+:WIDTH]
    );
  end

  always @* begin
    by_matrix = request;
    for (i = 0; i < PORTS; i = i + 1)
      for (j = 0; j < PORTS; j = j + 1)
        if (i != j && request[j] && (j < i ? !ahead[i*PORTS+j] : ahead[j*PORTS+i])) by_matrix[i] = 0;
    grant = ARBITER == 0 ? wanted & -wanted : ARBITER == 1 ? twice[0+:PORTS] | twice[PORTS+:PORTS] : by_matrix;
    {number, chosen} = 0;
    for (i = 0; i < PORTS; i = i + 1) begin
      number = number | (grant[i] ? i[1:0] : 2'd0);
      chosen = chosen | heads[i*WIDTH+:WIDTH] & {WIDTH{grant[i]}};
    end
    if (!ONE_HOT) chosen = heads >> number * WIDTH;
  end

  always @(posedge clk) begin
    if (move) {holding, held} <= {|request, chosen};
    if (move && |request) begin
      mask <= -(grant << 1);
      next <= grant << 1 | grant[PORTS-1];
      for (m = 0; m < PORTS; m = m + 1)
        for (n = 0; n < m; n = n + 1) if (grant[m] || grant[n]) ahead[m*PORTS+n] <= grant[n];
    end
    if (reset) {holding, mask, ahead, next} <= 1;
  end

  assign out_valid = SLICE ? holding : |request;
  assign out = SLICE ? held : chosen;
endmodule
