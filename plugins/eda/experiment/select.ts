import { fromMetric } from '../store/metric.js';
import { START, type Dossier, type StoredCandidate } from './dossier.js';
import { nonDominated, type Point } from './front.js';
import { Refusal, some } from './refusal.js';
import { lostRecord, pageOf, whyInfeasible } from './results.js';
import type { Choice } from './types.js';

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

/** Results on different commits are not compared. By default it is the base of the latest candidate. */
export function frontOf(dossier: Dossier, base = dossier.rows.latest(1)[0]?.base ?? START): StoredCandidate[] {
  const eligible = dossier.rows.inStates(['evaluated', 'selected']).flatMap((candidate) => {
    const point = pointOf(dossier, candidate);
    return candidate.base === base && typeof point !== 'string' ? [{ candidate, point }] : [];
  });
  return nonDominated(eligible.map(({ point }) => point)).map((index) => eligible[index]!.candidate);
}

function whyNone(dossier: Dossier): string {
  const [latest] = dossier.rows.latest(1);
  if (!latest) return 'nothing has been proposed';
  const stages = some(Object.keys(dossier.context.stages));
  return `no candidate reports every objective and is clean in ${stages}. Of the latest, ${latest.id}: ${String(pointOf(dossier, latest))}`;
}

export function select(dossier: Dossier, wanted: string | undefined): Choice {
  const { rows } = dossier;
  return dossier.transaction((): Choice => {
    const given = wanted === undefined ? undefined : dossier.candidate(wanted);
    const front = frontOf(dossier, given?.base);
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
    if (front.length === 0) return { ...pageOf(dossier, [], {}), outcome: 'none', reason: whyNone(dossier) };
    if (!winner) {
      const reason = `none of these ${front.length} beats the others. Select one by its id`;
      return { ...pageOf(dossier, front, {}), outcome: 'front', reason };
    }
    rows.move(winner.id, ['evaluated'], { state: 'selected' });
    return { ...pageOf(dossier, [dossier.candidate(winner.id)], {}), outcome: 'selected' };
  });
}
