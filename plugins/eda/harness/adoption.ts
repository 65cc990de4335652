import { setMaxListeners } from 'node:events';
import type { Digest } from '../../../cache/hash.js';
import type { OpenAttempt } from '../store/open-attempts.js';
import type { AttemptRecord } from '../store/record.js';
import type { Admission } from './admission.js';
import { Lease, ratesOf } from './budget.js';
import type { Conclusion } from './conclude.js';
import type { Draft } from './draft.js';
import { underLease } from './launch.js';
import { closeOrphan, ORPHANED, takeOrphans } from './recover.js';
import type { Session } from './session.js';

/** Cluster jobs that outlived their run. This run follows them beside its own work, under their leases. */
export class Adoptions {
  private readonly unclaimed = new Map<string, Promise<AttemptRecord | undefined>>();
  private readonly following: Array<Promise<unknown>> = [];
  private readonly leaving = new AbortController();
  private left = 0;

  constructor(
    private readonly session: Session,
    private readonly admission: Admission,
    private readonly control: { signal: AbortSignal; fail(error: unknown): void },
  ) {
    setMaxListeners(0, this.leaving.signal);
    control.signal.addEventListener('abort', () => this.leaving.abort(), { once: true });
  }

  adopt(): void {
    if (this.control.signal.aborted) return;
    for (const { attempt, draft } of takeOrphans(this.session.store, (backend) => backend !== 'local')) {
      const record = this.follow(attempt, draft).catch((error: unknown) => void this.control.fail(error));
      this.following.push(record);
      if (draft.asked.kind !== 'replay') this.unclaimed.set(`${draft.asked.key}/${draft.asked.repeat ?? 0}`, record);
    }
  }

  /** The attempt that is under way for a request. It gives no record where the request needs another one. */
  claim(key: Digest, repeat: number): Promise<AttemptRecord | undefined> | undefined {
    const record = this.unclaimed.get(`${key}/${repeat}`);
    this.unclaimed.delete(`${key}/${repeat}`);
    return record;
  }

  /** Records those that have ended. The rest are of no use to this run, and go on for a later one. */
  async close(): Promise<void> {
    this.leaving.abort();
    await Promise.all(this.following);
    if (this.left === 0) return;
    this.session.warnings.add(
      `Jobs of an earlier run go on, which this run did not need: ${this.left}. \`nx-eda status\` lists them.`,
    );
  }

  private async follow({ id, owner }: OpenAttempt, draft: Draft): Promise<AttemptRecord | undefined> {
    const { session, admission } = this;
    const release = admission.occupy(draft.asked.backend, 1);
    const ending = await this.ending(draft).finally(release);
    if (!ending) {
      this.left++;
      session.store.open.takeOver({ id, owner: session.store.owner }, owner);
      return undefined;
    }
    const record = await closeOrphan(session, draft, ending);
    admission.wake();
    return record.reason?.startsWith(ORPHANED) ? undefined : record;
  }

  private async ending({ asked, account, seats }: Draft): Promise<Conclusion | undefined> {
    const { store, study } = this.session;
    const backend = await this.session.backend(asked.backend);
    const job = { id: asked.id, folder: store.attemptFolder(asked.id) };
    // Its return could not be kept, so it is not waited for.
    if (asked.redacted || !backend.adopt) return backend.recover(job);
    const lease =
      account && new Lease(store, account, asked.id, ratesOf(Number(asked.conditions.threads), seats), true);
    // Interrupting one study does not cancel another's jobs.
    const signal = asked.study === study.name ? this.control.signal : new AbortController().signal;
    const adopt = backend.adopt.bind(backend, job);
    const ending = await underLease(lease, signal, (control) => adopt({ ...control, leave: this.leaving.signal }));
    const wasGivenUp = ending?.cause.kind === 'cancelled' && !ending.cause.detail && !signal.aborted;
    return wasGivenUp ? { ...ending, cause: { kind: 'cancelled', detail: ORPHANED } } : ending;
  }
}
