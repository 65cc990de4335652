module alu (input [1:0] op, input [7:0] a, input [7:0] b, output [7:0] y);
  wire       subtract = op != 0;
  wire [9:0] wide = {1'b0, a, 1'b1} + {1'b0, b ^ {8{subtract}}, subtract};
  wire       less = !wide[9];

  assign y = op == 2 ? {7'b0, less} : op == 3 ? (less ? a : b) : wide[8:1];
endmodule
