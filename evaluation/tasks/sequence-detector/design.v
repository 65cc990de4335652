module detector (input clk, input rst, input in, output found);
  assign found = 0;
endmodule
