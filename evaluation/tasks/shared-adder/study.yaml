description: >-
  alu in design.v adds, subtracts, compares and takes the minimum of unsigned bytes. Keep what it does, with one adder
  for all four: a subtraction or a comparison of sizes counts as an adder.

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
    run: yosys -q -p 'read_verilog -sv design.v; hierarchy -top alu; script ../operators.ys'
    inputs: [design.v, ../operators.ys]
    metrics:
      adders: { file: adders.txt, regex: '(\d+) objects' }
      multipliers: { file: multipliers.txt, regex: '(\d+) objects' }
    limits: [adders <= 1, multipliers == 0]
    timeout: 2min

objectives: { minimize: [structure.adders] }
