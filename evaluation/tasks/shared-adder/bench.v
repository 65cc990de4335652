module bench;
  reg [1:0] op;
  reg [7:0] a, b, expected;
  wire [7:0] y;
  alu dut (.*);

  initial begin
    repeat (20000) begin
      {op, a, b} = $urandom;
      case (op)
        0: expected = a + b;
        1: expected = a - b;
        2: expected = a < b;
        3: expected = a < b ? a : b;
      endcase
      #1 if (y !== expected) $fatal(1, "op %0d of %0d and %0d gives %0d, not %0d", op, a, b, y, expected);
    end
    $finish;
  end
endmodule
