module bench;
  reg clk = 0, rst, in;
  reg [3:0] bits;
  wire found;
  detector dut (.*);

  initial begin
    for (integer cycle = 0; cycle < 2000; cycle++) begin
      rst = cycle % 37 == 0;
      in = $urandom % 3 != 0;
      bits = rst ? 0 : {bits, in};
      #1 if (!rst && found !== (bits == 4'b1101)) $fatal(1, "cycle %0d: after %b, found is %b", cycle, bits, found);
      clk = 1;
      #1 clk = 0;
    end
    $finish;
  end
endmodule
