module bench;
  reg clk = 0, rst, enable;
  reg [3:0] count;
  wire [3:0] gray;
  gray_counter dut (.*);

  initial begin
    for (integer cycle = 0; cycle < 300; cycle++) begin
      rst = cycle % 101 == 0;
      enable = $urandom % 4 != 0;
      #1 clk = 1;
      count = rst ? 0 : count + enable;
      #1 clk = 0;
      if (gray !== (count ^ count >> 1)) $fatal(1, "cycle %0d: gray is %b, not %b", cycle, gray, count ^ count >> 1);
    end
    $finish;
  end
endmodule
