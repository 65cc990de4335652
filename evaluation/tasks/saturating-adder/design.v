module saturating_add (input signed [7:0] a, input signed [7:0] b, output signed [7:0] sum);
  assign sum = a + b;
endmodule
