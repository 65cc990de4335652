import type Fraction from 'fraction.js';
import { convert, toFraction } from '../../../tools/formats/units.js';
import {
  changes,
  diffImages,
  diffManifests,
  diffRequests,
  type Difference,
  type Manifests,
} from '../harness/difference.js';
import { counterpart, requestsOf, type CandidateResult, type Summary } from '../harness/summary.js';
import { fromMetric } from '../store/metric.js';
import type { Metric } from '../store/record.js';
import { suggest, UserError } from '../study/errors.js';
import { readTolerance } from '../study/tolerance.js';
import { columnsOf, slotsOf, type MetricColumn } from './columns.js';
import type { ReportSource } from './source.js';
import { formatVerdict, verdictOf } from './standing.js';

export interface Comparison {
  format: 1;
  before: Pick<Summary, 'study' | 'experiment'>;
  after: Pick<Summary, 'study' | 'experiment'>;
  /** No metric got worse by more than its tolerance. */
  passed: boolean;
  tolerances: Record<string, string>;
  /** In the study file, its input files and its tools. */
  inputs: Difference[];
  /** The stages in which keys changed, with how the first such request differs, where both records are at hand. */
  stages: Array<{ stage: string; changed: number; candidate: string; differences: Difference[] }>;
  candidates: { common: number; added: string[]; removed: string[] };
  standings: Array<{ candidate: string; from: string; to: string }>;
  metrics: MetricChange[];
}

export interface MetricChange {
  candidate: string;
  metric: string;
  /** Absent where there is no value. */
  from?: Metric;
  to?: Metric;
  /** The change over the size of `from`. */
  share?: number;
  /** `changed` where the metric has no direction, or one of the values is missing. */
  trend: 'better' | 'worse' | 'changed';
  tolerance?: string;
  regression: boolean;
}

type Pair = [before: CandidateResult, after: CandidateResult];

/** Stands, among tolerances, for every objective. */
export const OBJECTIVES = '';

/** `flagged` adds to the tolerances of the later study, and overrides them. */
export function compare(
  before: ReportSource,
  after: ReportSource,
  manifests: Manifests,
  flagged: Record<string, string>,
): Comparison {
  const [older, newer] = [before.summary, after.summary];
  const earlier = new Map(older.candidates.map((candidate) => [candidate.id, candidate]));
  const pairs = newer.candidates.flatMap((one): Pair[] => (earlier.has(one.id) ? [[earlier.get(one.id)!, one]] : []));
  const paired = new Set(pairs.flat());
  const alone = ({ candidates }: Summary): string[] =>
    candidates.filter((one) => !paired.has(one)).map(({ name }) => name);

  const { [OBJECTIVES]: general, ...named } = flagged;
  const goals = [...newer.objectives.minimize, ...newer.objectives.maximize];
  if (general !== undefined && goals.length === 0)
    throw new UserError(
      `--tolerance=${general} is for objectives, and ${newer.study} has none. Name a metric: STAGE.METRIC=${general}.`,
    );
  const ofGoals = general === undefined ? {} : Object.fromEntries(goals.map((goal) => [goal, general]));
  const tolerances = { ...newer.tolerances, ...ofGoals, ...named };
  if (pairs.length === 0 && Object.keys(tolerances).length > 0)
    throw new UserError('the experiments have no candidate in common, so no tolerance can be checked');

  const metrics = metricChanges(older, newer, pairs, tolerances, Object.keys(named));
  const standing = ({ stages }: Summary, one: CandidateResult): string =>
    formatVerdict(verdictOf(one, Object.keys(stages)));
  return {
    format: 1,
    before: { study: older.study, experiment: older.experiment },
    after: { study: newer.study, experiment: newer.experiment },
    passed: !metrics.some(({ regression }) => regression),
    tolerances,
    inputs: inputChanges(older.frozen, newer.frozen, manifests),
    stages: stageChanges(before, after, pairs, manifests),
    candidates: { common: pairs.length, added: alone(newer), removed: alone(older) },
    standings: pairs
      .map(([was, now]) => ({ candidate: now.name, from: standing(older, was), to: standing(newer, now) }))
      .filter(({ from, to }) => from !== to),
    metrics,
  };
}

