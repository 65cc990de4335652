module bench;
  reg [7:0] x;
  wire [14:0] y;
  times119 dut (.*);

  initial begin
    for (integer value = 0; value < 256; value++) begin
      x = value;
      #1 if (y !== value * 119) $fatal(1, "%0d * 119 gives %0d", x, y);
    end
    $finish;
  end
endmodule
