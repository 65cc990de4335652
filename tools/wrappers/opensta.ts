import { z } from 'zod';
import { readNumber, type Exact } from '../formats/units.js';
import { POWER_REPORT, TIMING_REPORT, timingScript } from '../opensta/script.js';
import { pathOption } from '../options.js';
import { firstError, lastLine, unrecognisedWarnings } from '../shared/log.js';
import { design, designOptions, libertyFiles, libraryTimeUnit, portConditions } from '../shared/netlist.js';
import { oneFile } from '../shared/paths.js';
import { logText } from '../shared/script.js';
import { constraints, timingOptions } from '../shared/timing.js';
import { defineTool, StageFailure, type Context, type Metrics, type Reading } from '../tool.js';

const SCRIPT = 'nx-eda-opensta.tcl';

const schema = z.strictObject({
  ...designOptions,
  ...timingOptions,
  spef: z.union([pathOption, z.literal(false)]).optional(),
  activity: z.number().min(0).max(2).optional(),
});

type Options = z.infer<typeof schema>;

/** A borrowed report may hold any of them. */
function metrics(options: Options | undefined): Metrics {
  const optional = options === undefined;
  return {
    slack: { unit: 'ns', better: 'higher', standard: 'timing__setup__ws', optional },
    tns: { unit: 'ns', better: 'higher', standard: 'timing__setup__tns', optional },
    hold_slack: { unit: 'ns', better: 'higher', standard: 'timing__hold__ws', optional: true },
    fmax: { unit: 'MHz', better: 'higher', optional: true },
    power: { unit: 'W', better: 'lower', standard: 'power__total', optional },
  };
}

/** The stage that routed the netlist also gives its parasitics. */
function parasitics({ spef }: Options, netlist: string, { needs, files }: Context): string | undefined {
  if (spef !== undefined) return spef === false ? undefined : oneFile(files, spef, 'spef');
  const router = needs.find(({ folder, provides }) => `${folder}/${provides.netlist}` === netlist);
  const provided = router?.provides.spef;
  return router && typeof provided === 'string' ? oneFile(files, `${router.folder}/${provided}`, 'spef') : undefined;
}

const WARNING = /^Warning\b/;
const ERROR = /^Error\b/;
/** After each of these OpenSTA goes on with less to time, and slack improves. */
const DROPPED = /^Warning\b.*(not found|no valid objects|not connected to net|black box)/i;
/** Of a vendor's library, and without effect on a result. */
const HARMLESS = [/library \S+ already exists/, /unsupported model axis/, /timing group from output port/];

/** Throws unless the script ran to its end with nothing dropped. */
function requireEvidence(log: string): void {
  const refusal = /^nx-eda refused (.*)/m.exec(log)?.[1];
  const error = firstError(log, ERROR);
  const dropped = firstError(log, DROPPED);
  const cell = /module (\S+) not found/.exec(log)?.[1];
  if (cell) {
    const remedy = 'name the view sets that the netlist was made for';
    throw new StageFailure('setup-failure', `no Liberty file of the views has the cell ${cell}: ${remedy}`);
  }
  if (dropped && /\.spef\b/i.test(dropped)) {
    throw new StageFailure('setup-failure', `the SPEF file does not match the netlist: ${dropped}`);
  }
  if (refusal) throw new StageFailure('setup-failure', [refusal, error ?? dropped].filter(Boolean).join(': '));
  if (error) throw new StageFailure('tool-failure', error);
  if (dropped) throw new StageFailure('setup-failure', `OpenSTA would leave something untimed: ${dropped}`);
  if (!/^nx-eda done$/m.test(log)) throw new StageFailure('incomplete', `OpenSTA stopped early: ${lastLine(log)}`);
}

function judged(found: Record<string, Exact | undefined>): Reading {
  const checks = Object.entries({ setup: found.slack, hold: found.hold_slack });
  const broken = checks.filter(([, slack]) => slack !== undefined && slack < 0);
  return { metrics: found, violations: broken.map(([check, slack]) => `${check} slack is ${slack} ns`) };
}

