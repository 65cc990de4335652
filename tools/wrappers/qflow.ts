import { z } from 'zod';
import { verilogName } from '../formats/sources.js';
import { seedOption } from '../options.js';
import { flowScript, LAYOUT, NETLIST, PARASITICS, PLACER_SETTINGS, SCRIPTS } from '../qflow/flow.js';
import { firstError, lastLine, unrecognisedWarnings } from '../shared/log.js';
import { design, designOptions, libertyFiles } from '../shared/netlist.js';
import { defineTool, StageFailure, type Reading } from '../tool.js';

const SCRIPT = 'nx-eda-qflow.tcl';
const LIBRARY = 'osu018_stdcells';

const schema = z.strictObject({
  ...designOptions,
  density: z.number().min(0.1).max(1).default(1),
  layers: z.int().min(2).max(6).default(6),
  seed: seedOption,
});

const WARNING = /^\s*(warning|error)\b/i;
const HARMLESS = [
  /model name \S+ does not match filename/,
  // The clock, in any design with a hundred registers.
  /Net <\S+> has \d+ pins/,
  // An input that no standard cell reads.
  /pin \S+ has no bounding box/,
  // From the search for parasitics, whose result the flow checks itself.
  /Failure to find route start node|Route start information not recorded/,
];

/** A net's wires are runs of points, in which `*` repeats a coordinate. */
function wireLength(nets: string): number {
  let length = 0;
  for (const run of nets.split(/\b(?:ROUTED|NEW)\b/).slice(1)) {
    let last: number[] | undefined;
    for (const [, ...written] of run.matchAll(/\( (-?[\d.]+|\*) (-?[\d.]+|\*) \)/g)) {
      const point = written.map((coordinate, axis) => (coordinate === '*' ? (last?.[axis] ?? 0) : Number(coordinate)));
      for (const [axis, coordinate] of point.entries()) length += Math.abs(coordinate - (last?.[axis] ?? coordinate));
      last = point;
    }
  }
  return length;
}

/** qrouter exits 0 with nets left open. Only its last verdict counts: earlier passes fail nets that later ones route. */
function readRouting(log: string, layout: string): Reading {
  const verdict = [...log.matchAll(/^Final: (?:No failed routes|Failed net routes: (\d+))/gm)].at(-1);
  if (!verdict) throw new StageFailure('incomplete', `qrouter gave no final verdict: ${lastLine(log)}`);
  const unrouted = Number(verdict[1] ?? 0);
  const open = [...log.matchAll(/^nx-eda open (\S+)/gm)].map(
    ([, net]) => `net ${net} has a pin that no extracted wire reaches`,
  );
  const scale = Number(/^UNITS DISTANCE MICRONS (\d+)/m.exec(layout)?.[1]);
  const die = /^DIEAREA \( (\S+) (\S+) \) \( (\S+) (\S+) \)/m.exec(layout)?.slice(1).map(Number);
  const nets = /^NETS [^]*^END NETS/m.exec(layout)?.[0];
  if (!scale || !die || !nets || !/^END DESIGN/m.test(layout)) {
    throw new StageFailure('incomplete', 'the routed DEF file is missing or cut short');
  }
  const [left = 0, bottom = 0, right = 0, top = 0] = die;
  return {
    metrics: {
      die_area: ((right - left) * (top - bottom)) / scale ** 2,
      // A layout with open nets has less wire, and would look the better one.
      wirelength: unrouted === 0 ? wireLength(nets) / scale : undefined,
      unrouted,
    },
    violations: unrouted > 0 ? [`nets not routed: ${unrouted}; try a lower \`density\` or another \`seed\``] : open,
    version: /^Qrouter detail maze router version (\S+)/m.exec(log)?.[1]?.replace(/^/, 'qrouter '),
  };
}

export default defineTool({
  name: 'qflow',
  options: schema,
  inheritsViews: true,
  metrics: {
    die_area: { unit: 'um2', better: 'lower', standard: 'design__die__area' },
    wirelength: { unit: 'um', better: 'lower', standard: 'route__wirelength', optional: true },
    unrouted: { better: 'lower' },
  },

  translate({ density, layers, seed, ...options }, context) {
    const { netlist, top } = design(options, context);
    if (!verilogName.safeParse(top).success)
      throw new StageFailure('invalid-request', `top: "${top}" is no Verilog name`);
    const cells = context.views.find((set) => set.liberty.some(({ library }) => library.name === LIBRARY));
    if (!cells || cells.lef.length === 0) {
      throw new StageFailure('invalid-request', `qflow needs a view set with the Liberty and LEF files of ${LIBRARY}`);
    }
    const lef = [...new Set([cells, ...context.views])].flatMap((set) =>
      set.lef.map((path) => context.files.unzipped(path)),
    );
    return {
      command: ['tclsh', SCRIPT],
      files: { [SCRIPT]: flowScript({ top, netlist, liberty: libertyFiles(context), lef, density, layers, seed }) },
      programs: ['yosys', 'graywolf', 'qrouter'],
      data: [SCRIPTS, PLACER_SETTINGS],
      outputs: [LAYOUT, NETLIST, PARASITICS],
      provides: { top, netlist: NETLIST, spef: PARASITICS, def: LAYOUT },
      conditions: { seed },
    };
  },

  parse(returned) {
    const { log } = returned;
    const cell = /^ERROR: Module `\\?(\S+)' referenced/m.exec(log)?.[1];
    const refusal = cell ? `no Liberty file of the views has the cell ${cell}` : /^nx-eda refused (.*)/m.exec(log)?.[1];
    if (refusal) throw new StageFailure('setup-failure', refusal);
    if (!/^nx-eda done$/m.test(log)) {
      // Tcl prints its message, and then the commands that led to it.
      const stopped = /^(.*)\n {4}while executing/m.exec(log)?.[1];
      throw new StageFailure('tool-failure', firstError(log, /^ERROR\b/) ?? stopped ?? lastLine(log));
    }
    return { ...readRouting(log, returned.text(LAYOUT)), warnings: unrecognisedWarnings(log, WARNING, HARMLESS) };
  },

  parseFiles(returned, paths) {
    const isLayout = (path: string): boolean => path.endsWith('.def');
    const [layout, ...others] = paths.filter(isLayout);
    if (!layout || others.length > 0) throw new StageFailure('parser-failure', "name one DEF file, qrouter's output");
    const logs = paths.filter((path) => !isLayout(path)).map((path) => returned.text(path));
    return readRouting([returned.log, ...logs].join('\n'), returned.text(layout));
  },
});
