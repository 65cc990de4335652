import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cause, Ending, JobControl, JobLimits, Limit, Usage } from '../backend.js';
import { startEmbedded } from '../embedded/pool.js';
import { keepEnding } from './ending.js';
import { JobFolder } from './folder.js';
import { NotStartable, type PlainJob, type Running } from './job.js';
import { startNative } from './native.js';
import { closeInheritedFiles } from './processes.js';

const POLL_MS = 250;
/** For the first poll, and under a memory limit: memory can grow by a gigabyte a second. */
const QUICK_POLL_MS = 100;

/** A signal to every process may reach the tool this much sooner than us. */
const SIGNAL_LAG_MS = 300;
const STOP_SIGNALS = new Set<string | number>(['SIGHUP', 'SIGINT', 'SIGTERM', 129, 130, 143]);

let isPrepared = false;

/** Runs one job, in a process that exists to run jobs. Rejects only where the job's folder cannot be prepared. */
export async function runJob(job: PlainJob, control: JobControl): Promise<Ending> {
  if (!isPrepared) {
    process.umask(0o022);
    closeInheritedFiles();
    isPrepared = true;
  }
  const folder = new JobFolder(job);
  await folder.prepare(control.signal);
  const ending = await runIn(folder, job, control);
  const changed = ending.confirmed ? await folder.withdrawInputs() : undefined;
  if (changed !== undefined && ending.cause.kind === 'exited') ending.cause = { kind: 'changed-input', path: changed };
  keepEnding(job.folder, ending);
  return ending;
}

async function runIn(folder: JobFolder, job: PlainJob, { signal, onUsage }: JobControl): Promise<Ending> {
  const unstarted = (cause: Cause): Ending => {
    writeFileSync(`${job.folder}/log`, '');
    return { cause, confirmed: true, usage: {} };
  };
  if (signal.aborted) return unstarted({ kind: 'cancelled' });
  if (Date.now() >= (job.limits.deadline ?? Infinity)) return unstarted({ kind: 'limit', limit: 'deadline' });
  // A null byte ends a string in Linux, and would begin a further option of bubblewrap's.
  if ([...job.command, ...Object.entries(job.env).flat()].some((text) => text.includes('\0'))) {
    return unstarted({ kind: 'not-started', detail: 'its command or environment holds a null byte' });
  }
  let tool: Running;
  try {
    tool = await (job.confinement.kind === 'embedded' ? startEmbedded(job) : startNative(job, folder));
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === 'E2BIG') return unstarted({ kind: 'not-started', detail: 'its command or environment is too long' });
    return unstarted({ kind: error instanceof NotStartable ? 'not-started' : 'infrastructure', detail: message });
  }

  const cancel = (): void => tool.stop({ kind: 'cancelled' });
  signal.addEventListener('abort', cancel);
  if (signal.aborted) cancel();
  const meter = new Meter(tool, folder, job.limits, onUsage);
  const ending = await tool.ended;
  signal.removeEventListener('abort', cancel);
  const usage = meter.finish(ending.usage);

  let { cause } = ending;
  if (cause.kind === 'exited' || cause.kind === 'crashed') {
    const limit = passedLimit(usage, job.limits);
    if (limit) cause = { kind: 'limit', limit };
  }
  if (await wasInterrupted(cause, signal)) cause = { kind: 'cancelled' };
  return { cause, confirmed: ending.confirmed, usage };
}

async function wasInterrupted(cause: Cause, signal: AbortSignal): Promise<boolean> {
  const sign = cause.kind === 'exited' ? cause.exitCode : cause.kind === 'crashed' ? cause.signal : '';
  if (!STOP_SIGNALS.has(sign) && cause.kind !== 'infrastructure') return false;
  return sleep(SIGNAL_LAG_MS, false, { signal }).catch(() => true);
}

function passedLimit(usage: Usage, limits: JobLimits): Limit | undefined {
  if ((usage.peakMemoryBytes ?? 0) > (limits.memoryBytes ?? Infinity)) return 'memory';
  if ((usage.diskBytes ?? 0) > (limits.diskBytes ?? Infinity)) return 'disk';
  return undefined;
}

/** Polls a running tool, keeps the peaks, and stops it at a limit. */
class Meter {
  private readonly began = performance.now();
  private readonly usage: Usage = {};
  private timer: NodeJS.Timeout;
  private nextDiskPoll = 0;

  constructor(
    private readonly tool: Running,
    private readonly folder: JobFolder,
    private readonly limits: JobLimits,
    private readonly onUsage: JobControl['onUsage'],
  ) {
    this.timer = this.schedule(QUICK_POLL_MS);
  }

  finish(last: Usage): Usage {
    clearTimeout(this.timer);
    this.note(last);
    this.note({ diskBytes: this.folder.writtenBytes() });
    return this.usage;
  }

  private note(seen: Usage): void {
    this.usage.wallMs = Math.round(performance.now() - this.began);
    for (const [name, value] of Object.entries(seen) as Array<[keyof Usage, number | undefined]>) {
      if (value !== undefined) this.usage[name] = Math.max(this.usage[name] ?? 0, value);
    }
  }

  private timeLeft(): { ms: number; limit: Limit } {
    const run = (this.limits.runMs ?? Infinity) - (performance.now() - this.began);
    const deadline = (this.limits.deadline ?? Infinity) - Date.now();
    return run <= deadline ? { ms: run, limit: 'run-time' } : { ms: deadline, limit: 'deadline' };
  }

  private schedule(ms: number): NodeJS.Timeout {
    const left = this.timeLeft().ms;
    return setTimeout(() => this.poll(), left > 0 ? Math.min(ms, Math.ceil(left)) : ms);
  }

  private poll(): void {
    this.note(this.tool.sample());
    const now = performance.now();
    if (this.limits.diskBytes !== undefined && now >= this.nextDiskPoll) {
      this.note({ diskBytes: this.folder.writtenBytes() });
      // A large folder is walked less often.
      this.nextDiskPoll = now + 20 * (performance.now() - now);
    }
    const time = this.timeLeft();
    const limit = passedLimit(this.usage, this.limits) ?? (time.ms <= 0 ? time.limit : undefined);
    if (limit) this.tool.stop({ kind: 'limit', limit });
    this.onUsage?.({ ...this.usage });
    this.timer = this.schedule(this.limits.memoryBytes === undefined ? POLL_MS : QUICK_POLL_MS);
  }
}
