import { cached } from '../../../cache/cached.js';
import { isReturn, type AttemptRecord } from '../store/record.js';
import type { Store } from '../store/store.js';
import { inputsOf, type RecordedInput } from './lineage.js';
import type { Confidential } from './remote/confidential.js';
import { requestsOf, type CandidateResult, type StageResult, type Summary } from './summary.js';

export const CONFIDENTIAL = 'confidential';

/** Why something stays out of an export. */
export type Ground = typeof CONFIDENTIAL | 'may hold a secret';

function gravest(grounds: ReadonlyArray<Ground | undefined>): Ground | undefined {
  return grounds.includes(CONFIDENTIAL) ? CONFIDENTIAL : grounds.find(Boolean);
}

/** What must not leave with an export. It passes from an attempt's inputs to all that is made from them. */
export class Withheld {
  private readonly grounds = new Map<string, Ground | undefined>();
  private readonly ofOutputs = new Map<string, Ground | undefined>();
  private readonly untraced = new Map<string, boolean>();

  constructor(
    private readonly store: Store,
    /** The study's marks as they are now, which may be more than when it ran. Absent if the study is gone. */
    private readonly marks: Confidential | undefined,
    /** The user's word that nothing is to be held back. */
    private readonly waived: boolean,
  ) {}

  input(record: AttemptRecord, input: RecordedInput): Ground | undefined {
    if (this.waived) return undefined;
    const { path, digest, from } = input;
    if (this.isUntraced(record) || this.markedThen(record)?.includes(path) || this.marks?.marksNow(path, digest))
      return CONFIDENTIAL;
    return from === undefined ? undefined : this.outputsOf(from);
  }

  /** Of its log, its reports and the scripts that were written for it. Its own secrets are struck out of these. */
  texts(record: AttemptRecord): Ground | undefined {
    if (this.waived) return undefined;
    if (this.grounds.has(record.id)) return this.grounds.get(record.id);
    // A refusal before translation names no inputs, and its reason may quote any of them.
    const mayQuote = !record.request && this.marks?.hasMarks;
    const isMarked = mayQuote || this.markedThen(record) !== undefined || this.marks?.marksViews(record.views);
    const ground = isMarked
      ? CONFIDENTIAL
      : gravest([
          ...inputsOf(record, this.store.records).map((input) => this.input(record, input)),
          ...record.upstream.map((id) => this.outputsOf(id)),
        ]);
    this.grounds.set(record.id, ground);
    return ground;
  }

  /** Outputs are kept as the tool wrote them. */
  outputs(record: AttemptRecord): Ground | undefined {
    return this.texts(record) ?? (record.request?.secrets && !this.waived ? 'may hold a secret' : undefined);
  }

  /** A parser quotes the files that it reads. */
  record(record: AttemptRecord): AttemptRecord {
    const ground = this.texts(record);
    if (!ground) return record;
    const reason = record.reason && `left out: ${ground}`;
    const request = record.request && { ...record.request, files: {} };
    return { ...record, reason, violations: [], warnings: [], request, parser: undefined };
  }

  /**
   * The stages with a confidential request, and all after them: even which candidates pass a gate tells something of
   * the metric that it reads.
   */
  stages({ stages, candidates, frozen }: Summary, records: readonly AttemptRecord[]): Set<string> {
    const secret = records.filter((record) => this.texts(record) === CONFIDENTIAL);
    const ids = new Set(secret.map(({ id }) => id));
    const readers = candidates.flatMap(requestsOf).filter(({ result }) => ids.has(result.attempt ?? ''));
    const names = new Set(readers.map(({ stage }) => stage));
    for (const [name, { after }] of Object.entries(stages)) {
      const written = Object.entries(frozen.settings).filter(([path]) => path.startsWith(`stages.${name}.`));
      const readsBaselineOf = (stage: string): boolean =>
        written.some(([, text]) => text.includes(`baseline.${stage}.`));
      if ([...names].some((stage) => after.includes(stage) || readsBaselineOf(stage))) names.add(name);
    }
    return names;
  }

