import type { AttemptRecord } from '../store/record.js';
import type { Records } from '../store/records.js';
import type { RecordedInput } from './lineage.js';
import type { CandidateResult, StageResult, Summary } from './summary.js';

/** Why something stays out of an export. */
export type Ground = 'may hold a secret';

/** What must not leave with an export. It passes from an attempt's outputs to all that is made from them. */
export class Withheld {
  private readonly grounds = new Map<string, Ground | undefined>();

  constructor(
    private readonly records: Pick<Records, 'get'>,
    /** The user's word that nothing is to be held back. */
    private readonly waived: boolean,
  ) {}

  input({ from }: RecordedInput): Ground | undefined {
    return from === undefined ? undefined : this.outputsOf(from);
  }

  /** Of its log, its reports and the scripts that were written for it. Its own secrets are struck out of these. */
  texts({ upstream }: AttemptRecord): Ground | undefined {
    return upstream.map((id) => this.outputsOf(id)).find(Boolean);
  }

  /** Outputs are kept as the tool wrote them. */
  outputs(record: AttemptRecord): Ground | undefined {
    return this.texts(record) ?? (record.request?.secrets && !this.waived ? 'may hold a secret' : undefined);
  }

  /** A parser quotes the files that it reads. */
  record(record: AttemptRecord): AttemptRecord {
    const ground = this.texts(record);
    if (!ground) return record;
    const { reason, request } = record;
    return {
      ...record,
      reason: reason && `left out: ${ground}`,
      violations: [],
      warnings: [],
      request: request && { ...request, files: {} },
      parser: undefined,
    };
  }

  summary(summary: Summary): Summary {
    const candidates = summary.candidates.map((candidate) => {
      const stages = Object.entries(candidate.stages).map(([name, result]) => [name, this.result(result)]);
      return { ...candidate, stages: Object.fromEntries(stages) as CandidateResult['stages'] };
    });
    return { ...summary, candidates };
  }

  private result(result: StageResult): StageResult {
    const { reason, repeats, members } = result;
    const records = (members ?? [result]).flatMap(({ attempt }) => this.records.get(attempt ?? '') ?? []);
    const ground = records.map((record) => this.texts(record)).find(Boolean);
    if (!ground) return result;
    return {
      ...result,
      reason: reason && `left out: ${ground}`,
      repeats: repeats?.map((repeat) => ({ ...repeat, reason: undefined })),
      members: members?.map((member) => ({ ...member, ...this.result(member) })),
    };
  }

  private outputsOf(id: string): Ground | undefined {
    if (!this.grounds.has(id)) {
      const record = this.records.get(id);
      this.grounds.set(id, record && this.outputs(record));
    }
    return this.grounds.get(id);
  }
}
