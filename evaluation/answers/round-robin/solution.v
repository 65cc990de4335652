module arbiter (input clk, input rst, input [3:0] request, output [3:0] grant);
  reg [1:0] last, winner, index;
  integer step;

  always @* begin
    winner = last;
    for (step = 4; step > 0; step = step - 1) begin
      index = last + step;
      if (request[index]) winner = index;
    end
  end
  assign grant = request & (4'b1 << winner);

  always @(posedge clk) last <= rst ? 2'd3 : winner;
endmodule
