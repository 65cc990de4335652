import { z } from 'zod';
import { disagreements, PARAMETER_PATH, pythonLiteral, type Requested } from '../formats/gem5-config.js';
import { chooseDump, statKey, type Dump } from '../formats/gem5-stats.js';
import { readNumber, toFraction, toNearest, type Exact } from '../formats/units.js';
import { listOf, pathOption, scalar, scalarText } from '../options.js';
import { firstError, lastLine, matchingLines, unrecognisedWarnings } from '../shared/log.js';
import { oneFile } from '../shared/paths.js';
import { operand } from '../shared/script.js';
import { defineTool, StageFailure, type Metrics, type Reading } from '../tool.js';

const STATS = 'm5out/stats.txt';
const CONFIG = 'm5out/config.ini';
const LAST_TICK = 2n ** 64n - 1n;
const MEASURED = /(cache\w*|\.l[123])(\[[\d:]+\])?\.size$|\.(clock|voltage)$/i;

const METRICS: Metrics = {
  seconds: { unit: 's', better: 'lower' },
  instructions: { optional: true },
  cycles: { unit: 'cycles', better: 'lower', optional: true },
  ipc: { better: 'higher', optional: true },
};

const ROUTINE_WARNINGS = [
  /Sockets disabled/,
  /DRAM device capacity .* does not match the address range/,
  /No dot file generated/,
  /is a legacy stat/,
  /More than one power state change request/,
];

const parameters = z
  .record(z.string().regex(PARAMETER_PATH, 'expected a parameter such as system.cpu[0].dcache.size'), scalar)
  .superRefine((values, context) => {
    // Otherwise a parameter in KiB would arrive as that many bytes.
    for (const path of Object.keys(values).filter((name) => MEASURED.test(name) && typeof values[name] !== 'string')) {
      context.addIssue({
        code: 'custom',
        path: [path],
        message: 'expected a value with its unit, such as 32KiB or 2GHz',
      });
    }
  })
  .default({});

const argument = scalar.refine(
  (word) => !/^--l(1d|1i|2|3)_size=\d+$/.test(String(word)),
  'expected a size with its unit, as in --l1d_size=${size}KiB',
);

const statistic = z.union([
  z.strictObject({ name: z.string(), unit: z.string().optional(), better: z.enum(['lower', 'higher']).optional() }),
  z.string().transform((name) => ({ name })),
]);

const schema = z.strictObject({
  program: z.string().min(1).default('gem5.opt'),
  script: pathOption,
  args: listOf(argument).default([]),
  set: parameters,
  effective: parameters,
  stats: z
    .record(z.string().regex(/^[A-Za-z_]\w*$/, 'expected a name for the metric'), statistic)
    .refine((stats) => !Object.keys(METRICS).some((name) => name in stats), 'names a metric that gem5 stages have')
    .default({}),
  dump: z.union([z.int().positive(), z.literal('last')]).optional(),
});

interface Facts extends Requested {
  stats: Record<string, string>;
  dump?: number | 'last';
}

function stat(dump: Dump, name: string): Exact | undefined {
  return readNumber(dump.get(statKey(name)));
}

/** `simInsts` is not reset with the other statistics, so after a reset only the CPUs' own counts cover the dump. */
function instructions(dump: Dump, cpus: readonly string[]): Exact | undefined {
  if (stat(dump, 'simTicks') === stat(dump, 'finalTick')) return stat(dump, 'simInsts');
  let total = toFraction(0);
  for (const cpu of cpus) {
    const threads = [...dump.keys()].filter((name) => name.replace(/\.commitstats\d+\.numinsts$/, '') === cpu);
    for (const name of threads.length > 0 ? threads : [`${cpu}.committedInsts`]) {
      const count = stat(dump, name);
      if (count === undefined) return undefined;
      total = total.add(toFraction(count));
    }
  }
  return cpus.length > 0 ? toNearest(total) : undefined;
}

