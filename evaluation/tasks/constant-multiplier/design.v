module times119 (input [7:0] x, output [14:0] y);
  assign y = x * 119;
endmodule
