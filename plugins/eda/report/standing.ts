import {
  isClean,
  type CandidateResult,
  type RequestResult,
  type StageResult,
  type Summary,
} from '../harness/summary.js';
import { isReturn } from '../store/record.js';
import { formatNumber, formatValues } from './text.js';

/** What a reader needs of an outcome, in the order in which a funnel shows them. */
export const STANDINGS = ['clean', 'violation', 'failed', 'over-budget', 'blocked', 'gated'] as const;
export type Standing = (typeof STANDINGS)[number];

export function standingOf(result: RequestResult): Standing {
  const { outcome } = result;
  if (isReturn(outcome)) return isClean(result) ? 'clean' : 'violation';
  return outcome === 'gated' || outcome === 'blocked' || outcome === 'over-budget' ? outcome : 'failed';
}

/** A stage's one request or its members, each followed by those of its repeats that gave no return. */
export function forEachRequest(
  stage: StageResult | undefined,
  visit: (result: RequestResult, suffix: string) => void,
): void {
  const withRepeats = (result: RequestResult, suffix: string): void => {
    visit(result, suffix);
    result.repeats?.forEach((repeat, index) => {
      if (!isReturn(repeat.outcome)) visit({ ...repeat, metrics: {} }, `${suffix} repeat ${index + 1}`);
    });
  };
  if (stage?.members) for (const member of stage.members) withRepeats(member, ` [${formatValues(member.each)}]`);
  else if (stage) withRepeats(stage, '');
}

/** A blocked stage only follows from another, and a gate often from a violation. */
const GRAVITY: Record<Standing, number> = { clean: 0, blocked: 1, gated: 2, violation: 3, 'over-budget': 4, failed: 5 };

export interface Verdict {
  standing: Standing;
  /** The first stage with that standing, and its result. Absent for a clean candidate. */
  stage?: string;
  result?: RequestResult;
}

/** The gravest thing that befell a candidate in these stages. */
export function verdictOf(candidate: CandidateResult, stages: readonly string[]): Verdict {
  let verdict: Verdict = { standing: 'clean' };
  for (const stage of stages) {
    const result = candidate.stages[stage];
    const standing = result ? standingOf(result) : 'blocked';
    if (GRAVITY[standing] > GRAVITY[verdict.standing]) verdict = { standing, stage, result };
  }
  return verdict;
}

/** `clean`, or `gated at synth`. */
export function formatVerdict({ standing, stage }: Verdict): string {
  return stage === undefined ? standing : `${standing} at ${stage}`;
}

export interface FunnelStep {
  stage: string;
  /** Of candidates. */
  counts: Record<Standing, number>;
}

export function funnelOf(summary: Summary): FunnelStep[] {
  return Object.keys(summary.stages).map((stage) => {
    const counts = { clean: 0, violation: 0, failed: 0, 'over-budget': 0, blocked: 0, gated: 0 };
    for (const candidate of summary.candidates) {
      const result = candidate.stages[stage];
      if (result) counts[standingOf(result)]++;
    }
    return { stage, counts };
  });
}

export function standingsIn(steps: FunnelStep[]): Standing[] {
  return STANDINGS.filter((standing) => steps.some(({ counts }) => counts[standing] > 0));
}

/** `5 clean, 1 failed, 2 gated` */
export function formatCounts(counts: FunnelStep['counts']): string {
  return STANDINGS.filter((name) => counts[name] > 0)
    .map((name) => `${formatNumber(counts[name])} ${name}`)
    .join(', ');
}
