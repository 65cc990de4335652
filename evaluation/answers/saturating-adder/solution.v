module saturating_add (input signed [7:0] a, input signed [7:0] b, output signed [7:0] sum);
  wire [8:0] wide = {a[7], a} + {b[7], b};

  assign sum = wide[8] == wide[7] ? wide[7:0] : {wide[8], {7{!wide[8]}}};
endmodule
