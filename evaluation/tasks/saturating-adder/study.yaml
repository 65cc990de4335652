description: >-
  Make saturating_add in design.v give the signed sum of a and b, held at -128 or 127 where it would overflow.
  Verilator's lint must find nothing, style warnings aside.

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
    tool: verilator
    mode: lint
    top: saturating_add
    sources: [design.v]
    style: false
    timeout: 2min

objectives: { minimize: [structure.violations] }
