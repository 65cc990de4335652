# A study sends every candidate design through the same stages. Change anything here and run it again:
# only the tool runs that the change affects are repeated.

# The candidates are all combinations of these values: four here.
parameters:
  width: [8, 16]
  saturate: [0, 1]

# A view set is the files that describe a cell library or a macro. views.lock pins their contents,
# so run this study's `bind` target after you change them. This library is for learning only.
views:
  cells: { liberty: lib/teaching.lib, lef: lib/teaching.lef }

stages:
  # A formula is arithmetic on parameters and metrics. It runs no tool.
  estimate:
    tool: formula
    metrics:
      area: { value: 120 * width, unit: um2 }
      largest_sum: { value: 2 ** width - 1 }

  # Yosys comes with nx-eda, so there is nothing to install.
  synth:
    tool: yosys
    when: [estimate.area <= 2500um2] # a gate: add a width of 32 above, and it stops here
    top: accumulator
    sources: [accumulator.v]
    set: { WIDTH: $width, SATURATE: $saturate } # Verilog parameters take the candidate's values
    views: [cells]

# The report marks the candidates that no other beats on all of these.
objectives:
  minimize: [synth.area]
  maximize: [estimate.largest_sum]
