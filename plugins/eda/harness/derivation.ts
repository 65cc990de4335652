import { cached } from '../../../cache/cached.js';
import type { Metric, Outcome, Value } from '../store/record.js';
import { requestsOf, type Asking, type CandidateResult, type RequestResult, type Summary } from './summary.js';

/** Where a result of a study, or one of its numbers, came from. */
export interface Derivation {
  stage: string;
  candidate: { id: string; name: string };
  member?: Record<string, Value>;
  outcome: Outcome;
  reason?: string;
  source?: RequestResult['source'];
  metrics: Record<string, Metric>;
  /** Of a tool's result. */
  record?: string;
  /** Of a formula's: its text, and the parameters and metrics that it read. */
  formula?: {
    text: string;
    parameters: Record<string, Value | undefined>;
    operands: Derivation[];
    /** The metrics that it read and that are not among `operands`, since an earlier formula has them. */
    earlier?: string[];
  };
}

/** The derivations of one answer. Formulas share their operands, so each is given once, or there would be no end. */
export class Derivations {
  private readonly groups = new Map<string, Map<string, Asking[]>>();
  private readonly given = new Set<string>();
  private readonly baseline?: CandidateResult;

  constructor(private readonly summary: Summary) {
    this.baseline = summary.candidates.find(({ id }) => id === summary.baseline);
  }

  /** With `metric`, only that one, and for a formula all that it was computed from. */
  of(asking: Asking, metric?: string): Derivation[] {
    const { stage, candidate, member, result } = asking;
    const { outcome, reason, source, record = result.attempt } = result;
    const formulas = outcome === 'gated' ? undefined : this.summary.stages[stage]?.formulas;
    if (formulas && metric === undefined) return Object.keys(formulas).flatMap((name) => this.of(asking, name));
    const metrics =
      metric === undefined ? result.metrics : { [metric]: result.metrics[metric] ?? { value: 'unreported' as const } };
    const whose = { id: candidate.id, name: candidate.name };
    const own = { stage, candidate: whose, member, outcome, reason, source, metrics, record };
    const formula = formulas?.[metric ?? ''];
    if (!formula) return [own];

    const earlier: string[] = [];
    const operands = formula.metrics.flatMap((read) => {
      const [name = '', from = '', ofBaseline] = read.split('.').reverse();
      const owner = ofBaseline ? this.baseline : candidate;
      const { axes = [], formulas: computed } = this.summary.stages[from] ?? {};
      const paired = axes.filter((axis) => member && axis in member && !formula.over.includes(axis));
      const place = valuesOf(member, paired);
      const askings = (owner && this.grouped(owner, from, paired).get(place)) ?? [];
      const isRepeat =
        this.given.size === this.given.add(`${owner?.id} ${from}.${name} ${paired.join()} ${place}`).size;
      if (!isRepeat || (askings.length <= 1 && !computed)) return askings.flatMap((other) => this.of(other, name));
      earlier.push(read);
      return [];
    });
    const values = { ...candidate.parameters, ...member };
    const parameters = Object.fromEntries(
      formula.parameters.filter((name) => name in values).map((name) => [name, values[name]]),
    );
    const { text } = formula;
    return [{ ...own, formula: { text, parameters, operands, earlier: earlier.length > 0 ? earlier : undefined } }];
  }

  /** A candidate's results of a stage, by their values of these axes. */
  private grouped(candidate: CandidateResult, stage: string, axes: readonly string[]): Map<string, Asking[]> {
    return cached(this.groups, `${candidate.id} ${stage} ${axes.join()}`, () => {
      const groups = new Map<string, Asking[]>();
      for (const asking of requestsOf(candidate))
        if (asking.stage === stage) cached(groups, valuesOf(asking.member, axes), () => []).push(asking);
      return groups;
    });
  }
}

function valuesOf(member: Asking['member'], axes: readonly string[]): string {
  return JSON.stringify(axes.map((axis) => member?.[axis]));
}

export function recordsIn({ record, formula }: Derivation): string[] {
  return formula?.operands.flatMap(recordsIn) ?? (record === undefined ? [] : [record]);
}
