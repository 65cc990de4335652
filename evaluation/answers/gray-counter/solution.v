module gray_counter (input clk, input rst, input enable, output reg [3:0] gray);
  wire [3:0] next = {gray[3], ^gray[3:2], ^gray[3:1], ^gray} + 4'd1;

  always @(posedge clk)
    if (rst) gray <= 0;
    else if (enable) gray <= next ^ (next >> 1);
endmodule
