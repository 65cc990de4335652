module bench;
  reg clk = 0, rst, push, pop;
  reg [7:0] in, pushed[0:999];
  wire [7:0] out;
  wire full, empty;
  integer head = 0, tail = 0;
  fifo dut (.*);

  initial begin
    for (integer cycle = 0; cycle < 1000; cycle++) begin
      rst = cycle % 301 == 0;
      {push, pop, in} = $urandom;
      #1 clk = 1;
      if (push && tail - head < 4) pushed[tail] = in;
      {head, tail} = {head + (pop && head != tail), tail + (push && tail - head < 4)};
      if (rst) head = tail;
      #1 clk = 0;
      if (full !== (tail - head == 4) || empty !== (tail == head))
        $fatal(1, "cycle %0d: with %0d bytes, full is %b and empty %b", cycle, tail - head, full, empty);
      if (!empty && out !== pushed[head]) $fatal(1, "cycle %0d: out is %h, not %h", cycle, out, pushed[head]);
    end
    $finish;
  end
endmodule
