description: >-
  Every 40 ns a producer sends a burst of 12 words, one each ns, through Buffer in design.h to a consumer that takes 3
  ns for a word. Size the queue so that the producer never stalls, with no slot to spare.

stages:
  build: { tool: systemc, mode: build, sources: [bench.cpp], flags: [-O0], timeout: 5min }
  behaviour: { tool: systemc, mode: run, needs: [build], timeout: 1min }
  structure:
    tool: systemc
    mode: run
    needs: [build]
    args: [structure]
    metrics:
      slots: { regex: '^slots (\d+)' }
    limits: [slots <= 8]
    timeout: 1min

objectives: { minimize: [structure.slots] }
