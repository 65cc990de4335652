import { toFraction, toNearest } from '../../../tools/formats/units.js';
import { isClean, type RequestResult } from '../harness/summary.js';
import { fromMetric, toMetric } from '../store/metric.js';
import { isReturn, type Metric } from '../store/record.js';
import { label } from '../study/space.js';
import type { Dossier, StoredCandidate } from './dossier.js';
import { Refusal } from './refusal.js';
import type { CandidateView, Measured, Page, Paging } from './types.js';

const PAGE = 20;

/** Each request with its stage, in the order of the stages. */
export function requestsOf({ results }: Pick<StoredCandidate, 'results'>): Array<[string, RequestResult]> {
  return Object.entries(results).flatMap(([stage, result]) =>
    (result.members ?? [result]).map((request): [string, RequestResult] => [stage, request]),
  );
}

export function recordsOf(requests: readonly RequestResult[]): string[] {
  return [...new Set(requests.flatMap(({ record, attempt }) => record ?? attempt ?? []))];
}

/** Says which record behind a candidate's returns is altered or gone, if one is. */
export function lostRecord({ store }: Dossier, candidate: StoredCandidate): string | undefined {
  const returns = requestsOf(candidate).flatMap(([, request]) => (isReturn(request.outcome) ? [request] : []));
  const lost = recordsOf(returns).find((id) => !store.records.get(id));
  return lost && `its record ${lost} was altered or removed`;
}

/** Why a candidate has no clean return of every one of these stages, if it has none. */
export function whyInfeasible(
  { state, reason, results }: StoredCandidate,
  stages: readonly string[],
): string | undefined {
  if (state !== 'evaluated' && state !== 'selected') return reason ?? `it is ${state}`;
  for (const stage of stages) {
    const result = results[stage];
    if (!result) return `it has not been sent to ${stage}`;
    if (!isClean(result)) return `${stage}: ${result.reason ?? result.outcome}`;
  }
  return undefined;
}

function metricsOf({ results }: StoredCandidate): Record<string, Metric> {
  const metrics: Record<string, Metric> = {};
  for (const [stage, { members = [], ...whole }] of Object.entries(results)) {
    for (const [name, metric] of Object.entries(whole.metrics)) metrics[`${stage}.${name}`] = metric;
    for (const { each, metrics: own } of members)
      for (const [name, metric] of Object.entries(own)) metrics[`${stage}[${label(each)}].${name}`] = metric;
  }
  return metrics;
}

function against(own: Record<string, Metric>, baseline: Record<string, Metric> = {}): Record<string, Measured> {
  const compared = Object.entries(own).map(([name, metric]): [string, Measured] => {
    const [value, reference] = [fromMetric(metric), fromMetric(baseline[name])];
    if (value === undefined || reference === undefined) return [name, metric];
    const change = toNearest(toFraction(value).sub(toFraction(reference)));
    return [name, { ...metric, change: toMetric(change, undefined).value }];
  });
  return Object.fromEntries(compared);
}

function viewOf(dossier: Dossier, candidate: StoredCandidate, baseline: StoredCandidate | undefined): CandidateView {
  const { id, name, state, quarantined, parameters, files, rebasedFrom, commit, results } = candidate;
  const infeasible = whyInfeasible(candidate, candidate.stages);
  const stages = Object.entries(results).map(([stage, { outcome, reason, formal, members }]) => [
    stage,
    { outcome, reason, formal, records: recordsOf(members ?? [results[stage] as RequestResult]) },
  ]);
  return {
    id,
    name,
    state,
    reason: state === 'evaluated' ? infeasible : candidate.reason,
    baseline: id === candidate.baseline || undefined,
    quarantined,
    parameters,
    files,
    head: dossier.headOf(candidate.base),
    rebasedFrom,
    commit,
    feasible: infeasible === undefined,
    stages: Object.fromEntries(stages) as CandidateView['stages'],
    metrics: against(metricsOf(candidate), baseline && metricsOf(baseline)),
    objectives: against(candidate.objectives, baseline?.objectives),
  };
}

/** The baselines of these candidates, by id: one for each base. */
export function baselinesOf(
  dossier: Dossier,
  all: readonly StoredCandidate[],
): Map<string | undefined, StoredCandidate> {
  const ids = new Set(all.flatMap(({ baseline }) => baseline ?? []));
  return new Map([...ids].map((id) => [id, dossier.candidate(id)]));
}

export function viewsOf(dossier: Dossier, all: readonly StoredCandidate[]): CandidateView[] {
  const baselines = baselinesOf(dossier, all);
  return all.map((candidate) => viewOf(dossier, candidate, baselines.get(candidate.baseline)));
}

export function checkPaging({ offset = 0, limit = PAGE }: Paging): Required<Paging> {
  if ([offset, limit].every((number) => Number.isSafeInteger(number) && number >= 0)) return { offset, limit };
  throw new Refusal('invalid', `there is no page of ${limit} from ${offset}`, 'whole numbers from 0');
}

/** `shown` is the part of a list of `total` that begins at `offset`. */
export function pageAt(dossier: Dossier, shown: readonly StoredCandidate[], offset: number, total: number): Page {
  const end = offset + shown.length;
  return { ...dossier.reply(), total, candidates: viewsOf(dossier, shown), next: end < total ? end : undefined };
}

export function pageOf(dossier: Dossier, all: readonly StoredCandidate[], paging: Paging): Page {
  const { offset, limit } = checkPaging(paging);
  return pageAt(dossier, all.slice(offset, offset + limit), offset, all.length);
}
