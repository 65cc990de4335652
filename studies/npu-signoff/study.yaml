# At which clock period does a small NPU tile meet timing once it is placed and routed?
# Needs Debian's verilator, iverilog, yosys, z3, opensta, qflow and qflow-tech-osu018.
name: npu-signoff

parameters:
  period: [4ns, 5ns]

views:
  cells:
    liberty: /usr/share/qflow/tech/osu018/osu018_stdcells.lib
    lef: /usr/share/qflow/tech/osu018/osu018_stdcells.lef
    driver: BUFX2
    load: 20fF
  counter:
    verilog: ip/event_counter.v
    liberty: ip/event_counter.lib
    lef: ip/event_counter.lef

stages:
  lint:
    tool: verilator
    mode: lint
    top: tile
    sources: [../study/rtl/npu.f, rtl/tile.v]
    views: [counter]

  sim:
    tool: icarus
    top: tile_tb
    sources: [../study/rtl/npu.f, rtl/tile.v, rtl/tile_tb.v]
    views: [counter]
    expect: TEST PASSED

  prove:
    tool: smtbmc
    top: fifo
    sources: [../study/rtl/fifo.v]
    set: { DEPTH: 2, WIDTH: 10 }
    depth: 4

  # Only the two timing stages use the period, so all candidates share the others.
  # With `period: $period` here, each would get its own netlist.
  synth:
    tool: yosys
    when: [lint.violations == 0, sim.violations == 0, prove.violations == 0]
    top: tile
    sources: [../study/rtl/npu.f, rtl/tile.v]
    upf: tile.upf
    views: [cells, counter]

  sta:
    tool: opensta
    needs: [synth]
    clock: { port: clk, period: $period }

  # Wires only add delay, so a candidate that fails without them is not worth routing.
  route:
    tool: qflow
    needs: [synth]
    when: [sta.violations == 0]

  signoff:
    tool: opensta
    needs: [route]
    clock: { port: clk, period: $period }
