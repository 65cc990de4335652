import { z } from 'zod';
import { readSteps, type Values } from '../formats/openroad-metrics.js';
import { readNumber, type Exact } from '../formats/units.js';
import { DONE, flowOptions, flowScript, PRODUCTS } from '../openroad/flow.js';
import { firstError, lastLine, matchingLines, unrecognisedWarnings } from '../shared/log.js';
import { design, designOptions, libraryTimeUnit } from '../shared/netlist.js';
import { constraints, timingOptions } from '../shared/timing.js';
import { defineTool, StageFailure, type Metrics, type Reading, type Returned } from '../tool.js';

const [SCRIPT, REPORT] = ['nx-eda-openroad.tcl', 'metrics.json'];

/** Where no path is constrained, slack is 1e30 or more. */
const UNCONSTRAINED = 1e29;

const DESIGN = {
  area: { unit: 'um2', better: 'lower', standard: 'design__instance__area' },
  cells: { better: 'lower', standard: 'design__instance__count' },
  die_area: { unit: 'um2', better: 'lower', standard: 'design__die__area' },
  utilization: { better: 'higher', standard: 'design__instance__utilization' },
  power: { unit: 'W', better: 'lower', standard: 'power__total' },
} as const;
const TIMING = {
  slack: { unit: 'ns', better: 'higher', standard: 'timing__setup__ws' },
  tns: { unit: 'ns', better: 'higher', standard: 'timing__setup__tns' },
  hold_slack: { unit: 'ns', better: 'higher', standard: 'timing__hold__ws', optional: true },
} as const;
const ROUTING = {
  wirelength: { unit: 'um', better: 'lower', standard: 'route__wirelength' },
  vias: { better: 'lower', standard: 'route__vias' },
  drc_errors: { better: 'lower', standard: 'route__drc_errors' },
} as const;

/** Counts of which any is a violation. */
const BROKEN = {
  timing__drv__max_slew: 'pins exceed their slew limit',
  timing__drv__max_cap: 'pins exceed their capacitance limit',
  timing__drv__max_fanout: 'pins exceed their fanout limit',
  design__violations: 'cells are placed illegally',
};

const schema = z.strictObject({ ...designOptions, ...timingOptions, ...flowOptions });

type Options = z.infer<typeof schema>;

