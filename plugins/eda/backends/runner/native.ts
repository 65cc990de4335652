import { spawn, type ChildProcess } from 'node:child_process';
import { closeSync } from 'node:fs';
import { join } from 'node:path';
import type { Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cause } from '../backend.js';
import { bubblewrap, sandboxOptions } from '../bubblewrap.js';
import type { JobFolder } from './folder.js';
import type { PlainJob, Running } from './job.js';
import { Log } from './log.js';
import { openPipe, type Pipe } from './pipe.js';
import { KILL_WAIT_MS, descendants, isMarked, kill, killAll, livingProcesses, lowestPidSince } from './processes.js';
import { markOf, processOf, recentProcesses, usageOf, type Process } from './processes.js';
import { causeIn, cpuMsIn, hasEnded, supervised } from './supervisor.js';

/** Process ids do not go all the way round in this time. */
const BRIEF_MS = 200;

/** Starts a program of the host's, in a sandbox or without one. */
export async function startNative(job: PlainJob, folder: JobFolder): Promise<Running> {
  const log = new Log(job.folder, job.limits.logBytes);
  let pipe: Pipe | undefined;
  try {
    pipe = await openPipe();
    return new NativeTool(job, spawnTool(job, folder, pipe.writer), pipe, log);
  } catch (error) {
    pipe?.reader.resume();
    log.close();
    throw error;
  } finally {
    if (pipe) closeSync(pipe.writer);
  }
}

function spawnTool(job: PlainJob, folder: JobFolder, output: number): ChildProcess {
  if (job.confinement.kind !== 'sandbox') {
    const [shell, ...args] = supervised(job.command, markOf(job.folder));
    const cwd = join(folder.work, job.cwd);
    return spawn(shell!, args, { cwd, env: job.env, stdio: ['ignore', output, 'pipe'], detached: true });
  }
  const options = sandboxOptions(job, job.confinement.root, [...job.confinement.mounts, ...folder.mounts]);
  const args = ['--args', '3', '--', ...supervised(job.command)];
  const child = spawn(bubblewrap(), args, { env: {}, stdio: ['ignore', output, 'pipe', 'pipe'], detached: true });
  // Options hold secrets, so they are not on the command line. If bubblewrap cannot read them, its report says why.
  (child.stdio?.[3] as Writable | undefined)?.on('error', () => {}).end(options);
  return child;
}

class NativeTool implements Running {
  readonly ended: Running['ended'];
  private readonly began = performance.now();
  private readonly sandboxed: boolean;
  /** What the supervisor and bubblewrap have said. */
  private report = '';
  private stopped: { cause: Cause; confirmed: Promise<boolean> } | undefined;
  private giveUp = (): void => {};

  constructor(
    private readonly job: PlainJob,
    private readonly child: ChildProcess,
    private readonly pipe: Pipe,
    private readonly log: Log,
  ) {
    this.sandboxed = job.confinement.kind === 'sandbox';
    child.stderr?.on('data', (text) => (this.report += text));
    pipe.reader.on('data', (bytes: Buffer) => {
      log.write(bytes);
      if (log.failure) this.stop(log.failure);
    });
    this.ended = this.end().finally(() => log.close());
  }

  sample(): ReturnType<Running['sample']> {
    return usageOf(this.members(recentProcesses()), this.job.limits.memoryBytes);
  }

  stop(cause: Cause): void {
    if (this.stopped || !this.isAlive() || hasEnded(this.report)) return;
    const confirmed = this.sandboxed ? this.killSandbox() : this.killMarked();
    this.stopped = { cause, confirmed };
    void confirmed.then((gone) => gone || this.giveUp());
  }

  private isAlive(): boolean {
    return this.child.pid !== undefined && this.child.exitCode === null && this.child.signalCode === null;
  }

  private members(processes: readonly Process[]): Process[] {
    const { pid } = this.child;
    if (pid === undefined) return [];
    if (this.sandboxed) return descendants(pid, processes);
    const mark = markOf(this.job.folder);
    return processes.filter((each) => each.session === pid || isMarked(each.pid, mark));
  }

  /** Bubblewrap itself goes last: killed while it sets up, it would leave the sandbox running. */
  private async killSandbox(): Promise<boolean> {
    const find = (): Process[] => {
      const outer = this.isAlive() ? processOf(this.child.pid!) : undefined;
      return outer ? [outer] : [];
    };
    const giveUp = performance.now() + KILL_WAIT_MS;
    for (let pause = 5; find().length > 0; pause = Math.min(2 * pause, 200)) {
      if (performance.now() > giveUp) return false;
      for (const { pid } of this.members(livingProcesses())) kill(pid);
      await sleep(pause);
    }
    return true;
  }

  private killMarked(): Promise<boolean> {
    const isBrief = (): boolean => performance.now() - this.began < BRIEF_MS;
    return killAll(() => this.members(livingProcesses(isBrief() ? lowestPidSince(this.child.pid ?? 1) : 1)));
  }

  private async end(): Running['ended'] {
    const { child, pipe, log } = this;
    const drained = new Promise<boolean>((resolve) =>
      pipe.reader.once('close', () => resolve(pipe.reader.readableEnded)),
    );
    const failure = await new Promise<Error | undefined>((resolve) => {
      this.giveUp = () => resolve(undefined);
      child.once('error', resolve).once('close', this.giveUp);
    });
    const killed = await (this.stopped?.confirmed ?? (this.sandboxed || this.killMarked()));
    // Whatever still holds the log open is a process of the job.
    const timer = setTimeout(() => pipe.reader.destroy(), killed ? KILL_WAIT_MS : 0);
    const confirmed = (await drained) && killed;
    clearTimeout(timer);
    const cause = this.stopped?.cause ?? log.failure ?? causeIn(this.report, log.head) ?? this.breakdown(failure);
    return { cause, confirmed, usage: { cpuMs: cpuMsIn(this.report) } };
  }

  /** The cause where the supervisor did not see the tool end. */
  private breakdown(failure: Error | undefined): Cause {
    const { signalCode, exitCode } = this.child;
    const said = this.report.replace(/^began$/m, '').trim();
    const detail = failure?.message ?? (said || `the tool's supervisor ended with ${signalCode ?? `code ${exitCode}`}`);
    return { kind: 'infrastructure', detail };
  }
}
