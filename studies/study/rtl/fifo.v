// A first-in, first-out queue with valid/ready handshakes. DEPTH is a power of two, 2 or more.
module fifo #(
    parameter WIDTH = 8,
    parameter DEPTH = 4
) (
    input              clk,
    input              rst,
    input              in_valid,
    output             in_ready,
    input  [WIDTH-1:0] in_data,
    output             out_valid,
    input              out_ready,
    output [WIDTH-1:0] out_data
);
  localparam ADDRESS = $clog2(DEPTH);

  reg [WIDTH-1:0] slots[0:DEPTH-1];
  // The pointers have one bit more than an address, which tells a full queue from an empty one.
  reg [ADDRESS:0] head, tail;

  wire push = in_valid && in_ready;
  wire pop = out_valid && out_ready;

  assign in_ready  = tail != {~head[ADDRESS], head[ADDRESS-1:0]};
  assign out_valid = tail != head;
  assign out_data  = slots[head[ADDRESS-1:0]];

  always @(posedge clk) begin
    if (push) slots[tail[ADDRESS-1:0]] <= in_data;
    if (rst) begin
      head <= 0;
      tail <= 0;
    end else begin
      if (push) tail <= tail + 1'b1;
      if (pop) head <= head + 1'b1;
    end
  end

`ifdef FORMAL
  reg started = 0;
  always @(posedge clk) started <= 1;
  always @* if (!started) assume (rst);

  // An independent count of the words inside.
  reg  [ADDRESS+1:0] count;
  wire [  ADDRESS:0] distance = tail - head;
  always @(posedge clk) count <= rst ? 0 : count + push - pop;

  // The prover may follow any one word. It must come out unchanged, after the words that were ahead of it.
  (* anyseq *) wire follow;
  reg following;
  reg [WIDTH-1:0] word;
  reg [ADDRESS:0] ahead;
  wire [ADDRESS-1:0] place = head + ahead;
  always @(posedge clk)
    if (rst) following <= 0;
    else if (!following) begin
      following <= push && follow;
      word <= in_data;
      ahead <= count - pop;
    end else if (pop) begin
      following <= ahead != 0;
      ahead <= ahead - 1'b1;
    end

  always @*
    if (started) begin
      assert (count <= DEPTH);
      assert (count == distance);
      assert (in_ready == (count != DEPTH));
      assert (out_valid == (count != 0));
      if (following) assert (ahead < count && slots[place] == word);
      if (following && ahead == 0) assert (out_data == word);
    end
`endif
endmodule
