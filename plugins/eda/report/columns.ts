import type { CandidateResult, RequestResult, Summary } from '../harness/summary.js';
import { isReturn, type Metric } from '../store/record.js';
import { formatValues } from './text.js';

/** A stage, or one member of its `each`. Numbers of different slots never share a column. */
export interface Slot {
  /** `synth` or `sta[corner=slow]`. */
  label: string;
  stage: string;
  isMember: boolean;
  metrics: MetricColumn[];
  result(candidate: CandidateResult): RequestResult | undefined;
}

export interface MetricColumn {
  /** `synth.area`, `sta[corner=slow].fmax`, or an objective such as `min(sta.fmax)`. */
  label: string;
  unit?: string;
  better?: 'lower' | 'higher';
  /** Absent for an objective that is computed from several. */
  origin?: { slot: Slot; name: string };
  metric(candidate: CandidateResult): Metric | undefined;
}

type Tabled = Pick<Summary, 'stages' | 'candidates'>;

function slotOf(summary: Tabled, stage: string, member: string | undefined, result: Slot['result']): Slot {
  const { metrics: specs, axes } = summary.stages[stage]!;
  const label = member === undefined ? stage : `${stage}[${member}]`;
  const slot: Slot = { label, stage, isMember: member !== undefined, metrics: [], result };
  const declared = axes.length > 0 && !slot.isMember ? [] : Object.keys(specs);
  const units = new Map(declared.map((name) => [name, specs[name]!.unit]));
  for (const candidate of summary.candidates) {
    const metrics = result(candidate)?.metrics;
    for (const name in metrics) if (units.get(name) === undefined) units.set(name, metrics[name]!.unit);
  }
  slot.metrics = [...units].map(([name, unit]) => ({
    label: `${label}.${name}`,
    unit,
    better: name === 'violations' ? 'lower' : specs[name]?.better,
    origin: { slot, name },
    metric: (candidate) => result(candidate)?.metrics[name],
  }));
  return slot;
}

/** Each stage in order, followed by its members. */
export function slotsOf(summary: Tabled): Slot[] {
  return Object.keys(summary.stages).flatMap((stage) => {
    const members = new Map<string, Map<CandidateResult, RequestResult>>();
    for (const candidate of summary.candidates) {
      for (const member of candidate.stages[stage]?.members ?? []) {
        const label = formatValues(member.each);
        members.set(label, (members.get(label) ?? new Map()).set(candidate, member));
      }
    }
    return [
      slotOf(summary, stage, undefined, (candidate) => candidate.stages[stage]),
      ...[...members].map(([label, results]) => slotOf(summary, stage, label, (candidate) => results.get(candidate))),
    ];
  });
}

/** For people: `unreported` only where a return lacks the value, and nothing where there is no return. */
export function shownValue({ metric, origin }: MetricColumn, candidate: CandidateResult): Metric['value'] | undefined {
  const value = metric(candidate)?.value;
  if (value !== 'unreported') return value;
  const results = origin ? [origin.slot.result(candidate)!] : Object.values(candidate.stages);
  return results.every(({ outcome }) => isReturn(outcome)) ? value : undefined;
}

/** The objectives, and every other metric. An objective that is a stage's metric appears only among the former. */
export function columnsOf(summary: Summary, slots: Slot[]): { objectives: MetricColumn[]; others: MetricColumn[] } {
  const { minimize, maximize } = summary.objectives;
  const labels = [...minimize, ...maximize];
  const metrics = slots.flatMap((slot) => slot.metrics);
  const objectives = labels.map((label): MetricColumn => {
    const better = minimize.includes(label) ? 'lower' : 'higher';
    const own = metrics.find((column) => column.label === label);
    if (own) return { ...own, better };
    const metric = (candidate: CandidateResult): Metric | undefined => candidate.objectives?.[label];
    const sample = summary.candidates.find((candidate) => metric(candidate)?.unit);
    return { label, unit: sample && metric(sample)?.unit, better, metric };
  });
  return { objectives, others: metrics.filter((column) => !labels.includes(column.label)) };
}

export function varyingParameters({ parameters, candidates }: Summary): string[] {
  return Object.keys(parameters).filter((name) =>
    candidates.some((candidate) => candidate.parameters[name] !== candidates[0]!.parameters[name]),
  );
}
