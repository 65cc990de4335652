# How large should the multiply-accumulate array of a small NPU be, and how deep its input FIFO?
name: study

parameters:
  rows: [1, 2, 4]
  cols: [2, 4]
  depth: [2, 4]
derived:
  lanes: rows * cols
baseline: { rows: 2, cols: 2, depth: 4 }

views:
  cells: { liberty: lib/teaching.lib, lef: lib/teaching.lef }

stages:
  # Arithmetic only, so every candidate can afford it.
  estimate:
    tool: formula
    metrics:
      # A rough fit to synthesised areas: a cost for each lane, and one for each bit in the FIFO.
      area: { value: 2100 * lanes + 87 * depth * (1 + 4 * (rows + cols)), unit: um2 }
      # A model, not a measurement: beats come in bursts of four, and a shallower FIFO stalls their source.
      throughput: { value: 'lanes * min(1, 0.5 + depth / 8)', unit: MAC/cycle }

  synth:
    tool: yosys
    when: [estimate.area <= 24000um2]
    top: npu
    sources: [rtl/npu.f]
    set: { ROWS: $rows, COLS: $cols, DEPTH: $depth }
    views: [cells]

  # The FIFO's assertions depend on its depth alone, so candidates of one depth share one proof.
  prove:
    tool: yosys
    mode: prove
    top: fifo
    sources: [rtl/fifo.v]
    set: { DEPTH: $depth }
    depth: 12

objectives:
  minimize: [synth.area]
  maximize: [estimate.throughput]
