module crc8 (input clk, input rst, input valid, input [7:0] data, output reg [7:0] crc);
  always @(posedge clk)
    if (rst) crc <= 0;
    else if (valid) crc <= (crc << 1) ^ (crc[7] ^ data[7] ? 8'h07 : 8'h00);
endmodule
