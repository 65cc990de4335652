module bench;
  reg clk = 0, rst;
  reg [3:0] request, expected;
  wire [3:0] grant;
  integer last, winner;
  arbiter dut (.*);

  initial begin
    for (integer cycle = 0; cycle < 500; cycle++) begin
      rst = cycle % 101 == 0;
      request = $urandom;
      expected = 0;
      winner = last;
      for (integer step = 1; step <= 4; step++)
        if (!rst && expected == 0 && request[(last+step)%4]) begin
          winner = (last + step) % 4;
          expected[winner] = 1;
        end
      #1 if (!rst && grant !== expected) $fatal(1, "cycle %0d: %b is granted %b, not %b", cycle, request, grant, expected);
      clk = 1;
      last = rst ? 3 : winner;
      #1 clk = 0;
    end
    $finish;
  end
endmodule
