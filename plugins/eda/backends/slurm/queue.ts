import type { SlurmSite } from '../site.js';
import type { Commands } from './commands.js';

export interface Listed {
  id: string;
  state: string;
  /** Why it is pending, or why it ended. */
  reason: string;
}

/** The user's jobs by name. Undefined where `squeue` failed. */
export type Reply = ReadonlyMap<string, Listed> | undefined;

/** Finished jobs are listed too, for MinJobAge, so that accounting is not needed. `--all` adds hidden partitions. */
export const SQUEUE_ARGS = ['--me', '--all', '--states=all', '--noheader', '--format=%i|%T|%j|%r'];

/** The time between queries while a cancellation is to be confirmed, and between two calls of `scancel`. */
const HURRIED_MS = 1_000;
/** Cancellations that come within this time make one call. */
const GATHER_MS = 50;

/** Asks Slurm about all jobs at once, and cancels many at once, so that the calls do not grow with their number. */
export class Queue {
  private waiting: Array<(reply: Reply) => void> = [];
  private timer?: NodeJS.Timeout;
  private isAsking = false;
  private isHurried = false;
  private askedAt = -Infinity;
  private failingSince?: number;
  private hasComplained = false;
  private readonly doomed = new Set<string>();
  private cancelTimer?: NodeJS.Timeout;
  private cancelledAt = -Infinity;

  constructor(
    private readonly commands: Commands,
    private readonly site: SlurmSite,
  ) {}

  /** The reply to a query that begins after this call. */
  next(): Promise<Reply> {
    return new Promise((resolve) => {
      if (this.waiting.push(resolve) === 1) this.schedule();
    });
  }

  /** Brings the next query forward. */
  hurry(): void {
    if (this.isHurried) return;
    this.isHurried = true;
    this.schedule();
  }

  /** `scancel` exits 0 for a job that it does not know, and may hang, so only a later reply tells what came of it. */
  cancel(id: string): void {
    this.doomed.add(id);
    const delay = Math.max(GATHER_MS, this.cancelledAt + HURRIED_MS - performance.now());
    this.cancelTimer ??= setTimeout(() => void this.flush(), delay);
  }

  async close(): Promise<void> {
    clearTimeout(this.timer);
    await this.flush();
  }

  private async flush(): Promise<void> {
    const ids = [...this.doomed];
    this.doomed.clear();
    clearTimeout(this.cancelTimer);
    [this.cancelTimer, this.cancelledAt] = [undefined, performance.now()];
    if (ids.length > 0) await this.commands.run('scancel', ids);
  }

  private schedule(): void {
    clearTimeout(this.timer);
    if (this.isAsking || this.waiting.length === 0) return;
    const pause = Math.min(this.site.poll, this.isHurried ? HURRIED_MS : Infinity);
    this.timer = setTimeout(() => void this.ask(), Math.max(0, this.askedAt + pause - performance.now()));
  }

  private async ask(): Promise<void> {
    const { waiting } = this;
    [this.waiting, this.isAsking, this.isHurried] = [[], true, false];
    const { stdout, error } = await this.commands.run('squeue', SQUEUE_ARGS);
    [this.isAsking, this.askedAt] = [false, performance.now()];
    this.note(error);
    const reply = error === undefined ? parse(stdout) : undefined;
    for (const resolve of waiting) resolve(reply);
    this.schedule();
  }

  /** Jobs outlast a controller that is down, so the run waits for it, and says once why it stands still. */
  private note(error: string | undefined): void {
    this.failingSince = error === undefined ? undefined : (this.failingSince ?? this.askedAt);
    if (this.hasComplained || this.askedAt - (this.failingSince ?? Infinity) < this.site.patience) return;
    this.hasComplained = true;
    process.stderr.write(`Waiting for Slurm, which does not answer: ${error}\n`);
  }
}

function parse(stdout: string): Reply {
  const lines = stdout.matchAll(/^(\d+)\|([A-Z_]+)\|([^|\n]*)\|(.*)$/gm);
  return new Map([...lines].map(([, id = '', state = '', name = '', reason = '']) => [name, { id, state, reason }]));
}
