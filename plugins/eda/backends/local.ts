import { spawn, type ChildProcess } from 'node:child_process';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Backend, Ending, Job, JobControl } from './backend.js';
import type { Answer, Order } from './launcher.js';
import { keptEnding } from './runner/ending.js';
import { plainJob, type PlainJob } from './runner/job.js';
import { isMarked, killAll, livingProcesses, markOf } from './runner/processes.js';

/** Runs jobs on this host, from a launcher process that starts with the first of them. */
export class LocalBackend implements Backend {
  readonly name = 'local';
  private readonly env: NodeJS.ProcessEnv;
  private launcher: Launcher | undefined;

  constructor({ env }: { env: NodeJS.ProcessEnv }) {
    this.env = env;
  }

  async run(job: Job, control: JobControl): Promise<Ending> {
    // It starts up while the image is laid out.
    this.connect();
    const plain = await plainJob(job);
    const ending = await this.connect().run(plain, control);
    if (ending) return ending;
    const left = await this.recover(job);
    if (left.cause.kind === 'exited' || control.signal.aborted) return left;
    return { ...left, cause: { kind: 'infrastructure', detail: 'the process that launches tools died' } };
  }

  async recover(job: Pick<Job, 'id' | 'folder'>): Promise<Ending> {
    const folder = resolve(job.folder);
    // Read first: an ending that is written later could be that of the kill below.
    const kept = keptEnding(folder);
    // Sandboxes and embedded tools die with their launcher.
    const mark = markOf(folder);
    const confirmed = await killAll(() => livingProcesses().filter(({ pid }) => isMarked(pid, mark)));
    if (kept?.cause.kind === 'exited') return kept;
    return { cause: { kind: 'cancelled', detail: 'its run ended before it did' }, confirmed, usage: kept?.usage ?? {} };
  }

  async close(): Promise<void> {
    const { launcher } = this;
    this.launcher = undefined;
    await launcher?.close();
  }

  private connect(): Launcher {
    if (!this.launcher?.alive) this.launcher = new Launcher(this.env);
    return this.launcher;
  }
}

class Launcher {
  alive = true;
  private readonly child: ChildProcess;
  private readonly gone: Promise<void>;
  /** Each is called without an answer if the launcher dies. */
  private readonly waiting = new Map<number, (answer?: Answer) => void>();
  private count = 0;

  /**
   * A shell starts the launcher and exits, which takes it out of our process tree and session. A signal to either then
   * reaches the harness alone, and no tool can fail of it. The launcher ends its jobs when its channel to us closes.
   */
  constructor({ PATH, LD_LIBRARY_PATH }: NodeJS.ProcessEnv) {
    const script = fileURLToPath(new URL('launcher.js', import.meta.url));
    this.child = spawn('/bin/sh', ['-c', '"$@" &', 'sh', process.execPath, '--max-semi-space-size=1', script], {
      env: { PATH, LD_LIBRARY_PATH },
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
      detached: true,
    });
    this.child.on('message', (answer: Answer) => this.waiting.get(answer.number)?.(answer));
    this.child.channel?.unref();
    this.gone = new Promise((done) => {
      const end = (): void => {
        this.alive = false;
        for (const listener of this.waiting.values()) listener();
        done();
      };
      this.child.on('error', end).on('disconnect', end);
    });
  }

  /** Undefined if the launcher died. */
  run(job: PlainJob, { signal, onUsage }: JobControl): Promise<Ending | undefined> {
    const number = ++this.count;
    const cancel = (): void => this.send({ cancel: number });
    return new Promise((done, fail) => {
      this.waiting.set(number, (answer) => {
        if (answer && 'usage' in answer) return onUsage?.(answer.usage);
        signal.removeEventListener('abort', cancel);
        this.waiting.delete(number);
        if (this.waiting.size === 0) this.child.channel?.unref();
        if (answer && 'error' in answer) fail(Object.assign(new Error(), answer.error));
        else done(answer?.ending);
      });
      this.child.channel?.ref();
      this.send({ run: number, job, polled: onUsage !== undefined });
      if (signal.aborted) cancel();
      else signal.addEventListener('abort', cancel);
    });
  }

  close(): Promise<void> {
    this.waiting.set(0, () => {});
    this.child.channel?.ref();
    this.send({ close: true });
    return this.gone;
  }

  private send(order: Order): void {
    // A failure to send shows as a closed channel.
    if (this.child.connected) this.child.send(order, () => {});
  }
}
