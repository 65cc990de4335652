import { isReturn } from '../store/record.js';
import type { Study } from '../study/study.js';
import { isClean, type CandidateResult, type RequestResult } from './summary.js';

export interface Tally {
  gated: number;
  failed: number;
  /** Why the run does not pass. */
  reason?: string;
  warnings: string[];
}

/** Counts the results, and says whether the run passes. `whole` is false for a narrowed run. */
export function tally(study: Study, candidates: readonly CandidateResult[], whole: boolean): Tally {
  let [gated, failed, violations] = [0, 0, 0];
  let baselineViolates = false;
  const varying = new Map<string, Set<string>>();
  for (const { id, stages } of candidates) {
    for (const [name, stage] of Object.entries(stages)) {
      for (const result of (stage.members ?? [stage]) as RequestResult[]) {
        if (result.outcome === 'gated') gated++;
        else if (result.outcome === 'blocked') continue;
        else if (!isReturn(result.outcome)) failed++;
        else if (!isClean(result)) {
          violations++;
          baselineViolates ||= id === study.points.baseline?.id;
        }
        for (const { outcome, differs = [] } of result.repeats ?? []) {
          if (!isReturn(outcome)) failed++;
          if (differs.length > 0) varying.set(name, new Set([...(varying.get(name) ?? []), ...differs]));
        }
      }
    }
  }
  let reason: string | undefined;
  if (failed > 0) reason = `${failed} of the requests ${failed === 1 ? 'has' : 'have'} no complete return`;
  else if (study.pass === 'all' && violations > 0)
    reason = `${violations} of the returns ${violations === 1 ? 'has' : 'have'} a violation`;
  else if (baselineViolates) reason = 'the baseline has a violation';
  else if (whole && !candidates.some(({ stages }) => Object.values(stages).every(cameThrough))) {
    reason = 'no candidate came through every stage clean';
  }
  const warnings = [...varying].map(
    ([stage, names]) => `Repeats of ${stage} differ from its first return in ${[...names].slice(0, 5).join(', ')}.`,
  );
  return { gated, failed, reason, warnings };
}

/** A gate that reads an axis may leave out members on purpose. */
export function cameThrough(stage: CandidateResult['stages'][string]): boolean {
  const dispatched = (stage.members ?? [stage]).filter(({ outcome }) => outcome !== 'gated');
  return dispatched.length > 0 && dispatched.every(isClean);
}
