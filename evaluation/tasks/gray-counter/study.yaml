description: >-
  Write gray_counter in design.v. On a rising edge of clk, rst clears `gray`; otherwise `enable` steps it through the
  4-bit reflected Gray code, wrapping round. Use at most 4 flip-flops.

views:
  cells: { liberty: ../../../studies/study/lib/teaching.lib }

stages:
  elaborate:
    tool: command
    run: yosys -q -s ../elaborate.ys
    inputs: [design.v, ../elaborate.ys]
    outputs: [logic.v]
  behaviour:
    tool: icarus
    top: bench
    sources: [{ stage: elaborate, path: logic.v }, bench.v]
    timeout: 1min
  structure:
    tool: yosys
    image: path
    top: gray_counter
    sources: [design.v]
    views: [cells]
    limits: [flip_flops <= 4]
    timeout: 2min

objectives: { minimize: [structure.area] }
