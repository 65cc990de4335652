import type { Digest } from '../../../cache/hash.js';
import { isReturn, type Origin } from '../store/record.js';
import type { Turn } from './admission.js';
import { answerOf, type Answer, type Resolver } from './answer.js';
import { Budget } from './budget.js';
import { OPEN, type Evaluation } from './evaluation.js';
import { openSharing } from './open-sharing.js';
import { Past, type Why } from './past.js';
import type { Share, Sharing } from './remote/sharing.js';
import { lookUp, missOf } from './reuse.js';
import type { Selection } from './selection.js';
import type { Session } from './session.js';
import type { BudgetLine } from './summary.js';
import type { Prepared } from './prepared.js';
import { walkCandidates } from './walk.js';

export interface Plan {
  format: 1;
  study: string;
  candidates: number;
  stages: Record<string, StagePlan>;
  /** The distinct requests that would run now. */
  requests: PlannedRequest[];
  /** Requests that would be refused or fail without a tool, by cause. */
  problems: Array<{ stage: string; outcome: string; reason: string; count: number }>;
  budget: BudgetLine[];
  warnings: string[];
}

export interface StagePlan {
  run: number;
  reuse: number;
  /** How many of `reuse` would come from the remote cache, if any would. */
  remote?: number;
  /** Requests of candidates that can be known only once an earlier stage has run. */
  later: number;
  gated: number;
  /** The mean wall time of its recent returns. */
  wallMsEach: number | 'unreported';
}

export interface PlannedRequest extends Pick<Origin, 'stage' | 'member'>, Why {
  /** The first that makes it. */
  candidate: string;
  key: Digest;
  repeat?: number;
}

/** What a run would do, from the store as it is. Starts no tool and writes no record. */
export async function planStudy(session: Session, selection: Selection): Promise<Plan> {
  const { study, store } = session;
  const sharing = await openSharing(session);
  const planner = new Planner(session, selection, sharing);
  const problems = new Map<string, Plan['problems'][number]>();
  const count = ({ results }: Evaluation): void => {
    for (const [stage, { members, ...own }] of Object.entries(results)) {
      const plan = planner.stages[stage];
      for (const { outcome, reason = '' } of members ?? [own]) {
        if (plan && reason === OPEN.reason) plan.later++;
        else if (plan && outcome === 'gated') plan.gated++;
        else if (reason !== OPEN.reason && !isReturn(outcome) && outcome !== 'gated' && outcome !== 'blocked') {
          const problem = problems.get(stage + reason) ?? { stage, outcome, reason, count: 0 };
          problems.set(stage + reason, { ...problem, count: problem.count + 1 });
        }
      }
    }
  };
  const errors: unknown[] = [];
  await walkCandidates({ session, resolver: planner, stages: selection.stages }, selection.candidates, count, (error) =>
    errors.push(error),
  );
  await sharing?.close();
  if (errors.length > 0) throw errors[0];
  return {
    format: 1,
    study: study.name,
    candidates: selection.candidates.length,
    stages: planner.stages,
    requests: planner.requests,
    problems: [...problems.values()],
    budget: study.budget ? new Budget(store, study.budget, study, true).lines() : [],
    warnings: [...session.warnings],
  };
}

export class Planner implements Resolver {
  readonly stages: Record<string, StagePlan> = {};
  readonly requests: PlannedRequest[] = [];
  private readonly answers = new Map<string, Promise<Answer | undefined>>();
  private readonly counted = new Set<string>();
  private readonly past: Past;

  constructor(
    private readonly session: Session,
    private readonly selection: Pick<Selection, 'stages' | 'rerun'>,
    private readonly sharing?: Sharing,
  ) {
    this.past = new Past(session.store, session.study.name);
    for (const { name, run } of selection.stages.values()) {
      if (!run) continue;
      const wallMsEach = this.past.wallMsEach(name) ?? 'unreported';
      this.stages[name] = { run: 0, reuse: 0, later: 0, gated: 0, wallMsEach };
    }
  }

  turn(rank: number, stage: string, attempts: number): Turn {
    return { rank, stage, attempts };
  }

  pass(): void {}

  refuse(): undefined {}

  async resolve(prepared: Prepared, _turn: Turn, repeat: number, first?: Answer): Promise<Answer | undefined> {
    const share = this.sharing?.of(prepared, repeat, first);
    const slot = `${prepared.key}/${repeat}`;
    const reading = `${slot}/${prepared.parserKey}`;
    if (!this.answers.has(reading)) this.answers.set(reading, this.answer(prepared, repeat, slot, share));
    const answer = await this.answers.get(reading);
    // It comes back as open, like those that wait for an earlier stage, but is not one of them.
    if (!answer && repeat === 0) (this.stages[prepared.stage.name] as StagePlan).later--;
    return answer;
  }

  private async answer(prepared: Prepared, repeat: number, slot: string, share?: Share): Promise<Answer | undefined> {
    const { key, stage, origin, isolation } = prepared;
    const plan = this.stages[stage.name] as StagePlan;
    const forced = this.selection.rerun.has(stage.name);
    const standing = this.session.store.records.standing(key, repeat);
    const local =
      forced || !isolation.reusable
        ? { miss: missOf(prepared, forced) }
        : (share?.distrust(standing) ?? lookUp(this.session, prepared, standing));
    const remote =
      share && !forced && !('record' in local) ? lookUp(this.session, prepared, await share.preview()) : {};
    const found = 'record' in remote ? remote : local;
    const isNew = this.counted.size < this.counted.add(slot).size;
    if ('record' in found) {
      if (isNew) plan.reuse++;
      if (isNew && found === remote) plan.remote = (plan.remote ?? 0) + 1;
      return answerOf(found.record, found === remote ? 'remote' : 'local');
    }
    if (!isNew) return undefined;
    plan.run++;
    const why =
      found.miss || repeat > 0
        ? { reason: found.miss ?? 'a planned repeat', differences: [] }
        : this.past.why(key, prepared.request, origin, stage.members.length);
    this.requests.push({
      stage: stage.name,
      candidate: origin.candidate.name,
      member: origin.member,
      key,
      repeat: repeat || undefined,
      ...why,
    });
    return undefined;
  }
}
