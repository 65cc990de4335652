module gray_counter (input clk, input rst, input enable, output reg [3:0] gray);
  always @(posedge clk) gray <= rst ? 4'd0 : gray + enable;
endmodule
