import type { CandidateResult, RequestResult, Summary } from '../harness/summary.js';
import type { ReportSource } from './source.js';
import { standingOf } from './standing.js';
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

/** Failures before violations, and of each the commonest first. */
export function causesOf(summary: Summary): Cause[] {
  const causes = new Map<string, Cause & { last?: CandidateResult }>();
  for (const stage of Object.keys(summary.stages)) {
    for (const candidate of summary.candidates) {
      const whole = candidate.stages[stage];
      for (const result of whole?.members?.length ? whole.members : whole ? [whole] : []) {
        const standing = standingOf(result);
        if (standing === 'clean' || standing === 'gated' || standing === 'blocked') continue;
        const gist = result.reason?.split('\n', 1)[0]!.replace(/-?\d[\da-f.,]*/g, '#');
        const key = `${stage} ${result.outcome} ${gist}`;
        const cause = causes.get(key) ?? { stage, isViolation: standing === 'violation', count: 0, candidate, result };
        if (cause.last !== candidate) cause.count++;
        cause.last = candidate;
        causes.set(key, cause);
      }
    }
  }
  return [...causes.values()].sort((a, b) => Number(a.isViolation) - Number(b.isViolation) || b.count - a.count);
}

/** `violation` also for a counterexample, whose outcome is `formal`. */
export function causeTitle({ stage, isViolation, result }: Cause): string {
  return `${stage}: ${isViolation ? 'violation' : result.outcome}`;
}

const LOG_BYTES = 16_384;
const MOST_LINES = 3;
const ALARM = /(error|exception)\b|\b(fatal|fail(ed|ure)?|panic|abort(ed)?|violated|denied|not found|no such)\b/i;
const ALL_CLEAR = /\b(0|no) (error|fail)|(errors?|fail(ed|ures?)?)\s*[:=]\s*0\b/i;

/** The log's lines that sound like the cause, or else for a failure its last ones; less what the reason says. */
export function decisiveLines(source: ReportSource, { result, isViolation }: Cause): string[] {
  const record = result.attempt === undefined ? undefined : source.record(result.attempt);
  const lines = plainLines((record && source.logTail(record, LOG_BYTES)) ?? '').filter((line) => line.trim());
  const alarms = [...new Set(lines.filter((line) => ALARM.test(line) && !ALL_CLEAR.test(line)))];
  const chosen = alarms.length > 0 || isViolation ? alarms.slice(0, MOST_LINES) : lines.slice(-MOST_LINES);
  const reason = plain(result.reason ?? '');
  return chosen.filter((line) => !reason.includes(line.trim()));
}

function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${plain(text).replaceAll("'", String.raw`'\''`)}'`;
}

/** The next command to type. */
export function nextCommand(study: string, { result, candidate, isViolation }: Cause): string {
  const { outcome, attempt, reason = '' } = result;
  if (outcome === 'setup-failure' && /views\.lock|:bind\b/.test(reason)) return `nx run ${shellWord(study)}:bind`;
  if (outcome === 'setup-failure' && /not installed|\bPATH\b/.test(reason)) return 'nx-eda doctor';
  if (outcome === 'infrastructure-failure') return 'nx-eda doctor';
  if (attempt === undefined || outcome === 'cancelled' || outcome === 'over-budget') {
    return `nx-eda screen ${shellWord(study)} --candidate=${shellWord(candidate.name)}`;
  }
  const hasNoLog = !isViolation && (outcome === 'setup-failure' || outcome === 'invalid-request');
  return `nx-eda ${hasNoLog ? 'explain' : 'log'} ${shellWord(attempt)}`;
}
