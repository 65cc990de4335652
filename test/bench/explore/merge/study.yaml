# Which stream merger carries the most for its area?
parameters:
  ports: [2, 3]
  width: [1, 2, 3]
  depth: { range: [1, 4] }
  ring: [0, 1]
  arbiter: [0, 1, 2]
  one_hot: [0, 1]
  slice: [0, 1]

views:
  cells: { liberty: ../lib/teaching.lib }

stages:
  synth:
    tool: yosys
    image: path
    top: merge
    sources: [merge.v]
    set:
      { PORTS: $ports, WIDTH: $width, DEPTH: $depth, RING: $ring, ARBITER: $arbiter, ONE_HOT: $one_hot, SLICE: $slice }
    views: [cells]
  sta:
    tool: opensta
    needs: [synth]
    clock: { port: clk, period: 20ns }
  score:
    tool: formula
    metrics:
      # A model of bursty sources: each word of buffer makes an idle cycle a fifth less likely.
      bandwidth: { value: 'sta.fmax * width * (1 - 0.8 ** (ports * depth + slice))', unit: MHz }

objectives:
  minimize: [synth.area]
  maximize: [score.bandwidth]
