description: >-
  Average in design.h is a SystemC thread. Rewrite it without threads, so that it simulates faster, and keep its
  output the same in every cycle.

stages:
  build: { tool: systemc, mode: build, sources: [bench.cpp], flags: [-O0], timeout: 5min }
  behaviour: { tool: systemc, mode: run, needs: [build], timeout: 1min }
  structure:
    tool: systemc
    mode: run
    needs: [build]
    args: [structure]
    metrics:
      threads: { regex: '^threads (\d+)' }
    limits: [threads == 0]
    timeout: 1min

objectives: { minimize: [structure.threads] }
