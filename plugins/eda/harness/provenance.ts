import type { AttemptRecord, Metric, Outcome, Value } from '../store/record.js';
import { SharedAttempts } from '../store/shared.js';
import type { Store } from '../store/store.js';
import { inputsOf, type RecordedInput } from './lineage.js';
import { Past, type Why } from './past.js';
import { requestsOf, type Asking, type RequestResult, type Summary } from './summary.js';

/** A record, with what other records say about it. */
export interface Provenance {
  record: AttemptRecord;
  /** Absent where the run that made it is elsewhere, has not ended, or died. */
  experiment?: string;
  why: Why;
  inputs: RecordedInput[];
}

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
  formula?: { text: string; parameters: Record<string, Value | undefined>; operands: Derivation[] };
}

/** A record does not say how many members its stage has. This many are looked through for its forerunner. */
const MOST_MEMBERS = 100;

export function provenanceOf(store: Store, record: AttemptRecord): Provenance {
  return {
    record,
    experiment: store.history.ofRun(record.run)?.id,
    why: whyOf(store, record),
    inputs: inputsOf(record, store.records),
  };
}

function whyOf(store: Store, record: AttemptRecord): Why {
  const { kind, parent, key, request, miss } = record;
  const resumed = record.resumedFrom ? `, and it resumed from the checkpoint of ${record.resumedFrom}` : '';
  const because = (reason: string, since = parent): Why => ({ reason: reason + resumed, since, differences: [] });
  const shared = new SharedAttempts(store.database).get(record.id);
  if (shared?.imported)
    return because(
      `it ran elsewhere, and came from ${shared.remote}${shared.signer && `, signed by ${shared.signer}`}`,
    );
  if (kind === 'reparse') return because('its parser changed, so the kept files were read again and no tool ran');
  if (kind === 'replay') return because('it is a replay');
  if (kind === 'repeat') return because('it is a planned repeat');
  if (kind === 'retry')
    return because(`it retries an attempt that ended as ${store.records.get(parent ?? '')?.outcome}`);
  if (!key || !request) return because('it was refused before a request could be made');
  const seq = store.records.seqOf(record.id);
  const why = new Past(store, record.study, seq).why(key, request, record, record.member ? MOST_MEMBERS : 1);
  return { ...why, reason: (miss ?? why.reason) + resumed };
}

/** With `metric`, only that one, and for a formula all that it was computed from. */
export function derivationsOf(summary: Summary, asking: Asking, metric?: string): Derivation[] {
  const { stage, candidate, member, result } = asking;
  const { outcome, reason, source, record = result.attempt } = result;
  const formulas = outcome === 'gated' ? undefined : summary.stages[stage]?.formulas;
  if (formulas && metric === undefined)
    return Object.keys(formulas).flatMap((name) => derivationsOf(summary, asking, name));
  const metrics =
    metric === undefined ? result.metrics : { [metric]: result.metrics[metric] ?? { value: 'unreported' as const } };
  const own = {
    stage,
    candidate: { id: candidate.id, name: candidate.name },
    member,
    outcome,
    reason,
    source,
    metrics,
    record,
  };
  const formula = formulas?.[metric ?? ''];
  if (!formula) return [own];

  const values = { ...candidate.parameters, ...member };
  const pairs = (other: Asking['member'] = {}): boolean =>
    Object.entries(member ?? {}).every(
      ([axis, value]) => formula.over.includes(axis) || (other[axis] ?? value) === value,
    );
  const operands = formula.metrics.flatMap((read) => {
    const [name, from, ofBaseline] = read.split('.').reverse();
    const whose = ofBaseline ? summary.candidates.find(({ id }) => id === summary.baseline) : candidate;
    return (whose ? requestsOf(whose) : [])
      .filter((other) => other.stage === from && pairs(other.member))
      .flatMap((other) => derivationsOf(summary, other, name));
  });
  const parameters = Object.fromEntries(
    formula.parameters.filter((name) => name in values).map((name) => [name, values[name]]),
  );
  return [{ ...own, formula: { text: formula.text, parameters, operands } }];
}

export function recordsIn({ record, formula }: Derivation): string[] {
  return formula?.operands.flatMap(recordsIn) ?? (record === undefined ? [] : [record]);
}