  /** Without these stages. `records` are those that stay. */
  summary(summary: Summary, stages: ReadonlySet<string>, records: readonly AttemptRecord[]): Summary {
    const quoted = new Set(records.flatMap((record) => (this.texts(record) ? record.id : [])));
    const isKept = (goal: string): boolean => ![...stages].some((stage) => new RegExp(`\\b${stage}\\.`).test(goal));
    const candidates = summary.candidates.map((candidate): CandidateResult => {
      const kept = Object.entries(candidate.stages).filter(([name]) => !stages.has(name));
      return {
        ...candidate,
        stages: Object.fromEntries(kept.map(([name, result]) => [name, withoutQuotes(result, quoted)])),
        objectives: candidate.objectives && pick(candidate.objectives, isKept),
      };
    });
    if (stages.size === 0) return { ...summary, candidates };

    const results = candidates.flatMap(requestsOf).map(({ result }) => result);
    const keysFrom = (...sources: string[]): number =>
      new Set(results.flatMap(({ source = '', key = [] }) => (sources.includes(source) ? key : []))).size;
    const gated = results.filter(({ outcome }) => outcome === 'gated').length;
    const failed = results.filter(({ outcome }) => outcome !== 'gated' && !isReturn(outcome)).length;
    const read = new Set(records.flatMap(({ request }) => Object.values(request?.inputs ?? {})));
    const { frozen, objectives, tolerances = {} } = summary;
    return {
      ...summary,
      reason: summary.reason && 'the reason is left out',
      counts: { executed: keysFrom('executed'), reused: keysFrom('local', 'remote'), gated, failed },
      stages: pick(summary.stages, (name) => !stages.has(name)),
      objectives: { minimize: objectives.minimize.filter(isKept), maximize: objectives.maximize.filter(isKept) },
      budget: [],
      search: undefined,
      savedMs: 0,
      warnings: [`This export leaves out the confidential stages: ${[...stages].join(', ')}.`],
      tolerances: pick(tolerances, isKept),
      frozen: {
        ...frozen,
        inputs: pick(frozen.inputs, (name) => name.startsWith('image:') || read.has(frozen.inputs[name] ?? '')),
      },
      candidates,
    };
  }

  /** A replay reads no study, so its marks are those of the attempt that it replays. */
  private markedThen(record: AttemptRecord): readonly string[] | undefined {
    const original = record.kind === 'replay' ? this.store.records.get(record.parent ?? '') : undefined;
    return original ? this.markedThen(original) : record.confidential;
  }

  /** Without the record of an upstream attempt, nothing tells which inputs it made, or from what. */
  private isUntraced({ id, upstream }: AttemptRecord): boolean {
    const lacksRecord = (attempt: string): boolean => this.store.records.seqOf(attempt) === undefined;
    return cached(this.untraced, id, () => this.marks?.hasMarks === true && upstream.some(lacksRecord));
  }

  private outputsOf(id: string): Ground | undefined {
    return cached(this.ofOutputs, id, () => {
      const record = this.store.records.get(id);
      return record && this.outputs(record);
    });
  }
}

function pick<Value>(all: Record<string, Value>, keeps: (name: string) => boolean): Record<string, Value> {
  return Object.fromEntries(Object.entries(all).filter(([name]) => keeps(name)));
}

function withoutQuotes(result: StageResult, attempts: ReadonlySet<string>): StageResult {
  const { reason, repeats, members } = result;
  if (!(members ?? [result]).some(({ attempt = '' }) => attempts.has(attempt))) return result;
  return {
    ...result,
    reason: reason && 'left out: may hold a secret',
    repeats: repeats?.map((repeat) => ({ ...repeat, reason: undefined })),
    members: members?.map((member) => ({ ...member, ...withoutQuotes(member, attempts) })),
  };
}
