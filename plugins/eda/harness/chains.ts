import type { Origin } from '../store/record.js';
import { Past } from './past.js';
import type { Session } from './session.js';

/** The candidates whose costs are held at once: more than a run has under way. */
const KEPT = 4_096;
/** How many of a candidate's records are read for each of its requests. */
const RECORDS_EACH = 4;
/** Any candidate may wait for the baseline, so its chains count as longer than all others. */
const BASELINE_LEAD_MS = 1e12;

interface Costs {
  /** The last wall time, by stage and member. */
  own: Map<string, number>;
  /** By stage, the longest chain of the stages that wait for it. */
  after: Map<string, number>;
}

function slotOf(stage: string, member: Origin['member']): string {
  return member ? `${stage} ${JSON.stringify(member)}` : stage;
}

/** How long a request and all that waits for it should take, by the candidate's own records or else its stage's mean. */
export class Chains {
  private readonly candidates = new Map<string, Costs>();
  private means?: Map<string, number>;

  constructor(private readonly session: Pick<Session, 'store' | 'study'>) {}

  /** 0 where the study has no records. */
  remainingMs({ stage, candidate, member }: Origin): number {
    const means = (this.means ??= this.readMeans());
    if (means.size === 0) return 0;
    const { own, after } = this.candidates.get(candidate.id) ?? this.readCosts(candidate.id, means);
    const lead = candidate.id === this.session.study.points.baseline?.id ? BASELINE_LEAD_MS : 0;
    return lead + (own.get(slotOf(stage, member)) ?? means.get(stage) ?? 0) + (after.get(stage) ?? 0);
  }

  private readMeans(): Map<string, number> {
    const { store, study } = this.session;
    const past = new Past(store, study.name);
    const means = new Map<string, number>();
    for (const { name } of study.stages) {
      const ms = past.wallMsEach(name);
      if (ms !== undefined) means.set(name, ms);
    }
    return means;
  }

  private readCosts(candidate: string, means: ReadonlyMap<string, number>): Costs {
    const { store, study } = this.session;
    const [own, longest, after] = [new Map<string, number>(), new Map<string, number>(), new Map<string, number>()];
    const requests = study.stages.reduce((sum, { members }) => sum + members.length, 0);
    for (const { stage, member, wallMs } of store.records.wallTimes(study.name, candidate, RECORDS_EACH * requests)) {
      if (own.has(slotOf(stage, member))) continue;
      own.set(slotOf(stage, member), wallMs);
      longest.set(stage, Math.max(longest.get(stage) ?? 0, wallMs));
    }
    for (const { name, after: earlier } of study.stages.toReversed()) {
      const chain = (longest.get(name) ?? means.get(name) ?? 0) + (after.get(name) ?? 0);
      for (const stage of earlier) after.set(stage, Math.max(after.get(stage) ?? 0, chain));
    }
    if (this.candidates.size >= KEPT) this.candidates.clear();
    this.candidates.set(candidate, { own, after });
    return { own, after };
  }
}
