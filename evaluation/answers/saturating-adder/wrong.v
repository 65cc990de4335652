// The sum is right, but it is cut to eight bits without saying so.
module saturating_add (input signed [7:0] a, input signed [7:0] b, output signed [7:0] sum);
  wire signed [8:0] wide = a + b;

  assign sum = wide > 127 ? 127 : wide < -128 ? -128 : wide;
endmodule
