// It takes the lowest bit first.
module crc8 (input clk, input rst, input valid, input [7:0] data, output reg [7:0] crc);
  reg [7:0] next;
  integer step;

  always @* begin
    next = crc ^ data;
    for (step = 0; step < 8; step = step + 1) next = (next >> 1) ^ (next[0] ? 8'he0 : 8'h00);
  end

  always @(posedge clk)
    if (rst) crc <= 0;
    else if (valid) crc <= next;
endmodule
