import type { Blobs } from '../../../cache/blobs.js';
import { readMetric } from '../../../tools/formats/metric-source.js';
import type { Exact } from '../../../tools/formats/units.js';
import {
  StageFailure,
  type FailureOutcome,
  type Metrics,
  type Reading,
  type Returned,
  type Tool,
} from '../../../tools/tool.js';
import { firstError, lastLine } from '../../../tools/shared/log.js';
import { toMetric, unreported } from '../store/metric.js';
import type { AttemptRecord, Parser, Request } from '../store/record.js';
import { thrownAt } from '../study/errors.js';
import { matcher } from './patterns.js';

/** The wrappers that a `Parser` names, by id. */
export type Wrappers = ReadonlyMap<string, Tool>;

export type Retained = Pick<AttemptRecord, 'outputs' | 'reports' | 'log'> & { request: Request; exitCode: number };

export type Verdict = Pick<AttemptRecord, 'outcome' | 'reason' | 'metrics' | 'violations' | 'formal' | 'warnings'> & {
  artifacts: 'complete' | 'partial' | 'none';
  parser: 'parsed' | 'failed';
  toolVersion?: string;
};

/** FlexNet's errors for all seats in use and for a server out of reach, which pass, and for a missing feature or file. */
const DENIED =
  /FLEX(?:lm|net)[^\n]{0,40}error[: ]+\(?-(?:1|4|5|15|16|96|97)\b|Licensed number of users already reached|Cannot connect to license server|Cannot read data from license server|License server machine is down|No such feature exists|Cannot find license file/i;
const HOST_FAULT = /No space left on device|Disk quota exceeded|Stale file handle/;
const ERROR = /(^|[\s%])(\w*error|fatal)(-\S+)?:/i;
const WARNING = /\bwarning\b|: command not found|: No such file or directory/i;
const MOST_LINES = 100;
const LARGEST_TEXT_BYTES = 500 << 20;

const brief = (lines: readonly string[]): string[] => lines.slice(0, MOST_LINES).map((line) => line.slice(0, 500));

function lineAround(text: string, match: RegExpExecArray | null): string | undefined {
  if (!match) return undefined;
  const end = text.indexOf('\n', match.index);
  return text
    .slice(Math.max(text.lastIndexOf('\n', match.index) + 1, match.index - 200), end < 0 ? undefined : end)
    .trim()
    .slice(0, 300);
}

/** The exit code, retained files and log of a tool that ended by itself → what it returned. Reads nothing else. */
export function readReturn(
  retained: Retained,
  parser: Parser,
  wrappers: Wrappers,
  blobs: Pick<Blobs, 'read'>,
): Verdict {
  const { exitCode, request, outputs } = retained;
  const { checks } = parser;
  const returned = asReturned(retained, blobs);
  const paths = Object.keys(outputs);
  const missing = request.outputs.filter((pattern) => !paths.some(matcher(pattern)));
  const meaning = checks.exit?.[exitCode] ?? (parser.exits.includes(exitCode) ? 'complete' : undefined);

  let reading: Reading = {};
  let failure: StageFailure | undefined;
  try {
    reading = parseAll(returned, parser, wrappers);
  } catch (error) {
    failure = asFailure(error);
  }
  const violations = [...(meaning === 'violation' ? [`exit code ${exitCode}`] : []), ...(reading.violations ?? [])];
  if (reading.formal?.result === 'counterexample' && violations.length === 0)
    violations.push('a counterexample was found');
  const count = Math.max(violations.length, reading.violationCount ?? 0);

  // Of several things that are wrong, the first here is the cause of the others.
  const definite =
    failure && failure.outcome !== 'parser-failure' && failure.outcome !== 'incomplete' ? failure : undefined;
  const unmet = count === 0 ? checks.expect?.find((text) => !returned.log.includes(text)) : undefined;
  if (meaning === undefined) failure = definite ?? unexpectedExit(returned);
  else if (meaning !== 'complete' && meaning !== 'violation') failure = new StageFailure(meaning, exited(returned));
  else if (!definite && failure?.outcome !== 'incomplete' && missing.length > 0) {
    failure = new StageFailure(
      'incomplete',
      `the tool exited with code ${exitCode} but did not write ${missing.join(', ')}`,
    );
  } else if (!failure && unmet !== undefined) failure = new StageFailure('incomplete', `the log lacks "${unmet}"`);

  let values: Record<string, Exact | undefined> = {};
  try {
    if (!failure) values = readMetrics(reading, returned, parser, count > 0);
  } catch (error) {
    failure = asFailure(error);
  }
  const hasEvidence = checks.expect !== undefined || reading.formal !== undefined || Object.keys(values).length > 0;
  failure =
    outage(
      returned.log,
      checks.denied ?? [],
      failure !== undefined || !hasEvidence || count > 0,
      failure !== undefined,
    ) ?? failure;

  const common = {
    warnings: brief(reading.warnings ?? unclassified(returned.log)),
    toolVersion: reading.version,
    artifacts:
      missing.length === 0 && failure?.outcome !== 'incomplete'
        ? 'complete'
        : returned.paths.length > 0
          ? 'partial'
          : 'none',
  } as const;
  if (failure) {
    const { outcome, message: reason } = failure;
    return {
      ...common,
      outcome,
      reason,
      parser: outcome === 'parser-failure' ? 'failed' : 'parsed',
      metrics: unreported(parser.metrics),
      violations: [],
    };
  }
  return {
    ...common,
    outcome: reading.formal ? 'formal' : count > 0 ? 'violation' : 'complete',
    reason:
      count > 0 ? `${brief(violations)[0] ?? 'a violation'}${count > 1 ? ` (and ${count - 1} more)` : ''}` : undefined,
    parser: 'parsed',
    metrics: withUnits({ ...values, violations: count }, parser.metrics),
    violations: brief(violations),
    formal: reading.formal,
  };
}

function withUnits(values: Record<string, Exact | undefined>, specs: Metrics): AttemptRecord['metrics'] {
  return Object.fromEntries(Object.entries(specs).map(([name, { unit }]) => [name, toMetric(values[name], unit)]));
}

function asReturned({ exitCode, outputs, reports, log }: Retained, blobs: Pick<Blobs, 'read'>): Returned {
  const files = new Map(Object.entries({ ...reports, ...outputs }));
  return {
    exitCode,
    log: log?.size ? new TextDecoder().decode(blobs.read(log.digest)) : '',
    paths: [...files.keys()],
    text(path) {
      const entry = files.get(path.replace(/^\.\//, ''));
      if (!entry) throw new StageFailure('incomplete', `the tool did not write ${path}`);
      if (entry.size > LARGEST_TEXT_BYTES)
        throw new StageFailure('parser-failure', `${path} is larger than the limit of 500 MiB for parsing`);
      return new TextDecoder().decode(blobs.read(entry.digest));
    },
  };
}

/** By name and not by class: a user's wrapper may have its own copy of this package. */
export function asFailure(error: unknown, otherwise: FailureOutcome = 'parser-failure'): StageFailure {
  if (error instanceof Error && error.name === 'StageFailure') return error as StageFailure;
  return new StageFailure(
    otherwise,
    `the wrapper failed: ${error instanceof Error ? error.message : String(error)}${thrownAt(error)}`,
  );
}

function parseAll(returned: Returned, parser: Parser, wrappers: Wrappers): Reading {
  const readings = [wrappers.get(parser.tool)?.parse(returned, parser.facts)];
  for (const { tool, files = [] } of parser.checks.parse ?? []) {
    const paths = files.flatMap((pattern) => {
      const found = returned.paths.filter(matcher(pattern));
      return found.length > 0 ? found : [pattern];
    });
    readings.push(wrappers.get(tool)?.parseFiles?.(returned, paths));
  }
  return readings.reduce<Reading>((all, one) => {
    if (typeof one !== 'object' || one instanceof Promise)
      throw new Error('parse must return an object, and cannot be async');
    const counted = ({ violationCount, violations }: Reading): number => violationCount ?? violations?.length ?? 0;
    return {
      metrics: { ...all.metrics, ...one.metrics },
      violations: [...(all.violations ?? []), ...(one.violations ?? [])],
      violationCount: counted(all) + counted(one),
      warnings: all.warnings || one.warnings ? [...(all.warnings ?? []), ...(one.warnings ?? [])] : undefined,
      formal: one.formal ?? all.formal,
      version: all.version ?? one.version,
    };
  }, {});
}

/** A failed test may well have no numbers, so with `violated` none is required. */
function readMetrics(
  reading: Reading,
  returned: Returned,
  { checks, metrics: specs }: Parser,
  violated: boolean,
): Record<string, Exact> {
  const stray = Object.keys(reading.metrics ?? {}).find(
    (name) => !Object.hasOwn(specs, name) && reading.metrics?.[name] !== undefined,
  );
  if (stray)
    throw new StageFailure('parser-failure', `the wrapper reports ${stray}, which its \`metrics\` do not declare`);
  const values: Record<string, Exact> = {};
  for (const [name, { optional }] of Object.entries(specs)) {
    if (name === 'violations') continue;
    const source = checks.metrics?.[name];
    const absent = source?.file !== undefined && (optional || violated) && !returned.paths.some(matcher(source.file));
    if (absent) continue;
    const value = source
      ? readMetric(name, source, source.file ? returned.text(source.file) : returned.log)
      : reading.metrics?.[name];
    if (typeof value === 'bigint' || (typeof value === 'number' && Number.isFinite(value))) values[name] = value;
    else if (!optional && !violated) {
      const why = typeof value === 'object' && value ? value.missing : 'the wrapper found no number';
      throw new StageFailure('parser-failure', `${name} is unreported: ${why}`);
    }
  }
  return values;
}

function exited({ exitCode, log }: Returned): string {
  const end = log.slice(-65_536);
  const said = firstError(end, ERROR) ?? lastLine(end);
  return `the tool exited with code ${exitCode}${said ? `: ${said}` : ''}`;
}

function unexpectedExit(returned: Returned): StageFailure {
  const { exitCode, log } = returned;
  if (exitCode === 127 && /not found|No such file/.test(log.slice(-2_000)))
    return new StageFailure('setup-failure', exited(returned));
  const pipe =
    '. That is SIGPIPE: under pipefail, a reader that stops early, such as head, fails the pipeline. Use `sed -n 1p`.';
  return new StageFailure('tool-failure', exitCode === 141 ? `the tool exited with code 141${pipe}` : exited(returned));
}

/** A tool may get its licence at a second try, so a built-in pattern counts only where nothing shows that it did. */
function outage(
  log: string,
  patterns: readonly string[],
  doubtful: boolean,
  failed: boolean,
): StageFailure | undefined {
  for (const pattern of [...patterns.map((source) => new RegExp(source, 'm')), ...(doubtful ? [DENIED] : [])]) {
    const line = lineAround(log, pattern.exec(log));
    if (line !== undefined) return new StageFailure('infrastructure-failure', `a licence was denied: ${line}`);
  }
  const line = failed ? lineAround(log, HOST_FAULT.exec(log)) : undefined;
  return line === undefined
    ? undefined
    : new StageFailure('infrastructure-failure', `the host's storage failed: ${line}`);
}

function unclassified(log: string): string[] {
  if (!WARNING.test(log) && !DENIED.test(log)) return [];
  return [...new Set(log.split('\n').filter((line) => WARNING.test(line) || DENIED.test(line)))];
}