/** Reads the output of `report_checks`, `report_worst_slack`, `report_tns` and `report_power`. */
function readReports(text: string): Reading {
  const error = firstError(text, ERROR) ?? firstError(text, DROPPED);
  if (error) throw new StageFailure('tool-failure', error);
  if (/^worst slack (max |min )?INF|^No paths found/m.test(text) && !/slack \((MET|VIOLATED)\)/.test(text)) {
    throw new StageFailure('setup-failure', 'the constraints cover no path');
  }
  const unit = /^\s*time 1([munpf]?s)\s*$/m.exec(text)?.[1];
  const times: Record<string, number[]> = { slack: [], hold_slack: [], tns: [] };
  let check = 'slack';
  for (const line of text.split('\n')) {
    const delay = /^(?:Path Type: |\s*report_worst_slack -|worst slack )(min|max)\b/.exec(line)?.[1];
    if (delay) check = delay === 'min' ? 'hold_slack' : 'slack';
    const slack = /^\s*(\S+)\s+slack \((?:MET|VIOLATED)\)|^worst slack (?:min |max )?(\S+)/.exec(line);
    const printed = slack ? (slack[1] ?? slack[2]) : /^tns (?:max )?(\S+)/.exec(line)?.[1];
    if (printed === undefined) continue;
    if (!unit) {
      const remedy = `have the script call report_units, or print a line such as "time 1ns"`;
      throw new StageFailure('parser-failure', `the report does not state its unit of time: ${remedy}`);
    }
    const time = readNumber(printed, unit, 'ns');
    if (time !== undefined) times[slack ? check : 'tns']?.push(Number(time));
  }
  if (times.slack?.length === 0 && times.tns?.includes(0)) {
    throw new StageFailure('incomplete', 'tns is also 0 without a clock: have the script call report_worst_slack');
  }
  const worst = Object.entries(times).map(([name, all]) => [name, all.toSorted((one, other) => one - other)[0]]);
  const powers = [...text.matchAll(/^Total(?:\s+\S+e[+-]\d+){3}\s+(\S+)/gm)].map(([, watts]) => Number(watts));
  const power = powers.length > 0 ? Math.max(...powers) : undefined;
  if (power === undefined && worst.every(([, time]) => time === undefined)) {
    throw new StageFailure('incomplete', 'found no slack and no power in the report of OpenSTA');
  }
  return judged({ ...Object.fromEntries(worst), power });
}

export default defineTool<Options>({
  name: 'opensta',
  options: schema,
  metrics,
  inheritsViews: true,

  translate(options, context) {
    const { netlist, top } = design(options, context);
    const liberty = libertyFiles(context);
    const sdc = constraints(options, context.files, libraryTimeUnit(context));
    const spef = parasitics(options, netlist, context);
    const script = timingScript({
      liberty,
      netlist,
      top,
      sdc: sdc.path,
      ownConstraints: options.sdc !== undefined,
      spef,
      ...portConditions(context.views),
      activity: options.activity,
    });
    return {
      command: ['sta', '-no_init', '-no_splash', '-threads', String(context.threads), '-exit', SCRIPT],
      files: { ...sdc.files, [SCRIPT]: script },
      reports: [TIMING_REPORT, POWER_REPORT],
    };
  },

  parse({ log }) {
    requireEvidence(log);
    const said = (name: string): string | undefined => new RegExp(`^nx-eda ${name} (\\S+)$`, 'm').exec(log)?.[1];
    const found = Object.keys(metrics(undefined)).map((name) => [name, readNumber(said(name))]);
    const warnings = unrecognisedWarnings(log, WARNING, HARMLESS);
    return { ...judged(Object.fromEntries(found)), warnings, version: said('version') };
  },

  parseFiles: (returned, paths) => readReports(logText(returned, paths)),
});