function readStats(dump: Dump, path: string): { metrics: Record<string, Exact | undefined>; ticksPerSecond: Exact } {
  const [ticks, ticksPerSecond] = [stat(dump, 'simTicks'), stat(dump, 'simFreq')];
  if (ticks === undefined || !ticksPerSecond) throw new StageFailure('parser-failure', `${path} has no simulated time`);
  if (ticks === 0) throw new StageFailure('incomplete', `no time was simulated in this dump of ${path}`);
  if (stat(dump, 'finalTick') === LAST_TICK) {
    throw new StageFailure('incomplete', 'the simulation ran out of events before the workload ended');
  }
  const cpus = [...dump.keys()].flatMap((name) => {
    const cpu = /^(.+)\.numcycles$/.exec(name)?.[1];
    return cpu !== undefined && stat(dump, name) ? [cpu] : [];
  });
  // Several CPUs may have run side by side or in turn, so neither a sum nor a maximum is always right.
  const ofOnlyCpu = (name: string): Exact | undefined =>
    cpus.length === 1 ? stat(dump, `${cpus[0]}.${name}`) : undefined;
  const metrics = {
    // `simSeconds` has only six decimals.
    seconds: toNearest(toFraction(ticks).div(toFraction(ticksPerSecond))),
    instructions: instructions(dump, cpus),
    cycles: ofOnlyCpu('numCycles'),
    ipc: ofOnlyCpu('ipc'),
  };
  return { metrics, ticksPerSecond };
}

function readLog(log: string): Reading & { warnings: string[] } {
  const error = firstError(log, /(^|: )(fatal|panic): /);
  if (error) throw new StageFailure('tool-failure', `gem5: ${error}`);
  const stopped = firstError(log, /^Exiting @ tick \d+ because user interrupt/);
  if (stopped) throw new StageFailure('incomplete', `gem5: ${stopped}`);
  return {
    violations: matchingLines(log, /^Simulated exit code not 0|^Exiting @ tick \d+ because m5_fail/),
    warnings: unrecognisedWarnings(log, /(^|: )warn: /, ROUTINE_WARNINGS),
    version: /^gem5 version (\S+)/m.exec(log)?.[1],
  };
}

export default defineTool<z.infer<typeof schema>, Facts>({
  name: 'gem5',
  options: schema,

  metrics(options) {
    const chosen = Object.entries(options?.stats ?? {}).map(([metric, { name: _name, ...spec }]) => [
      metric,
      { ...spec, optional: true },
    ]);
    return { ...METRICS, ...Object.fromEntries(chosen) };
  },

  translate({ program, script, args, set, effective, stats, dump }, { files }) {
    const assignments = Object.entries(set).flatMap(([path, value]) => [
      '--param',
      `${path} = ${pythonLiteral(value)}`,
    ]);
    const words = args.map(scalarText);
    const requested = Object.entries({ ...set, ...effective }).map(([path, value]) => [path, scalarText(value)]);
    return {
      command: [
        program,
        '--outdir=m5out',
        '--listener-mode=off',
        operand(oneFile(files, script, 'script')),
        ...words,
        ...assignments,
      ],
      reports: [STATS, CONFIG],
      facts: {
        parameters: Object.fromEntries(requested),
        args: words,
        stats: Object.fromEntries(Object.entries(stats).map(([metric, { name }]) => [metric, name])),
        dump,
      },
    };
  },

  parse(returned, facts) {
    const reading = readLog(returned.log);
    if (returned.exitCode !== 0) {
      const error = firstError(returned.log, /^\w*(Error|Exception)\b|: error: /) ?? lastLine(returned.log);
      throw new StageFailure('tool-failure', `gem5 exited with ${returned.exitCode}: ${error}`);
    }
    const dump = chooseDump(returned.text(STATS), STATS, facts.dump);
    const { metrics, ticksPerSecond } = readStats(dump, STATS);
    const differences = disagreements(returned.text(CONFIG), facts, ticksPerSecond);
    if (differences.length > 0) {
      throw new StageFailure(
        'setup-failure',
        `gem5 simulated another system. In config.ini, ${differences.join('; ')}`,
      );
    }
    for (const [metric, name] of Object.entries(facts.stats)) {
      metrics[metric] = stat(dump, name);
      // gem5 leaves out many statistics that are 0, so an absent one need not be misspelt.
      if (!dump.has(statKey(name))) reading.warnings.push(`stats.txt has no single value named ${name}`);
    }
    return { ...reading, metrics };
  },

  parseFiles(returned, paths) {
    const reading = readLog(returned.log);
    const [path, ...others] = paths.length === 1 ? paths : paths.filter((name) => name.endsWith('.txt'));
    if (path === undefined || others.length > 0) {
      throw new StageFailure('parser-failure', "gem5's parser reads one stats.txt: name it in `files`");
    }
    return { ...reading, metrics: readStats(chooseDump(returned.text(path), path), path).metrics };
  },
});
