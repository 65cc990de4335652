import { z } from 'zod';
import { readSources, type SourceOptions, type Sources } from '../formats/sources.js';
import { readNumber, type Exact } from '../formats/units.js';
import { verilogLiteral, wholeNumber } from '../formats/verilog-literal.js';
import { listOf, pathOption, scalar, scalarText, sortedEntries, type PathOption, type Scalar } from '../options.js';
import { StageFailure, type Context, type Files, type MetricSpec, type Reading, type Returned } from '../tool.js';
import { firstError, matchingLines } from './log.js';
import { onePath } from './paths.js';
import { marks } from './script.js';

const MOST_VIOLATIONS = 20;
const TIME_UNIT = '(?:1|10|100)[munpf]?s';

export const timescaleOption = z
  .string()
  .regex(new RegExp(`^${TIME_UNIT}/${TIME_UNIT}$`), 'expected a unit and a precision, such as 1ns/1ps')
  .default('1ns/1ps');

export const flagsOption = listOf(z.string()).default([]);

/** Text is passed as it is; `{ from }` and `{ stage, path }` declare a file and pass its path. */
const argument = z.union([scalar, pathOption]);
type Argument = Scalar | PathOption;

export const argsOption = listOf(argument).default([]);
export const plusargsOption = z
  .record(z.string().regex(/^\w[\w+.-]*$/, 'expected a name without its plus sign'), argument)
  .default({});

export const SIM_TIME: MetricSpec = { unit: 'ns', better: 'lower' };

export function argumentText(value: Argument, files: Files): string {
  return typeof value === 'object' ? onePath(value, files) : scalarText(value);
}

/** `true` is a bare `+name`, and `false` leaves it out. The seed is `+seed`. */
export function plusargWords(given: Readonly<Record<string, Argument>>, seed: number, files: Files): string[] {
  if ('seed' in given) throw new StageFailure('invalid-request', 'plusargs: give the seed as `seed`, which is +seed');
  return sortedEntries({ ...given, seed }).flatMap(([name, value]) => {
    if (typeof value === 'boolean') return value ? [`+${name}`] : [];
    return [`+${name}=${argumentText(value, files)}`];
  });
}

export interface Design extends Sources {
  /** The Verilog of the stage's view sets. */
  models: string[];
}

export function readDesign(options: SourceOptions, context: Context, dataLater = false): Design {
  const models = context.views.flatMap(({ verilog }) => verilog);
  const sources = readSources({ ...options, sources: [...options.sources, ...models] }, context, { dataLater });
  return { ...sources, models };
}

/** A Verilog expression that is true if the parameter holds this value: simulators cut one that is too wide. */
export function holdsValue(parameter: string, value: Scalar): string {
  const equal = `${parameter} == ${verilogLiteral(value)}`;
  const whole = wholeNumber(value);
  // Text such as 8'hFF gives bits, and says nothing of a sign.
  if (whole === undefined || (typeof value !== 'number' && typeof value !== 'bigint')) return equal;
  return `${equal} && ${whole < 0n ? '' : '!'}(${parameter} < 0)`;
}

/** Refuses a run in which a parameter of `set` is missing, or has another value. `missing` captures the name. */
export function checkParameters(log: string, missing: RegExp): void {
  const [, absent] = missing.exec(log) ?? [];
  if (absent) throw new StageFailure('setup-failure', `set: the top module has no parameter ${absent} to override`);
  const [cut] = marks(log, 'cut');
  if (cut) throw new StageFailure('setup-failure', `set: the value does not fit the type of parameter ${cut}`);
}

/** A simulator goes on without a file that it cannot read, and computes with nothing. */
export function checkDataFiles(log: string, unread: RegExp): void {
  const line = firstError(log, unread);
  if (!line) return;
  const advice = /open|not found|descriptor/i.test(line) ? '; name the file in `inputs`' : '';
  throw new StageFailure('setup-failure', line.replace(/\.$/, '') + advice);
}

export function failedChecks(log: string, failure: RegExp): Pick<Reading, 'violations' | 'violationCount'> {
  const violationCount = log.split('\n').filter((line) => failure.test(line)).length;
  return violationCount ? { violations: matchingLines(log, failure).slice(0, MOST_VIOLATIONS), violationCount } : {};
}

export function unfinished(ending: string): StageFailure {
  const advice = 'if it is meant to end so, set `finish: false` and `expect` its last words';
  return new StageFailure('incomplete', `the simulation ended without ${ending}; ${advice}`);
}

/** The format in which a bench's monitor prints the time at its end, in seconds. */
export const END_TIME = 'nx-eda: ended %.14e';

export function endTime(log: string): Exact | undefined {
  return readNumber(marks(log, 'ended').at(-1), 's', 'ns');
}

/** The statuses by which a test program says that it failed. Higher ones are the shell's. */
export const TEST_EXITS = Array.from({ length: 126 }, (_, status) => status);

export function failedExit({ exitCode }: Returned): Pick<Reading, 'violations'> {
  return exitCode > 0 && TEST_EXITS.includes(exitCode) ? { violations: [`it exited with status ${exitCode}`] } : {};
}
