import { fromMetric } from '../store/metric.js';
import { PENDING, START, type Dossier, type StoredCandidate } from './dossier.js';
import { nonDominated, type Point } from './front.js';
import { Refusal, some } from './refusal.js';
import { lostRecord, pageOf, whyInfeasible } from './results.js';
import { CANDIDATE_STATES, type Choice } from './types.js';

function pointOf({ context }: Dossier, candidate: StoredCandidate): Point | string {
  const { minimize, maximize } = context.goal;
  const infeasible = whyInfeasible(candidate, Object.keys(context.stages));
  if (infeasible) return infeasible;
  const point = [];
  for (const name of [...minimize, ...maximize]) {
    const value = fromMetric(candidate.objectives[name]);
    if (value === undefined) return `${name} is unreported`;
    point.push(point.length < minimize.length ? value : -value);
  }
  // Without objectives all are equally good.
  return point.length > 0 ? point : [0];
}

function verified({ rows }: Dossier): StoredCandidate[] {
  return rows.inStates(['evaluated', 'selected']);
}

/** New proposals stand on the start, which is older than any commit that a candidate was rebased on. */
function newestBase(candidates: readonly StoredCandidate[]): string {
  return candidates.findLast(({ base }) => base !== START)?.base ?? START;
}

/** Results on different commits are not compared. */
export function frontOf(dossier: Dossier, all = verified(dossier), base = newestBase(all)): StoredCandidate[] {
  const eligible = all.flatMap((candidate) => {
    const point = pointOf(dossier, candidate);
    return candidate.base === base && typeof point !== 'string' ? [{ candidate, point }] : [];
  });
  return nonDominated(eligible.map(({ point }) => point)).map((index) => eligible[index]!.candidate);
}

function whyNone(dossier: Dossier, base: string): string {
  const latest = dossier.rows.inStates(CANDIDATE_STATES).findLast((one) => one.base === base);
  if (!latest) return 'nothing has been proposed';
  const stages = some(Object.keys(dossier.context.stages));
  return `no candidate reports every objective and is clean in ${stages}. Of the latest, ${latest.id}: ${String(pointOf(dossier, latest))}`;
}

export function select(dossier: Dossier, wanted: string | undefined): Choice {
  const { rows } = dossier;
  return dossier.transaction((): Choice => {
    const given = wanted === undefined ? undefined : dossier.candidate(wanted);
    const all = verified(dossier);
    const base = given?.base ?? newestBase(all);
    const front = frontOf(dossier, all, base);
    if (given && !front.some(({ id }) => id === given.id)) {
      const point = pointOf(dossier, given);
      const why = typeof point === 'string' ? point : 'another candidate beats it';
      throw new Refusal(
        'state',
        `${given.id} cannot be selected: ${why}`,
        `one on the front: ${some(front.map(({ id }) => id))}`,
      );
    }
    const winner = given ?? (front.length === 1 ? front[0] : undefined);
    const lost = winner && lostRecord(dossier, winner);
    if (lost)
      throw new Refusal('state', `${winner.id} cannot be selected: ${lost}`, 'a store that `nx-eda verify` passes');
    for (const { id } of rows.inStates(['selected'])) {
      // An earlier choice among equals stands until something beats it.
      if (winner ? id === winner.id : front.some((one) => one.id === id)) continue;
      if (rows.intents(id).length > 0)
        throw new Refusal('state', `${id} is being committed`, 'this call, once that has ended');
      rows.move(id, ['selected'], { state: 'evaluated' }, 'no longer selected');
    }
    const counts = rows.counts();
    const leftOut = {
      unfinished: PENDING.reduce((sum, state) => sum + (counts[state] ?? 0), 0),
      onOtherCommits: all.filter((one) => one.base !== base).length,
    };
    const choice = (outcome: Choice['outcome'], shown: StoredCandidate[], reason?: string): Choice => ({
      ...pageOf(dossier, shown, {}),
      outcome,
      reason,
      head: dossier.headOf(base),
      leftOut,
    });
    if (front.length === 0) return choice('none', [], whyNone(dossier, base));
    if (!winner) return choice('front', front, `none of these ${front.length} beats the others. Select one by its id`);
    rows.move(winner.id, ['evaluated'], { state: 'selected' });
    return choice('selected', [dossier.candidate(winner.id)]);
  });
}
