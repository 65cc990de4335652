# How large should the L2 cache of a mobile XR subsystem be? Both models are small teaching models: their
# coefficients are illustrative and describe no real process or chip.
name: xr-soc

parameters:
  l2: { unit: KiB, values: [2MiB, 3MiB, 4MiB] }
baseline: { l2: 2MiB }

stages:
  # Analytical, so every candidate can afford it.
  estimate:
    tool: command
    run: python3 models/sram.py "$l2" >sram.json
    inputs: [models/sram.py]
    outputs: [sram.json]
    metrics:
      area: { file: sram.json, unit: mm2, better: lower }
      access: { file: sram.json, unit: ns, better: lower }
      leakage: { file: sram.json, unit: W, better: lower }
    timeout: 1min
    fidelity: analytical

  # Replays one trace through the cache, access by access. It stands for the scarce, cycle-level simulator.
  cycle:
    tool: command
    when: [estimate.area <= 1.5mm2, estimate.access <= 2.5ns]
    needs: [estimate]
    run: python3 models/trace.py | python3 models/cache.py "$l2" estimate/sram.json >frames.json
    inputs: [models/trace.py, models/cache.py]
    outputs: [frames.json]
    metrics:
      miss_rate: { file: frames.json, better: lower }
      frame_time: { file: frames.json, unit: ms, better: lower }
      power: { file: frames.json, unit: W, better: lower }
    limits: [power <= 3W]
    exit: { 78: setup-failure } # the model found the state of another run
    retries: { max: 1, on: [setup-failure, infrastructure-failure], backoff: 100ms }
    repeats: { count: 1, when: l2 == 3MiB }
    timeout: 5min
    queue: 1h
    deadline: 2h
    fidelity: cycle

# Four cycle-level attempts, retries and repeats included, for as long as the ledger keeps this name.
budget:
  ledger: xr-soc-1
  stages:
    cycle: { attempts: 4 }

objectives:
  minimize: [estimate.area, cycle.frame_time, cycle.power]
