import { fileURLToPath } from 'node:url';
import { shellLine } from '../../../../tools/shared/script.js';
import type { Cause, Job } from '../backend.js';
import type { SlurmSite } from '../site.js';
import type { Said } from './commands.js';
import { OUTPUT } from './files.js';

/** Beyond a stage's own limits, for the job's runner and for placing inputs. The runner enforces the exact ones. */
const SPARE_MS = 120_000;
const SPARE_BYTES = 256 << 20;

/** Errors after which the controller may have the job all the same, or may take it later. */
const NO_ANSWER = /timed out|unable to contact|zero bytes|communication|connection|temporarily|standby|try again/i;

/** With an `id` there is a job. With a `doubt` there may be one. With a `refusal` there is none. */
export interface Submission {
  id?: string;
  doubt?: string;
  refusal?: Cause;
  /** Slurm will take it once the user has fewer jobs. */
  isFull?: boolean;
}

/** The attempt's id is the submission token: by this name a run finds a job whose id it never heard. */
export function jobName(attempt: string): string {
  return `nx-eda-${attempt}`;
}

export function resourceArgs(site: SlurmSite, job: Pick<Job, 'stage' | 'threads' | 'licenses' | 'limits'>): string[] {
  const own = Object.hasOwn(site.stages, job.stage) ? site.stages[job.stage] : undefined;
  const { partition, account, qos, constraint, time, memory } = { ...site, ...own };
  const { runMs, memoryBytes } = job.limits;
  const [ms, bytes] = [runMs ? runMs + SPARE_MS : time, memoryBytes ? memoryBytes + SPARE_BYTES : memory];
  const licenses = Object.entries(job.licenses).flatMap(([feature, seats]) =>
    Object.hasOwn(site.licenses, feature) ? `${site.licenses[feature]}:${seats}` : [],
  );
  const options = {
    partition,
    account,
    qos,
    constraint,
    time: ms && Math.ceil(ms / 60_000),
    mem: bytes && `${Math.ceil(bytes / 2 ** 20)}M`,
    licenses: licenses.join(','),
    nodes: 1,
    ntasks: 1,
    'cpus-per-task': job.threads,
  };
  const given = Object.entries(options).flatMap(([name, value]) => (value ? `--${name}=${value}` : []));
  return [...(site.args ?? []), ...(own?.args ?? []), ...given];
}

/** For a reason: with the spare amounts, it is more than the stage says. Of two like options `sbatch` takes the last. */
export function askedFor(site: SlurmSite, job: Job): string {
  const args = resourceArgs(site, job);
  const last = (name: string): string[] => args.filter((arg) => arg.startsWith(`--${name}=`)).slice(-1);
  return `The job asked for ${['cpus-per-task', 'mem', 'time'].flatMap(last).join(' ')}`;
}

/** Slurm expands % in the whole path, unless it has a backslash, which then escapes the next character. */
function literalPattern(path: string): string {
  return path.includes('\\') ? path.replaceAll('\\', '\\\\') : path.replaceAll('%', '%%');
}

export function sbatchArgs(site: SlurmSite, job: Job): string[] {
  const output = literalPattern(`${job.folder}/${OUTPUT}`);
  return [
    ...resourceArgs(site, job),
    `--job-name=${jobName(job.id)}`,
    `--chdir=${job.folder}`,
    `--output=${output}`,
    `--error=${output}`,
    '--export=ALL',
    // A second try is an attempt of its own, with a record.
    '--no-requeue',
    '--parsable',
  ];
}

export function batchScript({ node = process.execPath }: SlurmSite, folder: string): string {
  return `#!/bin/sh\nexec ${shellLine(node, fileURLToPath(new URL('node.js', import.meta.url)), folder)}\n`;
}

export function submissionOf({ stdout, error, cutShort }: Said, asked: string): Submission {
  const id = /^(\d+)(;.*)?$/m.exec(stdout)?.[1];
  if (id) return { id };
  if (error === undefined || cutShort || NO_ANSWER.test(error)) return { doubt: error ?? 'sbatch gave no job id' };
  const isFull = /(Max|Grp)SubmitJob/.test(error);
  return {
    isFull,
    refusal: { kind: isFull ? 'infrastructure' : 'not-started', detail: `sbatch failed: ${error}. ${asked}` },
  };
}
