import { scopeOf } from '../harness/scope.js';
import { objectiveValue } from '../harness/run.js';
import { fromMetric } from '../store/metric.js';
import { holds } from '../study/expression/compile.js';
import { ArithmeticError, type Scope } from '../study/expression/term.js';
import type { Fail } from '../study/values.js';
import type { Base } from './base.js';
import type { Dossier, StoredCandidate } from './dossier.js';
import { Refusal, some } from './refusal.js';
import { whyInfeasible } from './results.js';
import { CANDIDATE_STATES, type Query } from './types.js';

export function filtered(
  dossier: Dossier,
  { candidates, states = [...CANDIDATE_STATES], feasible }: Query,
): StoredCandidate[] {
  const unknown = states.find((state) => !CANDIDATE_STATES.includes(state));
  if (unknown !== undefined) throw new Refusal('invalid', `there is no state "${unknown}"`, some(CANDIDATE_STATES));
  const all = candidates?.map((id) => dossier.candidate(id)) ?? dossier.rows.inStates(states);
  return all.filter(
    (one) => states.includes(one.state) && (feasible === undefined || feasible === !whyInfeasible(one, one.stages)),
  );
}

/** Applies a query's expressions. */
export function ranked(
  base: Base,
  all: readonly StoredCandidate[],
  { where = [], sort, descending }: Query,
): StoredCandidate[] {
  const { dossier } = base;
  const names = Object.keys(dossier.context.stages);
  const fail: Fail = (message) =>
    new Refusal('invalid', message, `expressions over parameters and the metrics of ${some(names)}`);
  const conditions = where.map((text) => base.expression(text, fail));
  const order = sort === undefined ? undefined : base.expression(sort, fail);
  const stages = base.stages(names);
  const baselines = new Map(
    [...new Set(all.map(({ baseline }) => baseline))].map((id) => [id, id && dossier.candidate(id)]),
  );
  const passes = (scope: Scope): boolean => {
    try {
      return conditions.every((condition) => holds(condition, scope));
    } catch (error) {
      throw error instanceof ArithmeticError ? fail(error.message) : error;
    }
  };
  const kept = all.flatMap((candidate) => {
    const baseline = baselines.get(candidate.baseline) || undefined;
    const scope = scopeOf(stages, base.points.restore(candidate.point).values, candidate.results, baseline?.results);
    return passes(scope) ? [{ candidate, value: order && fromMetric(objectiveValue(order, scope)) }] : [];
  });
  const sign = descending ? -1 : 1;
  kept.sort(({ value: a }, { value: b }) =>
    a === undefined || b === undefined
      ? Number(a === undefined) - Number(b === undefined)
      : sign * (Number(a > b) - Number(a < b)),
  );
  return kept.map(({ candidate }) => candidate);
}
