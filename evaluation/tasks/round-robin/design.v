module arbiter (input clk, input rst, input [3:0] request, output [3:0] grant);
  assign grant = request & -request;
endmodule
