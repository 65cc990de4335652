import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Candidate } from '../study/space.js';
import { Evaluation, type Course } from './evaluation.js';

/** Candidates under way at once. Enough that those waiting for a seat do not hold up the rest; few enough to bound memory. */
const WINDOW = 1_024;
/** Candidates started between two chances for tools to start and signals to arrive. */
const BATCH = 128;

/** Sends the candidates through the stages, in order. `fail` hears of errors that end the whole run. */
export async function walkCandidates(
  course: Course,
  candidates: readonly Candidate[],
  onDone: (evaluation: Evaluation, rank: number) => void,
  fail: (error: unknown) => void,
): Promise<void> {
  const { jobs, slurm } = course.session.site;
  const window = Math.max(WINDOW, 4 * jobs, 4 * slurm.jobs);
  const underWay = new Set<Promise<unknown>>();
  let onRoom: (() => void) | undefined;
  let baseline: Evaluation | undefined;
  for (const [rank, candidate] of candidates.entries()) {
    if (underWay.size >= window) await new Promise<void>((resolve) => (onRoom = resolve));
    else if (rank % BATCH === BATCH - 1) await nextTurn();
    const evaluation = new Evaluation(course, candidate, rank, baseline);
    if (candidate.id === course.session.study.points.baseline?.id) baseline = evaluation;
    const end = evaluation.start();
    if (!end) {
      onDone(evaluation, rank);
      continue;
    }
    const tracked: Promise<unknown> = end
      .then(() => onDone(evaluation, rank))
      .catch(fail)
      .finally(() => {
        underWay.delete(tracked);
        onRoom?.();
      });
    underWay.add(tracked);
  }
  await Promise.all(underWay);
}
