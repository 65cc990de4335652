// What a run and its job tell each other, through the attempt's folder.
import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { walk } from '../../../../cache/digests.js';
import { digestOf, type Digest } from '../../../../cache/hash.js';
import type { Ending, Usage } from '../backend.js';
import { isReadable, statOf } from '../images/places.js';
import type { PlainJob } from '../runner/job.js';
import type { Expected } from './live.js';

export interface Order {
  job: Omit<PlainJob, 'env'>;
  live: readonly Expected[];
  /** A sentence on the CPUs, memory and time that Slurm was asked for. */
  asked: string;
  /** Milliseconds since 1970, like `startBy`. */
  queuedAt: number;
  startBy?: number;
  /** A budget wants to hear often what the tool has used. */
  metered: boolean;
}

interface Notes {
  /** Written just before `sbatch`: without it there is no job. */
  order: Order;
  /** The tool's environment, encrypted. The job empties it. */
  env: string;
  /** Slurm's id for the job. */
  submitted: string;
  progress: Usage;
  result: { ending: Ending; written: Digest };
}

/** Where Slurm and the job's runner print. The tool does not. */
export const OUTPUT = 'slurm.out';
export const KEY_VARIABLE = 'NX_EDA_JOB_KEY';

export function writeNote<Name extends keyof Notes>(folder: string, name: Name, note: Notes[Name]): void {
  writeFileSync(`${folder}/${name}.new`, JSON.stringify(note), { mode: 0o600 });
  renameSync(`${folder}/${name}.new`, `${folder}/${name}`);
}

export function readNote<Name extends keyof Notes>(folder: string, name: Name): Notes[Name] | undefined {
  try {
    return JSON.parse(readText(folder, name)) as Notes[Name];
  } catch {
    return undefined;
  }
}

/** Empty where the file is not to be seen yet. */
export function readText(folder: string, name: string): string {
  try {
    // NFS remembers that a name was missing, until its folder is opened again.
    return readdirSync(folder).includes(name) ? readFileSync(`${folder}/${name}`, 'utf8') : '';
  } catch {
    return '';
  }
}

/** The job takes the attempt to start its tool, or the run takes it so that no job ever does. Only the first succeeds. */
export function take(folder: string, taker: 'job' | 'run'): boolean {
  try {
    writeFileSync(`${folder}/taken`, taker, { flag: 'wx' });
    return true;
  } catch {
    return taker === 'run' && readText(folder, 'taken') === taker;
  }
}

/** The names and sizes of what the tool left. Two hosts agree on it once the file system has caught up. */
export function writtenIn(folder: string): Digest {
  const skip = (path: string): boolean => basename(path).startsWith('.nfs') || !isReadable(path);
  const work = statOf(`${folder}/work`) && isReadable(`${folder}/work`);
  const files = work ? walk(`${folder}/work`, { links: 'keep', skip }).files : [];
  return digestOf([statOf(`${folder}/log`)?.size ?? 0, files.map(({ name, stats }) => [name, stats.size])]);
}

/** Each key encrypts one text, so the counter can start at zero. */
const CIPHER = 'aes-256-ctr';
const COUNTER = Buffer.alloc(16);

/** Slurm saves a job's environment, so it gets only the returned key, and the folder only what the key opens. */
export function sealEnv(folder: string, env: PlainJob['env']): string {
  const key = randomBytes(32);
  writeNote(folder, 'env', createCipheriv(CIPHER, key, COUNTER).update(JSON.stringify(env)).toString('base64'));
  return key.toString('hex');
}

export function unsealEnv(folder: string, key: string): PlainJob['env'] {
  const cipher = createDecipheriv(CIPHER, Buffer.from(key, 'hex'), COUNTER);
  const text = cipher.update(readNote(folder, 'env') ?? '', 'base64').toString();
  writeNote(folder, 'env', '');
  return JSON.parse(text) as PlainJob['env'];
}
