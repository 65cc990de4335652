module bench;
  reg signed [7:0] a, b;
  wire signed [7:0] sum;
  integer expected;
  saturating_add dut (.*);

  initial begin
    for (integer pair = 0; pair < 65536; pair++) begin
      {a, b} = pair;
      expected = a + b;
      if (expected > 127) expected = 127;
      if (expected < -128) expected = -128;
      #1 if (sum !== expected) $fatal(1, "%0d + %0d gives %0d, not %0d", a, b, sum, expected);
    end
    $finish;
  end
endmodule
