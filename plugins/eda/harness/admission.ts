import { WHOLE_STUDY } from '../store/ledger.js';
import { ratesOf, type Budget, type Lease } from './budget.js';
import { Chains } from './chains.js';
import type { Draft } from './draft.js';
import type { Session } from './session.js';
import type { Prepared } from './prepared.js';

/** A request's place in candidate order, and the attempts that it may still ask for. */
export interface Turn {
  rank: number;
  stage: string;
  attempts: number;
}

export interface Ticket {
  turn: Turn;
  prepared: Prepared;
  asked: Draft['asked'];
  /** What the key index held when the request missed. */
  seen: number | undefined;
}

interface Admitted {
  kind: 'admitted';
  draft: Draft;
  lease?: Lease;
}

export type Decision =
  | (Admitted & { releaseSlots(): void })
  /** Another process has put a return in the index meanwhile. */
  | { kind: 'look-again' }
  | { kind: 'over-budget'; reason: string }
  | { kind: 'expired'; limit: 'queue-wait' | 'deadline' }
  | { kind: 'interrupted' };

interface Waiting extends Ticket {
  /** How long it and all that waits for it should take. */
  chainMs: number;
  resolve(decision: Decision): void;
  reject(error: unknown): void;
}

/** How often to look at what other processes hold, and at the limits on waiting. */
const POLL_MS = 50;

/** Decides which request starts next. One that waits for a seat, a budget or another process holds no job slot. */
export class Admission {
  /** Those that may still ask for attempts, where attempts are budgeted. */
  private readonly turns = new Set<Turn>();
  private readonly waiting: Waiting[] = [];
  /** By back end. */
  private readonly freeSlots: Record<string, number>;
  private readonly chains: Chains;
  /** Negative where the first is to start first. */
  private readonly order: (a: Waiting, b: Waiting) => number;
  private isSorted = true;
  private scheduled = false;
  private timer?: NodeJS.Timeout;
  private waitsForOthers = false;
  /** Some request has had a limit on its wait, or a signal of its own. */
  private mayExpire = false;

  constructor(
    private readonly session: Session,
    private readonly budget: Budget | undefined,
    private readonly signal: AbortSignal,
    /** Closes the attempts of runs that died, which may hold what a request waits for. */
    private readonly recover: () => void,
  ) {
    const { backend, jobs, slurm } = session.site;
    this.freeSlots = backend === 'slurm' ? { local: jobs, slurm: slurm.jobs } : { local: jobs };
    this.chains = new Chains(session);
    // What a budget pays for goes in candidate order.
    this.order = budget
      ? (a, b) => a.turn.rank - b.turn.rank || b.chainMs - a.chainMs
      : (a, b) => b.chainMs - a.chainMs || a.turn.rank - b.turn.rank;
    signal.addEventListener('abort', () => this.wake(), { once: true });
  }

  turn(rank: number, stage: string, attempts: number): Turn {
    const turn = { rank, stage, attempts };
    if (this.budget) this.turns.add(turn);
    return turn;
  }

  /** The request will ask for no more attempts, retries aside. */
  pass(turn: Turn): void {
    if (this.turns.delete(turn)) this.wake();
  }

  /** An earlier candidate waits for the same request, so it must not stand behind that candidate. */
  share(turn: Turn, owner: Turn): void {
    turn.attempts--;
    if (turn.rank < owner.rank) {
      owner.rank = turn.rank;
      this.isSorted = false;
    }
    this.wake();
  }

  admit(ticket: Ticket): Promise<Decision> {
    return new Promise((resolve, reject) => {
      const { turn, prepared, asked, seen } = ticket;
      const waiting = { turn, prepared, asked, seen, chainMs: this.chains.remainingMs(asked), resolve, reject };
      const { signal, limits } = prepared;
      this.mayExpire ||= (signal ?? limits.deadline ?? limits.queueMs) !== undefined;
      let [low, high] = [0, this.waiting.length];
      while (low < high) {
        const middle = (low + high) >> 1;
        if (this.order(this.waiting[middle]!, waiting) <= 0) low = middle + 1;
        else high = middle;
      }
      this.waiting.splice(low, 0, waiting);
      this.wake();
    });
  }

  /** By stage, how many requests wait for a licence seat. */
  waitingForSeats(): Map<string, number> {
    const [counts, short] = [new Map<string, number>(), new Set<string>()];
    const lacks = new Map<unknown, boolean>();
    for (const { prepared } of this.waiting) {
      const { options, stage } = prepared;
      if (!options.licenses) continue;
      if (!lacks.has(options)) lacks.set(options, this.lacksSeat(prepared, short));
      if (lacks.get(options)) counts.set(stage.name, (counts.get(stage.name) ?? 0) + 1);
    }
    return counts;
  }

  /** Takes slots of a back end, also beyond those that are free. Returns the function that gives them back. */
  occupy(backend: string, slots: number): () => void {
    const add = (count: number): void => {
      if (this.freeSlots[backend] !== undefined) this.freeSlots[backend] += count;
    };
    add(-slots);
    return () => {
      add(slots);
      this.wake();
    };
  }

  /** Something that a request may wait for has changed. */
  wake(): void {
    if (this.scheduled || this.waiting.length === 0) return;
    this.scheduled = true;
    setImmediate(() => {
      this.scheduled = false;
      this.pump(false);
    });
  }

