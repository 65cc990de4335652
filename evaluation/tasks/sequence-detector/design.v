module detector (input clk, input rst, input in, output found);
  assign found = in && !rst;
endmodule
