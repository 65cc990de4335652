import { setTimeout as sleep } from 'node:timers/promises';
import type { AdoptionControl, Cause, Ending, JobControl } from '../backend.js';
import { oneLine } from './commands.js';
import { OUTPUT, readNote, readText, take, writtenIn, type Order } from './files.js';
import type { Listed, Queue, Reply } from './queue.js';
import { causeOf, finalState, isFinal, isHopeless } from './states.js';
import { jobName, type Submission } from './submit.js';

/** Replies in a row that must agree before a job counts as gone, or as one that can never start. */
const AGREEING = 3;
const FILES_MS = 500;

export interface Watched extends Pick<Submission, 'id' | 'doubt'> {
  attempt: string;
  folder: string;
  order: Order;
}

/** Follows one job to its end. */
export class Watch {
  private readonly began = performance.now();
  private id: string | undefined;
  /** This run submitted the job, or has seen it alive. */
  private isKnownAlive: boolean;
  private absences = 0;
  private absentSince = 0;
  private hopelessReplies = 0;
  private stopped?: { cause: Cause; at: number };

  constructor(
    private readonly queue: Queue,
    private readonly patience: number,
    private readonly job: Watched,
    private readonly control: JobControl & Partial<AdoptionControl>,
  ) {
    this.id = job.id;
    this.isKnownAlive = !control.leave;
  }

  /** Undefined if it was left to run. */
  async ended(): Promise<Ending | undefined> {
    const { signal, leave, onUsage } = this.control;
    const cancel = (): void => this.stop({ kind: 'cancelled' });
    const hurry = (): void => this.queue.hurry();
    signal.addEventListener('abort', cancel);
    leave?.addEventListener('abort', hurry);
    if (signal.aborted) cancel();
    const meter = onUsage && this.meter(onUsage);
    try {
      for (;;) {
        const reply = await this.queue.next();
        const listed = reply?.get(jobName(this.job.attempt));
        this.hear(reply, listed);
        if (listed ? isFinal(listed.state) : reply && this.isGone()) return await this.finish(listed);
        if (!this.id && this.isLate(this.began) && take(this.job.folder, 'run')) return this.ending(this.lost());
        if (this.stopped && this.isLate(this.stopped.at)) return this.ending(this.stopped.cause, false);
        if (leave?.aborted && !this.stopped && (listed || !reply)) return undefined;
        if (this.stopped) this.press(listed);
        else this.checkLimits(listed);
        if (leave?.aborted) hurry();
      }
    } finally {
      clearInterval(meter);
      signal.removeEventListener('abort', cancel);
      leave?.removeEventListener('abort', hurry);
    }
  }

  /** Only the node's own measure is passed on, so time in the queue is charged to no budget. */
  private meter(onUsage: NonNullable<JobControl['onUsage']>): NodeJS.Timeout {
    let last: number | undefined;
    return setInterval(() => {
      const usage = readNote(this.job.folder, 'progress');
      if (!usage || usage.wallMs === last) return;
      last = usage.wallMs;
      onUsage(usage);
    }, FILES_MS);
  }

  private hear(reply: Reply, listed: Listed | undefined): void {
    if (!reply) return;
    this.id = listed?.id ?? this.id;
    this.absences = listed ? 0 : this.absences + 1;
    if (this.absences === 1) this.absentSince = performance.now();
    this.hopelessReplies = listed?.state === 'PENDING' && isHopeless(listed.reason) ? this.hopelessReplies + 1 : 0;
    this.isKnownAlive ||= listed?.state === 'PENDING' || listed?.state === 'RUNNING';
  }

  private isLate(since: number): boolean {
    return performance.now() - since > this.patience;
  }

  private isGone(): boolean {
    if (this.absences < AGREEING) return false;
    const { folder } = this.job;
    const hasEnded = readNote(folder, 'result') ?? finalState(undefined, readText(folder, OUTPUT));
    return hasEnded !== undefined || this.stopped !== undefined || this.isLate(this.absentSince);
  }

