import { shellLine } from '../../../tools/shared/script.js';
import type { CandidateResult, RequestResult, Summary } from '../harness/summary.js';
import type { ReportSource } from './source.js';
import { forEachRequest, standingOf } from './standing.js';
import { plain, plainLines } from './text.js';

/** Failures or violations of one stage whose reasons differ at most in their numbers. */
export interface Cause {
  stage: string;
  isViolation: boolean;
  /** How many candidates it struck. */
  count: number;
  /** The first of them, and its result. */
  candidate: CandidateResult;
  result: RequestResult;
}

type Instance = Omit<Cause, 'count'>;

/** Logs are read for so many groups, of up to so many failures. */
const MOST_SPLIT = 10;
const MOST_LOGS = 200;

function gist(text = ''): string {
  return text.split('\n', 1)[0]!.replace(/-?\d[\da-f.,]*/g, '#');
}

function groupBy(instances: Instance[], keyOf: (instance: Instance) => string): Instance[][] {
  const groups = new Map<string, Instance[]>();
  for (const instance of instances) {
    const key = keyOf(instance);
    if (!groups.get(key)?.push(instance)) groups.set(key, [instance]);
  }
  return [...groups.values()];
}

/** Failures before violations, and of each the commonest first. With `logs`, what they say also tells failures apart. */
export function causesOf(summary: Summary, logs?: ReportSource): Cause[] {
  const instances: Instance[] = [];
  for (const stage of Object.keys(summary.stages)) {
    for (const candidate of summary.candidates) {
      forEachRequest(candidate.stages[stage], (result) => {
        const standing = standingOf(result);
        if (standing === 'clean' || standing === 'gated' || standing === 'blocked') return;
        instances.push({ stage, isViolation: standing === 'violation', candidate, result });
      });
    }
  }
  return groupBy(instances, ({ stage, result }) => `${stage} ${result.outcome} ${gist(result.reason)}`)
    .flatMap((group, index) =>
      logs && !group[0]!.isViolation && group.length <= MOST_LOGS && index < MOST_SPLIT
        ? groupBy(group, ({ result }) => gist(logLines(logs, result).find(isAlarm)))
        : [group],
    )
    .map((group) => ({ ...group[0]!, count: new Set(group.map(({ candidate }) => candidate)).size }))
    .sort((a, b) => Number(a.isViolation) - Number(b.isViolation) || b.count - a.count);
}

/** `violation` also for a counterexample, whose outcome is `formal`. */
export function causeTitle({ stage, isViolation, result }: Cause): string {
  return `${stage}: ${isViolation ? 'violation' : result.outcome}`;
}

const LOG_BYTES = 16_384;
const MOST_LINES = 3;
const ALARM = /(error|exception)\b|\b(fatal|fail(ed|ure)?|panic|abort(ed)?|violated|denied|not found|no such)\b/i;
const ALL_CLEAR = /\b(0|no) (error|fail)|(errors?|fail(ed|ures?)?)\s*[:=]\s*0\b/i;

function isAlarm(line: string): boolean {
  return ALARM.test(line) && !ALL_CLEAR.test(line);
}

function logLines(source: ReportSource, { attempt }: RequestResult): string[] {
  const record = attempt === undefined ? undefined : source.record(attempt);
  return plainLines((record && source.logTail(record, LOG_BYTES)) ?? '').filter((line) => line.trim());
}

/** The log's lines that sound like the cause, or else for a failure its last ones; less what the reason says. */
export function decisiveLines(source: ReportSource, { result, isViolation }: Cause): string[] {
  const lines = logLines(source, result);
  const alarms = [...new Set(lines.filter(isAlarm))];
  const chosen = alarms.length > 0 || isViolation ? alarms.slice(0, MOST_LINES) : lines.slice(-MOST_LINES);
  const reason = plain(result.reason ?? '');
  return chosen.filter((line) => !reason.includes(line.trim()));
}

function nextWords(study: string, { result, candidate, isViolation }: Cause): string[] {
  const { outcome, attempt, reason = '' } = result;
  if (outcome === 'setup-failure' && /views\.lock|:bind\b/.test(reason)) return ['nx', 'run', `${study}:bind`];
  const isOfSite =
    outcome === 'setup-failure'
      ? /install it|\bimage\b/.test(reason) && !reason.includes('declare `uses')
      : outcome === 'infrastructure-failure';
  if (isOfSite) return ['nx-eda', 'doctor'];
  if (outcome === 'over-budget') return ['nx-eda', 'plan', study];
  if (attempt === undefined) return ['nx-eda', 'screen', study, `--candidate=${candidate.name}`];
  const logIsMute = isViolation
    ? reason.startsWith('the limit ')
    : outcome === 'setup-failure' || outcome === 'invalid-request' || /`(deadline|queue)`/.test(reason);
  return ['nx-eda', logIsMute ? 'explain' : 'log', attempt];
}

/** The next command to type. */
export function nextCommand(study: string, cause: Cause): string {
  // One made up here would lack the run's flags, and without --rerun it would pass on the old return.
  if (cause.result.outcome === 'cancelled') return 'repeat the same command';
  return shellLine(...nextWords(study, cause).map(plain));
}
