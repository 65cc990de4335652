import type { Context, Invocation, Reading, Returned } from '../tool.js';
import { checkDesign, FLATTEN_AND_CHECK, readDesign, type DesignFacts } from './front-end.js';
import { checkEnded, readLog } from './log.js';
import { COUNT_CELLS, DROP_NON_HARDWARE, readCellCounts, total, unmapped } from './netlist.js';
import type { YosysOptions } from './options.js';
import { ABC_PROGRAMS, runScript } from './script.js';

export interface Ice40Facts {
  mode: 'ice40';
  design: DesignFacts;
}

const NETLIST = 'netlist.json';

export function translateIce40(options: YosysOptions, context: Context): Invocation<Ice40Facts> {
  const { top } = options;
  const design = readDesign(options, context, {
    cells: ['read_verilog -D ICE40_HX -lib -specify +/ice40/cells_sim.v'],
  });
  // Places in the sources would make every comment an edit of the netlist.
  const synthesise = { lines: ['setattr -unset src', 'setattr -mod -unset src', `synth_ice40 -top ${top}`] };
  return {
    ...runScript(design, DROP_NON_HARDWARE, FLATTEN_AND_CHECK, synthesise, COUNT_CELLS, {
      lines: [`write_json ${NETLIST}`],
    }),
    optionalPrograms: ABC_PROGRAMS,
    outputs: [NETLIST],
    provides: { top, json: NETLIST },
    facts: { mode: 'ice40', design: design.facts },
  };
}

export function parseIce40(returned: Returned, { design }: Ice40Facts): Reading {
  checkEnded(returned);
  checkDesign(returned, design);
  const counts = readCellCounts(returned, design.top);
  // nextpnr turns a tri-state output into an I/O cell.
  const foreign = counts.find(([type]) => !type.startsWith('SB_') && type !== '$_TBUF_');
  if (foreign) throw unmapped(...foreign);
  const named = (prefix: string): number => total(counts, (type) => type.startsWith(prefix));
  const metrics = { cells: total(counts), luts: named('SB_LUT4'), flip_flops: named('SB_DFF'), rams: named('SB_RAM') };
  return { metrics, ...readLog(returned.log) };
}