  private pump(checkLimits: boolean): void {
    const blocked = new Set<string>();
    const decided: number[] = [];
    const spokenFor = new Set<string>();
    const backends = Object.keys(this.freeSlots).length;
    if (!this.isSorted) this.waiting.sort(this.order);
    this.isSorted = true;
    for (const [place, ticket] of this.waiting.entries()) {
      const { backend } = ticket.asked;
      const free = this.freeSlots[backend] ?? 0;
      const hasSlots = !spokenFor.has(backend) && this.slotsFor(ticket) <= free;
      // Later, smaller requests must not starve one that needs several slots, unless it waits for a seat anyway.
      if (!hasSlots && !spokenFor.has(backend) && (free <= 0 || !this.lacksSeat(ticket.prepared, blocked)))
        spokenFor.add(backend);
      if (spokenFor.size === backends && !checkLimits && !this.signal.aborted) break;
      try {
        const decision = this.ended(ticket) ?? (hasSlots ? this.decide(ticket, blocked) : undefined);
        if (!decision) continue;
        ticket.resolve(decision);
      } catch (error) {
        ticket.reject(error);
      }
      decided.push(place);
    }
    for (const place of decided.reverse()) this.waiting.splice(place, 1);
    this.waitsForOthers = blocked.size > 0;
    if (this.waiting.length === 0) {
      clearInterval(this.timer);
      this.timer = undefined;
    } else {
      this.timer ??= setInterval(() => {
        if (this.waitsForOthers) this.recover();
        this.pump(this.mayExpire);
      }, POLL_MS);
    }
  }

  private slotsFor({ prepared, asked }: Pick<Ticket, 'prepared' | 'asked'>): number {
    return asked.backend === 'local' ? Math.min(prepared.options.threads ?? 1, this.session.site.jobs) : 1;
  }

  private ended({ prepared: { limits, signal }, asked }: Ticket): Decision | undefined {
    if (this.signal.aborted || signal?.aborted) return { kind: 'interrupted' };
    if (limits.deadline !== undefined && Date.now() >= limits.deadline) return { kind: 'expired', limit: 'deadline' };
    const late = limits.queueMs !== undefined && Date.now() - Date.parse(asked.queued) > limits.queueMs;
    return late ? { kind: 'expired', limit: 'queue-wait' } : undefined;
  }

  /** `blocked` has what earlier tickets of this pass wait for, so that later ones neither overtake them nor ask again. */
  private decide({ turn, prepared, asked, seen }: Ticket, blocked: Set<string>): Decision | undefined {
    const { store } = this.session;
    const seats = prepared.options.licenses ?? {};
    if (blocked.has(`budget:${asked.stage}`) || Object.keys(seats).some((feature) => blocked.has(`seat:${feature}`)))
      return undefined;
    const wait = (what: string): undefined => void blocked.add(what);
    store.memo.flush();
    const decision = store.database.transaction((): Exclude<Decision, Admitted> | Admitted | undefined => {
      const repeat = asked.repeat ?? 0;
      const claim = prepared.isolation.reusable ? `${asked.key}/${repeat}` : undefined;
      if (claim && store.records.standingSeq(asked.key, repeat) !== seen) return { kind: 'look-again' };
      if (claim && store.open.isClaimed(claim)) return wait('claim');

      const seatCount = Object.values(seats).reduce((sum, count) => sum + count, 0);
      const rates = ratesOf(prepared.options.threads ?? 1, seatCount);
      const account = this.budget?.account(asked.stage);
      const affordable = account && this.budget?.affords(account, rates, (stage) => this.ahead(turn.rank, stage));
      if (typeof affordable === 'object') return { kind: 'over-budget', reason: affordable.spent };
      if (affordable === 'wait') return wait(`budget:${asked.stage}`);
      if (this.lacksSeat(prepared, blocked)) return undefined;

      const draft: Draft = {
        asked,
        started: new Date().toISOString(),
        account,
        seats: seatCount,
        live: this.liveParts(prepared),
      };
      store.open.add({ id: asked.id, owner: store.owner, body: JSON.stringify(draft) }, claim, seats);
      const lease = account && this.budget?.charge(account, asked.id, rates, asked.backend !== 'local');
      return { kind: 'admitted', draft, lease };
    });
    if (decision?.kind !== 'admitted') return decision;
    if (asked.kind !== 'retry') turn.attempts--;
    return { ...decision, releaseSlots: this.occupy(asked.backend, this.slotsFor({ prepared, asked })) };
  }

  /** Adds the feature that is short to `blocked`. */
  private lacksSeat({ options }: Prepared, blocked: Set<string>): boolean {
    const { store, site } = this.session;
    const short = Object.entries(options.licenses ?? {}).find(
      ([feature, wanted]) => store.open.seatsHeld(feature) + wanted > (site.seats[feature] ?? Infinity),
    );
    if (short) blocked.add(`seat:${short[0]}`);
    return short !== undefined;
  }

  private ahead(rank: number, stage: string): number {
    let attempts = 0;
    for (const turn of this.turns) {
      if (turn.rank < rank && (stage === WHOLE_STUDY || turn.stage === stage)) attempts += Math.max(0, turn.attempts);
    }
    return attempts;
  }

  private liveParts({ imageName, imageNeeds, isolation, inputs, snapshot }: Prepared): Draft['live'] {
    const hosts = [...inputs.values()].flatMap((input) => (input.live ? [input.host] : []));
    const folders = Object.fromEntries(hosts.map((host) => [snapshot.source(host), snapshot.tree(host).stamp]));
    return { image: imageName, needs: imageNeeds, sandboxed: isolation.sandboxed, folders };
  }
}
