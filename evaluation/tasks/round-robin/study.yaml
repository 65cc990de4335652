description: >-
  arbiter in design.v starves its higher ports. Make it round-robin: in the same cycle, grant the first requester
  after the one that was last granted, counting upwards and wrapping round. After rst, which is synchronous, port 0
  comes first. Use at most 4 flip-flops.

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
    top: arbiter
    sources: [design.v]
    views: [cells]
    limits: [flip_flops <= 4]
    timeout: 2min

objectives: { minimize: [structure.area] }
