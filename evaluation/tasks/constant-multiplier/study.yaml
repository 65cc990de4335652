description: >-
  times119 in design.v multiplies by 119. Make it do so with no multiplier and at most 2 adders or subtractors.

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
    tool: command
    run: yosys -q -p 'read_verilog -sv design.v; hierarchy -top times119; script ../operators.ys'
    inputs: [design.v, ../operators.ys]
    metrics:
      adders: { file: adders.txt, regex: '(\d+) objects' }
      multipliers: { file: multipliers.txt, regex: '(\d+) objects' }
    limits: [adders <= 2, multipliers == 0]
    timeout: 2min

objectives: { minimize: [structure.adders] }
