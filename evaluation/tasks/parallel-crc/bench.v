module bench;
  reg clk = 0, rst, valid;
  reg [7:0] data, expected;
  wire [7:0] crc;
  crc8 dut (.*);

  initial begin
    for (integer cycle = 0; cycle < 500; cycle++) begin
      rst = cycle % 101 == 0;
      {valid, data} = $urandom;
      #1 clk = 1;
      if (rst) expected = 0;
      else if (valid)
        for (integer at = 7; at >= 0; at--) expected = (expected << 1) ^ (expected[7] ^ data[at] ? 8'h07 : 8'h00);
      #1 clk = 0;
      if (crc !== expected) $fatal(1, "cycle %0d: crc is %h, not %h", cycle, crc, expected);
    end
    $finish;
  end
endmodule
