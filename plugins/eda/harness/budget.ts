import type { Usage } from '../backends/backend.js';
import { RESOURCES, WHOLE_STUDY, type Account, type Resource } from '../store/ledger.js';
import type { Store } from '../store/store.js';
import type { Budget as BudgetSpec } from '../study/schema.js';
import type { Study } from '../study/study.js';
import type { BudgetLine } from './summary.js';

/** How far ahead of its use a running attempt reserves time. A crash costs at most this much beyond the use. */
const LEASE_MS = 2_000;

/** Starts the name of an experiment's own ledger, whose quotas are frozen. */
export const EXPERIMENT_LEDGER = 'experiment:';

/** How much of each resource a millisecond of an attempt's wall time takes, at most. */
export type Rates = Partial<Record<Resource, number>>;

export function ratesOf(threads: number, seats: number): Rates {
  return { wall: 1, cpu: threads, seats };
}

export type Affordable = 'yes' | 'wait' | { spent: string };

/** A study's quotas on a ledger: a named one, that of an interrupted run of the same study, or a new one. */
export class Budget {
  private readonly ledger: string;
  private readonly subject: string;

  constructor(
    private readonly store: Store,
    private readonly spec: BudgetSpec,
    study: Pick<Study, 'name' | 'definition'>,
    /** Leaves an interrupted run's ledger for a real run to take. */
    dry = false,
  ) {
    const { ledger, owners, owner, database } = store;
    this.subject = `${study.name}:${study.definition}`;
    this.ledger =
      spec.ledger === undefined
        ? database.transaction(() => {
            const resumed = ledger.unfinished(this.subject).find((open) => !owners.isAlive(open.owner))?.ledger;
            if (resumed && !dry) ledger.open(resumed, this.subject, owner);
            return resumed ?? `run:${owner}`;
          })
        : `named:${spec.ledger}`;
  }

  account(stage: string): Account {
    const { ledger: _, stages, ...study } = this.spec;
    return { ledger: this.ledger, stage, study, own: stages?.[stage] ?? {} };
  }

  /** `ahead` counts the attempts that earlier candidates may still need, in one stage or in the whole study. */
  affords(account: Account, rates: Rates, ahead: (stage: string) => number): Affordable {
    let answer: Affordable = 'yes';
    for (const resource of RESOURCES) {
      if (rates[resource] === 0) continue;
      for (const { stage, free, held } of this.store.ledger.quotas(account, resource)) {
        if (free === 0 && held === 0) {
          const lasting =
            this.spec.ledger === undefined || this.spec.ledger.startsWith(EXPERIMENT_LEDGER)
              ? ''
              : `, on the ledger ${this.spec.ledger}. Raise the quota, or name another ledger`;
          return { spent: `the ${resource} budget${stage === WHOLE_STUDY ? '' : ` of ${stage}`} is spent${lasting}` };
        }
        if (free <= (resource === 'attempts' ? ahead(stage) : 0)) answer = 'wait';
        // On the sliver that others have not reserved, it would be stopped although they may refund most of theirs.
        if (held > 0 && free < LEASE_MS * (rates[resource] ?? 0)) answer = 'wait';
      }
    }
    return answer;
  }

  /** Part of the transaction that admits the attempt. */
  charge(account: Account, attempt: string, rates: Rates, queued: boolean): Lease {
    const { ledger, owner } = this.store;
    if (this.spec.ledger === undefined) ledger.open(this.ledger, this.subject, owner);
    ledger.reserve(account, attempt, 'attempts', 1, 'admitted');
    ledger.settle(account, attempt, 'attempts', 1);
    return new Lease(this.store, account, attempt, rates, queued);
  }

  /** The run came to its end, so the next one starts afresh. */
  close(): void {
    this.store.ledger.close(this.ledger);
  }

  lines(): BudgetLine[] {
    const scopes = [[WHOLE_STUDY, this.spec] as const, ...Object.entries(this.spec.stages ?? {})];
    return scopes.flatMap(([stage, quotas]) =>
      RESOURCES.flatMap((resource) => {
        const quota = quotas[resource];
        if (quota === undefined) return [];
        return [
          {
            stage: stage || undefined,
            resource,
            quota,
            spent: this.store.ledger.balance(this.ledger, stage, resource).spent,
          },
        ];
      }),
    );
  }
}

/** The time that a running attempt has reserved. Reserving in slices lets many attempts share one quota. */
export class Lease {
  private readonly held = new Map<Resource, number>();
  private renewals = 0;

  constructor(
    private readonly store: Store,
    private readonly account: Account,
    private readonly attempt: string,
    private readonly rates: Rates,
    /** It waits in a scheduler's queue, where it must not hold time that running attempts need. */
    readonly queued: boolean,
  ) {
    for (const resource of RESOURCES) {
      if (rates[resource] && (account.own[resource] ?? account.study[resource]) !== undefined)
        this.held.set(resource, queued ? store.ledger.held(attempt, resource) : 0);
    }
    if (!queued) this.renew({});
  }

  /** A resource of which nothing is left, and nothing held that may come back. */
  spent(): Resource | undefined {
    return [...this.held.keys()].find((resource) =>
      this.store.ledger.quotas(this.account, resource).some(({ free, held }) => free === 0 && held === 0),
    );
  }

  get isBounded(): boolean {
    return this.held.size > 0;
  }

  /** Reserves ahead of this use. Returns the resource that runs out first, and in how long if it is not renewed. */
  renew({ wallMs = 0, cpuMs = 0 }: Usage): { resource: Resource; inMs: number } | undefined {
    let first: { resource: Resource; inMs: number } | undefined;
    for (const [resource, before] of this.held) {
      const rate = this.rates[resource] ?? 1;
      const used = resource === 'cpu' ? cpuMs : wallMs * rate;
      const low = before - used < (LEASE_MS * rate) / 2;
      const wanted = used + LEASE_MS * rate - before;
      const held = low ? this.store.ledger.reserve(this.account, this.attempt, resource, wanted, this.nonce()) : before;
      this.held.set(resource, held);
      // An idle tool takes no CPU time, so that runs out only once it is used.
      const inMs = resource === 'cpu' && held > used ? Infinity : (held - used) / rate;
      if (inMs < (first?.inMs ?? LEASE_MS / 2)) first = { resource, inMs };
    }
    return first;
  }

  /** A run that adopts the attempt must not repeat those of the run before it. */
  private nonce(): string {
    return `${this.store.owner}.${this.renewals++}`;
  }
}
