description: >-
  fifo in design.v should hold 4 bytes and show the oldest on `out`. It should ignore a push while full, even with a
  pop in that cycle, and a pop while empty. Repair it, with at most 40 flip-flops.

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
    top: fifo
    sources: [design.v]
    views: [cells]
    limits: [flip_flops <= 40]
    timeout: 2min

objectives: { minimize: [structure.area] }
