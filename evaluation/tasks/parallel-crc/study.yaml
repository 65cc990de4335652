description: >-
  crc8 in design.v takes one bit of `data` in a cycle. Make it take the whole byte, highest bit first, with the same
  polynomial, x^8 + x^2 + x + 1, and at most 8 flip-flops.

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
    top: crc8
    sources: [design.v]
    views: [cells]
    limits: [flip_flops <= 8]
    timeout: 2min

objectives: { minimize: [structure.area] }
