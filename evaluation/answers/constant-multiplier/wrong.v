// The product is right, but each bit of the constant takes an adder.
module times119 (input [7:0] x, output [14:0] y);
  assign y = (x << 6) + (x << 5) + (x << 4) + (x << 2) + (x << 1) + x;
endmodule
