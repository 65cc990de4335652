description: >-
  Write detector in design.v. `found` is high in the very cycle in which `in` ends the sequence 1101, also where two
  sequences overlap. rst is synchronous and forgets the bits so far. Use at most 4 flip-flops.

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
    top: detector
    sources: [design.v]
    views: [cells]
    limits: [flip_flops <= 4]
    timeout: 2min

objectives: { minimize: [structure.area] }
