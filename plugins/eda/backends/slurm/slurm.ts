import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import type { AdoptionControl, Backend, Ending, Job, JobControl } from '../backend.js';
import { plainJob } from '../runner/job.js';
import type { SlurmSite } from '../site.js';
import { Commands } from './commands.js';
import { KEY_VARIABLE, readNote, sealEnv, writeNote, type Order } from './files.js';
import { expected } from './live.js';
import { Queue } from './queue.js';
import { askedFor, batchScript, sbatchArgs, submissionOf, type Submission } from './submit.js';
import { unstarted, Watch, type Watched } from './watch.js';

/** Runs each job as a Slurm batch job, on nodes that see the workspace at the same path. */
export class SlurmBackend implements Backend {
  readonly name = 'slurm';
  private readonly site: SlurmSite;
  private readonly commands: Commands;
  private readonly queue: Queue;
  /** One `sbatch` at a time, in the order of admission. */
  private submitting: Promise<unknown> = Promise.resolve();
  private watching = 0;

  constructor({ env, site }: { env: NodeJS.ProcessEnv; site: SlurmSite }) {
    this.site = site;
    this.commands = new Commands(env, site.patience);
    this.queue = new Queue(this.commands, site);
  }

  async run(job: Job, control: JobControl): Promise<Ending> {
    const queuedAt = Date.now();
    const { env, ...plain } = await plainJob(job);
    const { queueMs } = job.limits;
    const order: Order = {
      job: plain,
      live: [...job.image.live(job.sandboxed), ...job.liveInputs].map(expected),
      asked: askedFor(this.site, job),
      queuedAt,
      startBy: queueMs === undefined ? undefined : queuedAt + queueMs,
      metered: control.onUsage !== undefined,
    };
    const submission = this.submitting.then(() => this.submit(job, order, env, control.signal));
    this.submitting = submission.catch(() => {});
    const { refusal, id, doubt } = await submission;
    if (refusal) return unstarted(refusal, queuedAt);
    return (await this.watch({ attempt: job.id, folder: job.folder, order, id, doubt }, control))!;
  }

  async adopt(
    { id: attempt, folder }: Pick<Job, 'id' | 'folder'>,
    control: AdoptionControl,
  ): Promise<Ending | undefined> {
    const order = readNote(folder, 'order');
    if (!order) return unstarted({ kind: 'cancelled' }, Date.now());
    return this.watch({ attempt, folder, order, id: readNote(folder, 'submitted') }, control);
  }

  async recover(job: Pick<Job, 'id' | 'folder'>): Promise<Ending> {
    return (await this.adopt(job, { signal: AbortSignal.abort(), leave: new AbortController().signal }))!;
  }

  async close(): Promise<void> {
    await this.queue.close();
    this.commands.close();
  }

  private async submit(job: Job, order: Order, env: Job['env'], signal: AbortSignal): Promise<Submission> {
    const { folder } = job;
    mkdirSync(dirname(folder), { recursive: true });
    mkdirSync(folder, { mode: 0o700 });
    const key = { [KEY_VARIABLE]: sealEnv(folder, env) };
    writeNote(folder, 'order', order);
    while (!signal.aborted) {
      const script = batchScript(this.site, folder);
      const submission = submissionOf(
        await this.commands.run('sbatch', sbatchArgs(this.site, job), script, key),
        order.asked,
      );
      try {
        if (submission.id) writeNote(folder, 'submitted', submission.id);
      } catch {
        // There is a job now, which must be watched. A later run would find it by its name.
      }
      if (!submission.isFull || this.watching === 0) return submission;
      await this.queue.next();
    }
    return { refusal: { kind: 'cancelled' } };
  }

  private watch(job: Watched, control: JobControl): Promise<Ending | undefined> {
    this.watching++;
    return new Watch(this.queue, this.site.patience, job, control).ended().finally(() => this.watching--);
  }
}
