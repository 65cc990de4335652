import { toFraction, toNearest } from '../formats/units.js';
import type { SourceText } from '../formats/verilog-tokens.js';
import { StageFailure, type Context, type Invocation, type Reading, type Returned } from '../tool.js';
import { readTarget, type Target } from './cells.js';
import { checkDesign, FLATTEN_AND_CHECK, readDesign, type DesignFacts } from './front-end.js';
import { checkEnded, readLog, yosysVersion } from './log.js';
import { COUNT_CELLS, DROP_NON_HARDWARE, readCellCounts, total, unmapped } from './netlist.js';
import type { YosysOptions } from './options.js';
import { ABC_PROGRAMS, quotePath, runScript, type Script } from './script.js';
import { checkPowerIntent, readUpf, WRITE_HIERARCHY } from './upf.js';

export interface SynthFacts {
  mode: 'synth';
  design: DesignFacts;
  /** The script has `dont_use` or several files of standard cells. */
  needsRecentYosys: boolean;
  /** In um2. */
  areas: Record<string, number>;
  flipFlops: string[];
  upf?: SourceText[];
}

const NETLIST = 'netlist.v';
const CONSTRAINTS = 'abc.constr';
/** The oldest version that is known to merge Liberty files. 0.23 keeps the last one, without a word. */
const RECENT = 55;

export function translateSynth(options: YosysOptions, context: Context): Invocation<SynthFacts> {
  const { top, upf } = options;
  const target = readTarget(context);
  const design = readDesign(options, context, {
    cells: target.all.map((path) => `read_liberty -lib -overwrite ${path}`),
  });
  const cells = context.views.flatMap(({ liberty }) => liberty).flatMap(({ library }) => library.cells);
  return {
    ...runScript(
      design,
      upf ? WRITE_HIERARCHY : { lines: [] },
      DROP_NON_HARDWARE,
      FLATTEN_AND_CHECK,
      mapToCells(options, target, context),
      COUNT_CELLS,
      {
        lines: ['splitnets', 'opt_clean -purge', `write_verilog -noattr -noexpr -simple-lhs ${NETLIST}`],
      },
    ),
    optionalPrograms: ABC_PROGRAMS,
    outputs: [NETLIST],
    provides: { top, netlist: NETLIST },
    facts: {
      mode: 'synth',
      design: design.facts,
      needsRecentYosys: target.logic.length > 1 || target.barred.length > 0,
      areas: Object.fromEntries(cells.flatMap(({ name, area }) => (area === undefined ? [] : [[name, area]]))),
      flipFlops: cells.filter(({ kind }) => kind === 'flip-flop').map(({ name }) => name),
      ...(upf && { upf: readUpf(upf, context) }),
    },
  };
}

function mapToCells({ top, period, techmap = [] }: YosysOptions, target: Target, { files }: Context): Script {
  const usable = (paths: readonly string[]): string =>
    [...paths.map((path) => `-liberty ${path}`), ...target.barred.map((name) => `-dont_use ${name}`)].join(' ');
  return {
    lines: [
      `synth -flatten -noabc -top ${top}`,
      ...techmap.flatMap((map) => files.add(map)).map((path) => `techmap -map ${quotePath(path)}`),
      ...(target.sequential.length > 0 ? [`dfflibmap ${usable(target.sequential)}`] : []),
      // Only with a driver and a load does ABC buffer and size the gates.
      `abc ${usable(target.logic)} -constr ${CONSTRAINTS}${period ? ` -D ${period}` : ''}`,
      'setundef -zero',
    ],
    files: { [CONSTRAINTS]: `set_driving_cell ${target.driver}\nset_load ${target.load}\n` },
  };
}

export function parseSynth(
  returned: Returned,
  { design, needsRecentYosys, areas, flipFlops, upf }: SynthFacts,
): Reading {
  const version = yosysVersion(returned.log);
  if (needsRecentYosys && Number(/^0\.(\d+)/.exec(version ?? '')?.[1]) < RECENT) {
    const reason = `\`dont_use\` and several files of standard cells need Yosys 0.${RECENT}, not ${version}`;
    throw new StageFailure('setup-failure', `${reason}; use \`image: embedded\``);
  }
  checkEnded(returned);
  checkDesign(returned, design);
  const unchecked = upf ? checkPowerIntent(returned, upf, design.top) : [];
  const counts = readCellCounts(returned, design.top);
  // Yosys's own sum skips the cells that it has no area for.
  let area = toFraction(0);
  for (const [type, count] of counts) {
    const each = Object.hasOwn(areas, type) ? areas[type] : undefined;
    if (each === undefined) throw unmapped(type, count);
    area = area.add(toFraction(each).mul(count));
  }
  const metrics = {
    area: toNearest(area),
    cells: total(counts),
    flip_flops: total(counts, (type) => flipFlops.includes(type)),
  };
  const { warnings = [] } = readLog(returned.log);
  return { metrics, version, warnings: [...unchecked, ...warnings] };
}
