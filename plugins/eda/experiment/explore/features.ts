import type { Scalar } from '../../../../tools/options.js';
import type { Evaluation } from '../../harness/evaluation.js';
import { fromMetric } from '../../store/metric.js';
import type { Study } from '../../study/study.js';
import { isNumeric } from '../../study/values.js';
import type { Rung } from './rungs.js';
import type { Feature } from './surrogate.js';

/** Some tools report dozens, and each costs time to tune. */
const MOST_METRICS = 12;

type Column = Feature & { values: number[] };

/** What a surrogate may know of candidates on this rung: their parameters, and the metrics of its stages. */
export function describe(
  { points }: Study,
  { stages }: Rung,
  evaluations: readonly Evaluation[],
): { features: Feature[]; rows: number[][] } {
  const column = (name: string, read: (evaluation: Evaluation) => Scalar | undefined): Column[] =>
    encode(name, evaluations.map(read));
  const parameters = [...points.parameters.keys()].flatMap((name) =>
    column(name, ({ candidate }) => candidate.values[name]),
  );
  const metrics = [...stages.values()].flatMap(({ name, metrics }) =>
    Object.keys(metrics).flatMap((metric) => column(`${name}.${metric}`, (one) => meanOf(one, name, metric))),
  );
  const features = [...parameters, ...metrics.slice(-MOST_METRICS)];
  return { features, rows: evaluations.map((_, index) => features.map(({ values }) => values[index]!)) };
}

function meanOf({ results }: Evaluation, stage: string, metric: string): number | undefined {
  const result = results[stage];
  const values = (result?.members ?? [result]).flatMap((one) => fromMetric(one?.metrics[metric]) ?? []).map(Number);
  return values.length > 0 ? values.reduce((a, b) => a + b) / values.length : undefined;
}

/** Sizes and costs mostly multiply, so positive numbers are taken by their logarithms. What never varies says nothing. */
function encode(name: string, given: ReadonlyArray<Scalar | undefined>): Column[] {
  const distinct = [...new Set(given)].filter((value) => value !== undefined);
  if (distinct.length < 2) return [];
  if (!distinct.every(isNumeric)) {
    const labels = new Map<Scalar | undefined, number>(distinct.map((value, index) => [value, index]));
    return [{ name, isLabel: true, values: given.map((value) => labels.get(value) ?? -1) }];
  }
  const isPositive = distinct.every((value) => value > 0);
  const scaled = (value: Scalar): number => (isPositive ? Math.log(Number(value)) : Number(value));
  const sorted = distinct.map(scaled).sort((a, b) => a - b);
  const [low, span] = [sorted[0]!, sorted.at(-1)! - sorted[0]!];
  if (span === 0) return [];
  const values = given.map((value) => (value === undefined ? 0.5 : (scaled(value) - low) / span));
  return [{ name, isLabel: false, values }];
}
