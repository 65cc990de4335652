// The model of a hard macro: it counts the clock edges at which `step` is high, modulo 16.
module event_counter (
    input            clk,
    input            clear,
    input            step,
    output reg [3:0] count
);
  always @(posedge clk)
    if (clear) count <= 0;
    else if (step) count <= count + 1'b1;
endmodule
