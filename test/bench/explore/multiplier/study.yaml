# Which truncated multipliers trade area, speed and accuracy best?
parameters:
  a: [3, 4, 5]
  b: [4, 6]
  drop: { range: [0, 4] }
  tree: [0, 1]
  adder: [0, 1, 2]
  cuts: [0, 1, 2]

views:
  cells: { liberty: ../lib/teaching.lib }

stages:
  model:
    tool: formula
    metrics:
      # Minus log2 of the mean error of a product of two fractions: from cutting each operand short, and from the columns left out.
      bits: -log2((1 / 2 ** a + 1 / 2 ** b + ((drop - 1) * 2 ** drop + 1) / 2 ** (a + b)) / 4)
  synth:
    tool: yosys
    image: path
    top: multiplier
    sources: [multiplier.v]
    set: { A: $a, B: $b, DROP: $drop, TREE: $tree, ADDER: $adder, CUTS: $cuts }
    views: [cells]
  sta:
    tool: opensta
    needs: [synth]
    clock: { port: clk, period: 20ns }

objectives:
  minimize: [synth.area]
  maximize: [sta.fmax, model.bits]
