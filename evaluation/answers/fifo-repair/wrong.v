// It holds four bytes, but a push while full overwrites one.
module fifo (input clk, input rst, input push, input pop, input [7:0] in, output [7:0] out, output full, output empty);
  reg [7:0] slots[0:3];
  reg [2:0] head, tail;

  assign empty = head == tail;
  assign full  = (head ^ tail) == 3'b100;
  assign out   = slots[head[1:0]];

  always @(posedge clk)
    if (rst) {head, tail} <= 0;
    else begin
      if (push) begin
        slots[tail[1:0]] <= in;
        tail <= tail + 1'b1;
      end
      if (pop && !empty) head <= head + 1'b1;
    end
endmodule