  /** Once the job has started, the node enforces its limits. */
  private checkLimits(listed: Listed | undefined): void {
    const { job, asked, startBy = Infinity } = this.job.order;
    const { deadline = Infinity } = job.limits;
    const detail = listed && `Slurm held job ${listed.id} for the reason ${listed.reason}. ${asked}`;
    let cause: Cause | undefined;
    if (this.hopelessReplies >= AGREEING) cause = { kind: 'not-started', detail: `it can never start: ${detail}` };
    else if (Date.now() > Math.min(deadline, startBy))
      cause = { kind: 'limit', limit: deadline < startBy ? 'deadline' : 'queue-wait', detail };
    if (cause && take(this.job.folder, 'run')) this.stop(cause);
  }

  private stop(cause: Cause): void {
    this.stopped ??= { cause, at: performance.now() };
    take(this.job.folder, 'run');
    this.press();
  }

  /** A job whose tool has ended is left to complete, so that its return is kept. */
  private press(listed?: Listed): void {
    if (this.id && listed?.state !== 'COMPLETING' && !readNote(this.job.folder, 'result')) this.queue.cancel(this.id);
    this.queue.hurry();
  }

  private async finish(listed: Listed | undefined): Promise<Ending> {
    const { folder } = this.job;
    const output = readText(folder, OUTPUT);
    const state = finalState(listed?.state, output) ?? (readNote(folder, 'result') && 'COMPLETED');
    if (state === 'COMPLETED') return this.collect();
    if (this.stopped) return this.ending(this.stopped.cause);
    if (state === undefined) return this.ending(this.lost());
    // Whoever cancelled it meant the run that died.
    if (state === 'CANCELLED' && !this.isKnownAlive) return this.ending({ kind: 'cancelled' });
    return this.ending(causeOf(state, this.name(), oneLine(output)));
  }

  /** Waits until this host sees all that the node wrote. */
  private async collect(): Promise<Ending> {
    const { folder } = this.job;
    for (const since = performance.now(); ; await sleep(FILES_MS)) {
      const isLast = this.isLate(since);
      const result = readNote(folder, 'result');
      if (result?.ending.cause.kind === 'cancelled') {
        return this.ending(
          this.stopped?.cause ?? { kind: 'infrastructure', detail: `a signal stopped ${this.name()}` },
        );
      }
      if (result && isSettled(folder, result.written)) return result.ending;
      if (isLast) {
        const detail = `${this.name()} completed, but its files did not appear here within \`slurm.patience\``;
        return this.ending({ kind: 'infrastructure', detail });
      }
    }
  }

  private lost(): Cause {
    if (this.stopped) return this.stopped.cause;
    if (!this.isKnownAlive) return { kind: 'cancelled' };
    if (!this.id) return { kind: 'infrastructure', detail: `sbatch failed: ${this.job.doubt}` };
    this.queue.cancel(this.id);
    return { kind: 'infrastructure', detail: `Slurm no longer lists ${this.name()}, which left no result` };
  }

  private name(): string {
    return `job ${this.id ?? jobName(this.job.attempt)}`;
  }

  private ending(cause: Cause, isOver = true): Ending {
    const { folder, order } = this.job;
    if (take(folder, 'run')) return unstarted(cause, order.queuedAt);
    const { ending } = readNote(folder, 'result') ?? {};
    const usage = ending?.usage ?? readNote(folder, 'progress') ?? {};
    return { cause, confirmed: isOver && (ending?.confirmed ?? true), usage };
  }
}

export function unstarted(cause: Cause, queuedAt: number): Ending {
  return { cause, confirmed: true, usage: { queueMs: Date.now() - queuedAt }, unstarted: true };
}

function isSettled(folder: string, written: string): boolean {
  try {
    return writtenIn(folder) === written;
  } catch {
    // A stale handle, which the next look renews.
    return false;
  }
}
