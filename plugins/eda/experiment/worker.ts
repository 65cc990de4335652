import { setMaxListeners } from 'node:events';
import type { Resolver } from '../harness/answer.js';
import { removeFolder } from '../harness/collect.js';
import { Dispatcher } from '../harness/dispatcher.js';
import { Evaluation } from '../harness/evaluation.js';
import { recoverAttempts, removeLeftovers } from '../harness/recover.js';
import { objectiveValue } from '../harness/run.js';
import type { Session } from '../harness/session.js';
import { isReturn } from '../store/record.js';
import type { Base, Bases } from './base.js';
import { PENDING, START, type Dossier, type StoredCandidate } from './dossier.js';
import { lostRecord, requestsOf } from './results.js';
import { Saga } from './saga.js';
import { Sight } from './sight.js';

/** Candidates under way at once. */
const WINDOW = 256;
/** How often to look for what other processes have submitted or cancelled. */
export const POLL_MS = 100;

/** A request is stopped only when every candidate that makes it is. */
class Interests {
  private readonly requests = new Map<string, { control: AbortController; candidates: number }>();

  constructor(private readonly dispatcher: Dispatcher) {}

  resolver(signal: AbortSignal): Resolver {
    const { dispatcher, requests } = this;
    return {
      turn: (rank, stage, attempts) => dispatcher.turn(rank, stage, attempts),
      pass: (turn) => dispatcher.pass(turn),
      refuse: (refused, outcome, reason) => dispatcher.refuse(refused, outcome, reason),
      async resolve(prepared, turn, repeat, first) {
        if (signal.aborted) return undefined;
        const slot = `${prepared.key}/${repeat}`;
        const interest = requests.get(slot) ?? { control: new AbortController(), candidates: 0 };
        requests.set(slot, interest);
        interest.candidates++;
        const leave = (): void => {
          if (--interest.candidates > 0) return;
          requests.delete(slot);
          if (signal.aborted) interest.control.abort();
        };
        signal.addEventListener('abort', leave);
        try {
          return await dispatcher.resolve({ ...prepared, signal: interest.control.signal }, turn, repeat, first);
        } finally {
          signal.removeEventListener('abort', leave);
          if (!signal.aborted) leave();
        }
      },
    };
  }
}

/** Evaluates an experiment's candidates until none is left. One process at a time does, so that `jobs` holds. */
export async function work(dossier: Dossier, bases: Bases, signal: AbortSignal): Promise<void> {
  const { rows, store } = dossier;
  const isOurs = dossier.transaction(() => {
    if (dossier.hasWorker()) return false;
    rows.setWorker(store.owner);
    return true;
  });
  if (!isOurs) return;
  try {
    const session = (await bases(START)).session(false);
    await new Worker(dossier, bases, session).run(signal).finally(() => session.close());
  } finally {
    // The caller looks for work once more, since a submitter may just have seen this worker alive.
    rows.setWorker(null);
  }
}

class Worker {
  private readonly control = new AbortController();
  private readonly errors: unknown[] = [];
  private readonly active = new Map<string, { control: AbortController; end: Promise<void> }>();
  private readonly sights = new Map<Base, Sight>();
  private readonly dispatcher: Dispatcher;
  private readonly interests: Interests;
  private readonly saga: Saga;
  private rank = 0;
  private wake?: () => void;

  constructor(
    private readonly dossier: Dossier,
    private readonly bases: Bases,
    private readonly session: Session,
  ) {
    const { signal } = this.control;
    setMaxListeners(0, signal);
    this.dispatcher = new Dispatcher(session, dossier.budget, new Set(), { signal, fail: (error) => this.fail(error) });
    this.interests = new Interests(this.dispatcher);
    this.saga = new Saga(dossier, {
      reserve: (id) => void dossier.rows.move(id, ['executing'], { state: 'validated' }),
      snapshot: (id) => removeFolder(this.overlay(id)),
      // Closes the attempts that were left open, which refunds what they had reserved.
      execute: () => recoverAttempts(session),
      verify: () => {},
    });
  }

  async run(interruption: AbortSignal): Promise<void> {
    const { rows, store } = this.dossier;
    const { signal } = this.control;
    const interrupt = (): void => this.control.abort();
    interruption.addEventListener('abort', interrupt);
    if (interruption.aborted) interrupt();
    try {
      await recoverAttempts(this.session);
      // Only a worker takes these steps, and there is no other.
      await this.saga.recover(() => false);
      removeLeftovers(store);
      while (!signal.aborted) {
        for (const [id, { control }] of this.active) if (rows.state(id) !== 'executing') control.abort();
        const room = WINDOW - this.active.size;
        // Filling in batches keeps this look from costing more than the candidates.
        const next = room < WINDOW / 4 ? [] : rows.inStates(['validated'], { limit: room });
        for (const candidate of next) await this.start(candidate);
        if (this.active.size === 0 && next.length === 0) break;
        await this.pause();
      }
    } catch (error) {
      this.fail(error);
    }
    await Promise.all([...this.active.values()].map(({ end }) => end));
    await this.dispatcher.close();
    interruption.removeEventListener('abort', interrupt);
    if (this.errors.length > 0) throw this.errors[0];
  }

