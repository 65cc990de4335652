import type { Digest } from '../../../cache/hash.js';
import { isReturn, type AttemptRecord, type Origin, type Request } from '../store/record.js';
import type { Store } from '../store/store.js';
import { diffRequests, type Difference } from './difference.js';

/** Why a request needs an attempt. */
export interface Why {
  reason: string;
  /** The attempt that `differences` are from. */
  since?: string;
  differences: Difference[];
}

const RECENT = 16;

/** What a study's records say about a request: all of them, or those before a place in their order. */
export class Past {
  private readonly recent = new Map<string, AttemptRecord[]>();

  constructor(
    private readonly store: Store,
    private readonly study: string,
    private readonly before?: number,
  ) {}

  /** The mean wall time of the stage's recent returns. */
  wallMsEach(stage: string): number | undefined {
    const times = this.returns(stage)
      .map(({ cost }) => cost.wallMs)
      .filter((time) => typeof time === 'number');
    return times.length > 0 ? Math.round(times.reduce((a, b) => a + b) / times.length) : undefined;
  }

  /** Compares with the nearest of the stage's last returns, since a reuse leaves no trace of which one this candidate had. */
  why(key: Digest, request: Request, origin: Origin, members: number): Why {
    const { records, digests } = this.store;
    const [failed] = records.withKey(key, RECENT, this.before);
    if (failed)
      return { reason: `its last attempt ended as ${failed.outcome}`, since: failed.attempt, differences: [] };
    const tried = records
      .recent(this.study, origin.stage, RECENT * members, origin.candidate.id, this.before)
      .filter(({ member }) => JSON.stringify(member) === JSON.stringify(origin.member));
    const returned = tried.filter(({ outcome }) => isReturn(outcome));
    const own = returned.length > 0 ? returned : tried.slice(0, 1);
    const [nearest] = (own.length > 0 ? own : this.returns(origin.stage))
      .flatMap((record) =>
        record.request ? [{ record, differences: diffRequests(record.request, request, digests) }] : [],
      )
      .sort((a, b) => a.differences.length - b.differences.length);
    if (!nearest) return { reason: 'it has never run', differences: [] };
    const reason =
      own.length > 0
        ? `it differs from its last ${returned.length > 0 ? 'return' : `attempt, which ended as ${nearest.record.outcome}`}`
        : `it is new, and differs from that of ${nearest.record.candidate.name}`;
    return { reason, since: nearest.record.attempt, differences: nearest.differences };
  }

  private returns(stage: string): AttemptRecord[] {
    const returns =
      this.recent.get(stage) ??
      this.store.records
        .recent(this.study, stage, RECENT, undefined, this.before)
        .filter(({ outcome }) => isReturn(outcome));
    this.recent.set(stage, returns);
    return returns;
  }
}
