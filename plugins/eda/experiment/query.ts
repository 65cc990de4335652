import { scopeOf } from '../harness/scope.js';
import { objectiveValue } from '../harness/run.js';
import { fromMetric } from '../store/metric.js';
import { holds } from '../study/expression/compile.js';
import { ArithmeticError, type Scope } from '../study/expression/term.js';
import type { Fail } from '../study/values.js';
import type { Base, Bases } from './base.js';
import { START, type Dossier, type StoredCandidate } from './dossier.js';
import { Refusal, some } from './refusal.js';
import { baselinesOf, checkPaging, pageAt, pageOf, whyInfeasible } from './results.js';
import { CANDIDATE_STATES, type Page, type Query } from './types.js';

export async function find(dossier: Dossier, bases: Bases, query: Query): Promise<Page> {
  const { candidates, states = CANDIDATE_STATES, feasible, where = [], sort, descending } = query;
  const { rows, store } = dossier;
  const unknown = states.find((state) => !CANDIDATE_STATES.includes(state));
  if (unknown !== undefined) throw new Refusal('invalid', `there is no state "${unknown}"`, some(CANDIDATE_STATES));
  const isPlain = sort === undefined && where.length === 0;
  if (isPlain && candidates === undefined && feasible === undefined) {
    // Only the page is read, so that reading every page is not quadratic.
    const part = { ...checkPaging(query), newestFirst: descending };
    return store.database.snapshot(() =>
      pageAt(dossier, rows.inStates(states, part), part.offset, rows.count(states).count),
    );
  }
  const all = (candidates?.map((id) => dossier.candidate(id)) ?? rows.inStates(states)).filter(
    (one) => states.includes(one.state) && (feasible === undefined || feasible === !whyInfeasible(one, one.stages)),
  );
  if (sort === undefined && descending) all.reverse();
  return pageOf(dossier, isPlain ? all : ranked(await bases(START), all, query), query);
}

/** Applies a query's expressions. */
function ranked(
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
  const baselines = baselinesOf(dossier, all);
  const passes = (scope: Scope): boolean => {
    try {
      return conditions.every((condition) => holds(condition, scope));
    } catch (error) {
      throw error instanceof ArithmeticError ? fail(error.message) : error;
    }
  };
  const kept = all.flatMap((candidate) => {
    const baseline = baselines.get(candidate.baseline);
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