  private pause(): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, this.active.size > 0 ? POLL_MS : 0);
      this.wake = () => {
        clearTimeout(timer);
        setImmediate(resolve);
      };
    });
  }

  private fail(error: unknown): void {
    this.errors.push(error);
    this.control.abort();
  }

  private overlay(id: string): string {
    return this.dossier.folder('candidates', id);
  }

  private async start({ id, base: name, baseline, stages }: StoredCandidate): Promise<void> {
    const { dossier, saga } = this;
    if (this.active.has(id)) return;
    const base = await this.bases(name);
    const readsBaseline =
      base.goals.some(({ baselineStages }) => baselineStages.size > 0) ||
      [...base.stages(stages).values()].some(({ afterBaseline }) => afterBaseline.length > 0);
    const reference = readsBaseline && baseline && baseline !== id ? dossier.candidate(baseline) : undefined;
    if (reference && PENDING.includes(reference.state)) return;
    const reserved = dossier.transaction(() => {
      const moved = dossier.rows.move(id, ['validated'], { state: 'executing' });
      if (moved) saga.intend(id, 'reserve');
      return moved;
    });
    if (!reserved) return;
    const control = new AbortController();
    setMaxListeners(0, control.signal);
    const end = this.evaluate(base, reserved, reference, control.signal)
      .catch((error: unknown) => this.abandon(id, error))
      .catch((error: unknown) => this.fail(error))
      .finally(() => {
        this.active.delete(id);
        if (this.active.size === 0) this.wake?.();
      });
    this.active.set(id, { control, end });
  }

  /** A fault of one candidate must not stop every later worker at the same place. */
  private async abandon(id: string, error: unknown): Promise<void> {
    if (!this.control.signal.aborted)
      this.dossier.rows.move(id, ['executing'], { state: 'rejected', reason: (error as Error).message });
    await this.saga.compensate(id);
  }

  private async evaluate(
    base: Base,
    candidate: StoredCandidate,
    reference: StoredCandidate | undefined,
    signal: AbortSignal,
  ): Promise<void> {
    const { dossier, saga } = this;
    const { id, name, files } = candidate;
    const sight = this.sights.get(base) ?? new Sight(base, this.session);
    this.sights.set(base, sight);

    saga.intend(id, 'snapshot');
    base.writeOverlay(this.overlay(id), dossier.changes(id));
    const session = files.length > 0 ? sight.patched(this.overlay(id), files) : sight.unpatched;

    saga.intend(id, 'execute');
    const course = { session, resolver: this.interests.resolver(signal), stages: base.stages(candidate.stages) };
    const baseline = reference && new Evaluation(course, base.points.restore(reference.point), 0);
    if (baseline) Object.assign(baseline.results, reference.results);
    const evaluation = new Evaluation(
      course,
      { ...base.points.restore(candidate.point), id, name },
      this.rank++,
      baseline,
    );
    await evaluation.start();
    if (signal.aborted || this.control.signal.aborted) return saga.compensate(id);

    saga.intend(id, 'verify');
    const results = Object.fromEntries(candidate.stages.map((stage) => [stage, evaluation.results[stage]!]));
    const objectives = Object.fromEntries(
      base.goals.map((goal) => [goal.text, objectiveValue(goal, evaluation.scope)]),
    );
    const verdict = this.verdict({ ...candidate, results });
    if (files.length > 0) removeFolder(this.overlay(id));
    saga.finish(id, () => {
      const wasPromoted = dossier.candidate(id).stages.length > candidate.stages.length;
      const next = wasPromoted && verdict.state === 'evaluated' ? ({ state: 'validated' } as const) : verdict;
      dossier.rows.move(id, ['executing'], { results, objectives, ...next });
    });
  }

  private verdict(candidate: StoredCandidate): Pick<StoredCandidate, 'state' | 'reason'> {
    const lost = lostRecord(this.dossier, candidate);
    if (lost) return { state: 'rejected', reason: lost };
    const [stage, failed] =
      requestsOf(candidate).find(([, { outcome }]) => !isReturn(outcome) && outcome !== 'gated') ?? [];
    if (!failed) return { state: 'evaluated' };
    const ranOut = failed.outcome === 'timed-out' || failed.outcome === 'over-budget';
    return {
      state: ranOut ? 'timed_out' : 'rejected',
      reason: `${stage} ended as ${failed.outcome}: ${failed.reason}`,
    };
  }
}