function readLog(log: string): { violations: string[]; warnings: string[]; version?: string } {
  const error = firstError(log, /^\[(ERROR|CRITICAL) \w+-\d+\]|^Error: /);
  const dropped = firstError(log, /^\[WARNING STA-\d+\].*(not found|no valid objects)/);
  const missing = firstError(log, /^\[ERROR ORD-2013\]|^Error: the (clock port|constraints)/) ?? dropped;
  if (missing) throw new StageFailure('setup-failure', `OpenROAD: ${missing}`);
  if (error) throw new StageFailure('tool-failure', `OpenROAD: ${error}`);
  const congestion = /^\[WARNING GRT-0115\]/;
  return {
    violations: matchingLines(log, congestion),
    // The first is the rounding of the core to whole rows.
    warnings: unrecognisedWarnings(log, /^\[WARNING /, [/IFP-0028/, congestion]),
    version: /^OpenROAD (\S+)/m.exec(log)?.[1],
  };
}

function read(returned: Returned, paths: readonly string[], log: string): Reading {
  const { violations, warnings, version } = readLog(log);
  const steps = readSteps(paths.map((path) => ({ path, text: returned.text(path) })));
  const errors = steps.map((step) => Number(step.get('flow__errors__count'))).find((count) => count > 0);
  if (errors) throw new StageFailure('tool-failure', `OpenROAD counted ${errors} errors: see its log`);

  // Area, timing and power come from one step: a mixture would describe no design.
  const last = (...names: string[]): Values | undefined => steps.find((step) => names.some((name) => step.has(name)));
  const final = last(DESIGN.area.standard, TIMING.slack.standard);
  const routed = last(ROUTING.drc_errors.standard);
  if (!final && !routed)
    throw new StageFailure('incomplete', "found no area, timing or routing in OpenROAD's metrics files");
  const metrics: Record<string, Exact | undefined> = {};
  for (const [name, { standard }] of Object.entries(DESIGN)) metrics[name] = readNumber(final?.get(standard));
  for (const [name, { standard }] of Object.entries(ROUTING)) metrics[name] = readNumber(routed?.get(standard));

  const unitKey = 'run__flow__platform__time_units';
  const unit = /^1([munpf]?s)$/.exec(last(unitKey)?.get(unitKey) ?? '')?.[1];
  for (const [name, { standard }] of Object.entries(TIMING)) {
    const text = final?.get(standard);
    if (text === undefined) continue;
    if (!(Math.abs(Number(text)) < UNCONSTRAINED)) {
      if (name === 'slack') throw new StageFailure('setup-failure', `the constraints cover no path: slack is ${text}`);
      continue;
    }
    if (unit) metrics[name] = readNumber(text, unit, 'ns');
    else if (name === 'slack') warnings.push(`times are unreported: no metrics file has ${unitKey}`);
    if (name !== 'tns' && Number(text) < 0) {
      violations.push(`${name === 'slack' ? 'setup' : 'hold'} slack is ${unit ? `${metrics[name]} ns` : 'negative'}`);
    }
  }

  const counts = [
    [
      final?.has(TIMING.hold_slack.standard) ? 0 : final?.get('timing__drv__hold_violation_count'),
      'endpoints fail hold',
    ],
    ...Object.entries(BROKEN).map(([name, what]) => [final?.get(name), what]),
    [routed?.get(ROUTING.drc_errors.standard), 'design rule violations remain after routing'],
    [[final, routed].map((step) => step?.get('antenna__violating__nets')).find(Boolean), 'nets break antenna rules'],
  ];
  for (const [count, what] of counts) if (Number(count) > 0) violations.push(`${count} ${what}`);
  return {
    metrics,
    violations,
    warnings,
    version: version ?? last('run__flow__openroad_version')?.get('run__flow__openroad_version'),
  };
}

export default defineTool({
  name: 'openroad',
  options: schema,
  inheritsViews: true,

  metrics(options: Options | undefined): Metrics {
    const all = Object.entries({ ...DESIGN, ...TIMING, ...(options?.until === 'place' ? {} : ROUTING) });
    return Object.fromEntries(all.map(([name, spec]) => [name, { optional: !options, ...spec }]));
  },

  translate(options, context) {
    const { netlist, top } = design(options, context);
    const sdc = constraints(options, context.files, libraryTimeUnit(context));
    const extracted = options.until === 'route' && options.extraction !== undefined;
    return {
      command: ['openroad', '-no_init', '-threads', String(context.threads), '-metrics', REPORT, '-exit', SCRIPT],
      files: { ...sdc.files, [SCRIPT]: flowScript({ ...options, netlist, top, sdc: sdc.path }, context) },
      outputs: [PRODUCTS.netlist, PRODUCTS.def, ...(extracted ? [PRODUCTS.spef] : [])],
      reports: [REPORT, PRODUCTS.timing, PRODUCTS.drc],
      provides: { top, netlist: PRODUCTS.netlist, def: PRODUCTS.def, ...(extracted ? { spef: PRODUCTS.spef } : {}) },
    };
  },

  parse(returned) {
    const { log, exitCode } = returned;
    if (exitCode === 0 && log.split('\n').includes(DONE)) return read(returned, [REPORT], log);
    readLog(log);
    throw new StageFailure(exitCode === 0 ? 'incomplete' : 'tool-failure', `OpenROAD stopped early: ${lastLine(log)}`);
  },

  parseFiles(returned, paths) {
    const isLog = (path: string): boolean => !/\.(json|metrics)$/.test(path);
    const log = [returned.log, ...paths.filter(isLog).map((path) => returned.text(path))].join('\n');
    return read(
      returned,
      paths.filter((path) => !isLog(path)),
      log,
    );
  },
});
