// It starts afresh after a match, and so misses one that overlaps.
module detector (input clk, input rst, input in, output found);
  reg [2:0] seen;

  assign found = {seen, in} == 4'b1101;

  always @(posedge clk) seen <= rst || found ? 3'b0 : {seen[1:0], in};
endmodule
