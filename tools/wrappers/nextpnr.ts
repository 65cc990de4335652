import { z } from 'zod';
import { pathOption, positiveQuantity, scalarText, seedOption } from '../options.js';
import { firstError, lastLine, unrecognisedWarnings } from '../shared/log.js';
import { design, designOptions } from '../shared/netlist.js';
import { oneFile } from '../shared/paths.js';
import { script, shellLine } from '../shared/script.js';
import { defineTool, StageFailure, type Reading } from '../tool.js';

const BITSTREAM = 'design.asc';
const REPORT = 'report.json';
const DEVICES = 'lp384 lp1k lp4k lp8k hx1k hx4k hx8k up3k up5k u1k u2k u4k'.split(' ');

/** A board's PCF file names pins that the design does not use. A port without a pin is an error. */
const HARMLESS = [/No PCF file specified/, /unmatched constraint/, /Max frequency for clock/];

const schema = z
  .strictObject({
    ...designOptions,
    device: z.enum(DEVICES),
    package: z.string().regex(/^\w[\w:]*$/, 'expected the name of a package, such as tq144'),
    pcf: pathOption.optional(),
    frequency: positiveQuantity('MHz').optional(),
    period: positiveQuantity('ns').optional(),
    seed: seedOption,
  })
  .refine(({ frequency, period }) => !frequency || !period, 'give either `frequency` or `period`, not both');

const reportSchema = z.object({
  /** In MHz, by clock net. */
  fmax: z.record(z.string(), z.object({ achieved: z.number(), constraint: z.number() })),
  utilization: z.record(z.string(), z.object({ used: z.number() })),
});

type Report = z.infer<typeof reportSchema>;

function fromJson(text: string): Report {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch {
    throw new StageFailure('incomplete', "nextpnr's report is not JSON, or is cut short");
  }
  const report = reportSchema.safeParse(json);
  if (report.success) return report.data;
  throw new StageFailure('parser-failure', 'expected the file that nextpnr writes for --report');
}

/** The log also has an estimate from before routing, which is no result. */
function fromLog(log: string): Report {
  const routed = log.lastIndexOf('Routing complete.');
  if (routed < 0) throw new StageFailure('incomplete', firstError(log, /^ERROR/) ?? 'nextpnr did not finish routing');
  const clocks = log.slice(routed).matchAll(/Max frequency for clock +'(.+)': (\S+) MHz \(\w+ at (\S+) MHz/g);
  const cells = log.matchAll(/^Info:\s+(\w+): +(\d+)\/ *\d+ +\d+%/gm);
  return {
    fmax: Object.fromEntries(
      [...clocks].map(([, net, achieved, target]) => [net, { achieved: Number(achieved), constraint: Number(target) }]),
    ),
    utilization: Object.fromEntries([...cells].map(([, kind, used]) => [kind, { used: Number(used) }])),
  };
}

/** nextpnr computes in single precision, so later digits are noise. */
const rounded = (value: number): number => Number(value.toFixed(3));

/** Without a target nextpnr assumes 12 MHz, which nobody asked for. */
function read({ fmax, utilization }: Report, hasTarget: boolean): Reading {
  const clocks = Object.entries(fmax);
  const judged = hasTarget ? clocks : [];
  const least = (values: number[]): number | undefined =>
    values.length > 0 ? rounded(Math.min(...values)) : undefined;
  return {
    metrics: {
      fmax: least(clocks.map(([, { achieved }]) => achieved)),
      slack: least(judged.map(([, { achieved, constraint }]) => 1000 / constraint - 1000 / achieved)),
      logic_cells: utilization.ICESTORM_LC?.used,
      rams: utilization.ICESTORM_RAM?.used,
      dsps: utilization.ICESTORM_DSP?.used,
      ios: utilization.SB_IO?.used,
    },
    violations: judged
      .filter(([, { achieved, constraint }]) => achieved < constraint)
      .map(([net, clock]) => `clock ${net} reaches ${rounded(clock.achieved)} of ${rounded(clock.constraint)} MHz`),
  };
}

export default defineTool({
  name: 'nextpnr',
  options: schema,
  metrics: {
    fmax: { unit: 'MHz', better: 'higher', optional: true },
    slack: { unit: 'ns', better: 'higher', standard: 'timing__setup__ws', optional: true },
    logic_cells: { better: 'lower' },
    rams: { better: 'lower', optional: true },
    dsps: { better: 'lower', optional: true },
    ios: { better: 'lower', standard: 'design__io' },
  },

  translate(options, context) {
    const { netlist, top } = design(options, context, 'json');
    const target = options.period ? 1000 / options.period : options.frequency;
    const pcf = options.pcf && oneFile(context.files, options.pcf, 'pcf');
    const route = [
      'nextpnr-ice40',
      `--${options.device}`,
      `--package=${options.package}`,
      `--json=${netlist}`,
      `--top=${top}`,
      `--seed=${options.seed}`,
      `--threads=${context.threads}`,
      ...(pcf ? [`--pcf=${pcf}`] : []),
      ...(target ? [`--freq=${scalarText(target)}`] : []),
      // Otherwise missed timing exits 1, as a crash does.
      '--timing-allow-fail',
      `--asc=${BITSTREAM}`,
      `--report=${REPORT}`,
    ];
    return {
      ...script(['nextpnr-ice40 --version', shellLine(...route)]),
      programs: ['nextpnr-ice40'],
      outputs: [BITSTREAM],
      reports: [REPORT],
      provides: { top, asc: BITSTREAM },
      conditions: { seed: options.seed },
      facts: { hasTarget: target !== undefined },
    };
  },

  parse(returned, { hasTarget }) {
    const { log, exitCode } = returned;
    if (exitCode !== 0) throw new StageFailure('tool-failure', firstError(log, /^ERROR/) ?? lastLine(log));
    const report = fromJson(returned.text(REPORT));
    if (hasTarget && Object.keys(report.fmax).length === 0) {
      throw new StageFailure('setup-failure', 'the target covers no path: no register of the design feeds another');
    }
    const ignored = firstError(log, /^Warning: .*ignoring clock constraint/);
    if (ignored) throw new StageFailure('setup-failure', `the PCF file does not match the design: ${ignored}`);
    return {
      ...read(report, hasTarget || /^Info: constraining clock net/m.test(log)),
      warnings: unrecognisedWarnings(log, /^Warning:/, HARMLESS),
      version: /\(Version (.+)\)/.exec(log)?.[1],
    };
  },

  parseFiles(returned, paths) {
    const [path, ...others] = paths;
    if (others.length > 0) throw new StageFailure('parser-failure', "name one file: nextpnr's report or its log");
    const text = path === undefined ? returned.log : returned.text(path);
    return read(path?.endsWith('.json') ? fromJson(text) : fromLog(text), true);
  },
});
