import { z } from 'zod';
import { readSources, sourceOptions } from '../formats/sources.js';
import { verilogLiteral } from '../formats/verilog-literal.js';
import { readVivadoReport } from '../formats/vivado-reports.js';
import { listOf, pathOption, sortedEntries } from '../options.js';
import { firstError, lastLine, unrecognisedWarnings } from '../shared/log.js';
import { tcl } from '../shared/tcl.js';
import { clockOption } from '../shared/timing.js';
import { defineTool, StageFailure, type Context, type Reading, type Returned } from '../tool.js';

const [SCRIPT, CLOCK, DONE] = ['nx-eda-vivado.tcl', 'nx-eda-clock.xdc', 'nx-eda done'];
const [UTILIZATION, TIMING, ROUTING] = ['utilization.rpt', 'timing.rpt', 'route_status.rpt'];
const MOST_THREADS = 8;

const schema = z
  .strictObject({
    ...sourceOptions,
    part: z.string().regex(/^\w[\w-]*$/, 'expected a part such as xc7a35tcpg236-1'),
    clock: clockOption.optional(),
    xdc: listOf(pathOption).default([]),
    until: z.enum(['synth', 'route']).default('route'),
    out_of_context: z.boolean().default(true),
  })
  .refine(
    ({ clock, xdc }) => clock !== undefined || xdc.length > 0,
    'give `clock: { port: clk, period: 5ns }` or `xdc`',
  )
  .refine(({ clock }) => !clock || Number(clock.period.toFixed(3)) === clock.period, {
    path: ['clock', 'period'],
    error: 'must be a whole number of ps, to which Vivado would round it',
  });

type Options = z.infer<typeof schema>;

function script(options: Options, context: Context): string {
  const { top, part, clock, set, until } = options;
  const sources = readSources(options, context);
  const constraints = [...(clock ? [CLOCK] : []), ...options.xdc.flatMap((source) => context.files.add(source))];
  const synthesis = [
    tcl`synth_design -top ${top} -part ${part}`,
    options.out_of_context && '-mode out_of_context',
    sources.includeDirs.length > 0 && tcl`-include_dirs ${sources.includeDirs}`,
    ...Object.entries(sources.defines).map(([name, text]) => tcl`-verilog_define ${text ? `${name}=${text}` : name}`),
    ...sortedEntries(set).map(([name, value]) => tcl`-generic ${`${name}=${verilogLiteral(value)}`}`),
  ];
  return [
    tcl`set_param general.maxThreads ${Math.min(context.threads, MOST_THREADS)}`,
    // These commands take a list of files, so a bare name would be split at its spaces.
    ...[...sources.files, ...sources.libraryFiles, ...sources.libraryModules].map((path) =>
      /\.svh?$/.test(path) ? tcl`read_verilog -sv ${[path]}` : tcl`read_verilog ${[path]}`,
    ),
    ...constraints.map((path) => tcl`read_xdc ${[path]}`),
    synthesis.filter(Boolean).join(' '),
    ...(until === 'route'
      ? ['opt_design', 'place_design', 'route_design', `report_route_status -file ${ROUTING}`]
      : []),
    `report_utilization -file ${UTILIZATION}`,
    `report_timing_summary -file ${TIMING}`,
    `puts "${DONE}"\n`,
  ].join('\n');
}

function readLog(log: string): string[] {
  const licence = firstError(log, /^ERROR: \[Common 17-345\]/);
  if (licence) throw new StageFailure('infrastructure-failure', `Vivado: ${licence}`);
  // Vivado only warns of a parameter that the top lacks and of a clock without a port, and goes on.
  const dropped = firstError(log, /WARNING: \[(Synth 8-3301\]|Vivado 12-4739\] create_clock)|^ERROR: \[Synth 8-439\]/);
  if (dropped) throw new StageFailure('setup-failure', `Vivado: ${dropped}`);
  const error = firstError(log, /^ERROR: /);
  if (error) throw new StageFailure('tool-failure', `Vivado: ${error}`);
  // Missed timing is a violation already. The others come with every run out of context.
  return unrecognisedWarnings(log, /^(CRITICAL )?WARNING: /, [/\[Timing 38-282\]/, /HD\.CLK_SRC|HD\.PARTPIN_LOCS/]);
}

function readReports(returned: Returned, paths: readonly string[], routed: boolean): Reading {
  const logs = [returned.log];
  const reports = paths.flatMap((path) => {
    const text = returned.text(path);
    const report = readVivadoReport(text, path, routed);
    if (!report && path.endsWith('.log')) logs.push(text);
    else if (!report)
      throw new StageFailure('incomplete', `${path} is no report of utilization, timing or route status`);
    return report ?? [];
  });
  const warnings = readLog(logs.join('\n'));
  if (reports.length === 0 || new Set(reports.map(({ kind }) => kind)).size < reports.length) {
    throw new StageFailure(
      'parser-failure',
      "Vivado's parser reads one report of each kind: name the last ones in `files`",
    );
  }
  return {
    metrics: Object.assign({}, ...reports.map(({ metrics }) => metrics)),
    violations: reports.flatMap(({ violations = [] }) => violations),
    warnings,
    version: reports.find(({ version }) => version)?.version,
  };
}

export default defineTool<Options, { routed: boolean }>({
  name: 'vivado',
  options: schema,

  metrics(options) {
    const optional = options === undefined;
    const count = { better: 'lower', optional } as const;
    return {
      luts: count,
      flip_flops: count,
      rams: count,
      dsps: count,
      slack: { unit: 'ns', better: 'higher', standard: 'timing__setup__ws', optional },
      tns: { unit: 'ns', better: 'higher', standard: 'timing__setup__tns', optional },
      hold_slack: { unit: 'ns', better: 'higher', standard: 'timing__hold__ws', optional: true },
    };
  },

  translate(options, context) {
    const { clock, until } = options;
    // An XDC file has no `if` or `lsearch`, so it cannot take the constraints that OpenSTA gets.
    const xdc = clock && tcl`create_clock -name clock -period ${clock.period} [get_ports ${clock.port}]`;
    return {
      command: ['vivado', '-mode', 'batch', '-nolog', '-nojournal', '-notrace', '-source', SCRIPT],
      files: { [SCRIPT]: script(options, context), ...(xdc ? { [CLOCK]: `${xdc}\n` } : {}) },
      reports: [UTILIZATION, TIMING, ROUTING],
      facts: { routed: until === 'route' },
    };
  },

  parse(returned, { routed }) {
    const { log, exitCode } = returned;
    if (exitCode === 0 && log.split('\n').includes(DONE)) {
      return readReports(returned, [UTILIZATION, TIMING, ...(routed ? [ROUTING] : [])], routed);
    }
    readLog(log);
    throw new StageFailure(exitCode === 0 ? 'incomplete' : 'tool-failure', `Vivado stopped early: ${lastLine(log)}`);
  },

  parseFiles: (returned, paths) => readReports(returned, paths, true),
});
