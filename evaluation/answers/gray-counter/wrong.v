// It counts rightly, but keeps the state twice.
module gray_counter (input clk, input rst, input enable, output reg [3:0] gray);
  reg  [3:0] count;
  wire [3:0] next = count + 4'd1;

  always @(posedge clk)
    if (rst) {count, gray} <= 0;
    else if (enable) {count, gray} <= {next, next ^ (next >> 1)};
endmodule
