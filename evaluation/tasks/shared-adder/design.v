module alu (input [1:0] op, input [7:0] a, input [7:0] b, output [7:0] y);
  assign y = op == 0 ? a + b : op == 1 ? a - b : op == 2 ? {7'b0, a < b} : a < b ? a : b;
endmodule