function inputChanges(before: Summary['frozen'], after: Summary['frozen'], manifests: Manifests): Difference[] {
  const IMAGE = 'image:';
  const files = ({ inputs }: Summary['frozen']): Record<string, string> =>
    Object.fromEntries(Object.entries(inputs).filter(([name]) => !name.startsWith(IMAGE)));
  const imagesOnlyIn = (one: Summary['frozen'], other: Summary['frozen']): string[] =>
    Object.keys(one.inputs).flatMap((name) =>
      name.startsWith(IMAGE) && !other.inputs[name] ? name.slice(IMAGE.length) : [],
    );
  const gone = imagesOnlyIn(before, after);
  // An image that replaces none belongs to a new stage, which the settings show.
  const tools = imagesOnlyIn(after, before).flatMap(
    (image) => gone.map((old) => diffImages(old, image, manifests)).sort((a, b) => a.length - b.length)[0] ?? [],
  );
  return [
    ...changes('setting', before.settings, after.settings),
    ...diffManifests('input', files(before), files(after), manifests),
    ...new Map(tools.map((difference) => [difference.name, difference])).values(),
  ];
}

function stageChanges(
  before: ReportSource,
  after: ReportSource,
  pairs: Pair[],
  manifests: Manifests,
): Comparison['stages'] {
  const stages = new Map<string, Comparison['stages'][number]>();
  for (const [was, now] of pairs) {
    for (const { stage, member, result } of requestsOf(now)) {
      const old = counterpart(was, stage, member);
      if (!old?.key || !result.key || old.key === result.key) continue;
      const known = stages.get(stage);
      if (known) known.changed++;
      else {
        const [from, to] = [before.record(old.attempt ?? '')?.request, after.record(result.attempt ?? '')?.request];
        stages.set(stage, {
          stage,
          changed: 1,
          candidate: now.name,
          differences: from && to ? diffRequests(from, to, manifests) : [],
        });
      }
    }
  }
  return [...stages.values()];
}

function columnsByLabel(summary: Summary): Map<string, MetricColumn> {
  const { objectives, others } = columnsOf(summary, slotsOf(summary));
  return new Map([...objectives, ...others].map((column) => [column.label, column]));
}

/** A column's own label, and the one that stands for all members of its stage. */
function namesOf({ label, origin }: MetricColumn): string[] {
  return origin ? [label, `${origin.slot.stage}.${origin.name}`] : [label];
}

function metricChanges(
  older: Summary,
  newer: Summary,
  pairs: Pair[],
  tolerances: Record<string, string>,
  flagged: string[],
): MetricChange[] {
  const [before, after] = [columnsByLabel(older), columnsByLabel(newer)];
  const columns = [...new Map([...after, ...before, ...after]).values()];
  const valid = columns.flatMap(namesOf);
  const unknown = flagged.find((name) => !valid.includes(name));
  if (unknown !== undefined)
    throw new UserError(`--tolerance: "${unknown}" is no metric or objective. ${suggest(unknown, valid)}`);

  return columns.flatMap((column) => {
    const { label, unit, better } = column;
    const tolerance = namesOf(column)
      .map((name) => tolerances[name])
      .find((text) => text !== undefined);
    const allowed =
      tolerance === undefined
        ? undefined
        : readTolerance(tolerance, unit, (message) => new UserError(`the tolerance of ${label}: ${message}`));
    const reported = (metric: Metric | undefined): Metric | undefined =>
      metric?.value === 'unreported' ? undefined : metric;
    const exact = (metric: Metric | undefined): Fraction | undefined =>
      metric && convert(toFraction(fromMetric(metric) ?? 0), metric.unit ?? '', unit ?? '');

    return pairs.flatMap(([was, now]): MetricChange[] => {
      const [from, to] = [reported(before.get(label)?.metric(was)), reported(after.get(label)?.metric(now))];
      if (from?.value === to?.value && from?.unit === to?.unit) return [];
      const changed = (trend: MetricChange['trend'], regression: boolean, share?: number): MetricChange[] => [
        { candidate: now.name, metric: label, from, to, tolerance, share, trend, regression },
      ];
      const [start, end] = [exact(from), exact(to)];
      // A value that is lost cannot be shown to keep its tolerance.
      if (!start || !end) return changed('changed', allowed !== undefined && from !== undefined);
      const step = end.sub(start);
      if (step.equals(0)) return [];
      const trend = !better ? 'changed' : step.gt(0) === (better === 'higher') ? 'better' : 'worse';
      const regression = allowed !== undefined && trend !== 'better' && step.abs().gt(allowed(start));
      return changed(trend, regression, start.equals(0) ? undefined : step.div(start.abs()).valueOf());
    });
  });
}
