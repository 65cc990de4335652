import { resolve } from 'node:path';
import { FIXED_TIME } from '../../../../cache/blobs.js';
import type { Cause, Job, Usage } from '../backend.js';
import type { ImageLayout } from '../image.js';

export type Confinement =
  { kind: 'sandbox'; root: string; mounts: ImageLayout['mounts'] } | { kind: 'none' } | { kind: 'embedded' };

/** A job as JSON, for the process that runs it. Its `env` is the tool's whole environment. */
export interface PlainJob extends Pick<
  Job,
  'folder' | 'command' | 'cwd' | 'env' | 'inputs' | 'folders' | 'licenseServers' | 'limits'
> {
  confinement: Confinement;
}

/** A tool that has been started. */
export interface Running {
  /** Settles when the tool and all that it started have ended. */
  ended: Promise<{ cause: Cause; confirmed: boolean; usage: Usage }>;
  /** What it uses now. Memory is measured with more care once it seems to pass the limit. */
  sample(): Pick<Usage, 'cpuMs' | 'peakMemoryBytes'>;
  /** Ends it with this cause, unless it has ended by itself. */
  stop(cause: Cause): void;
}

/** The job cannot start as it is, however often it is tried. */
export class NotStartable extends Error {}

export const FIXED_ENV = {
  LANG: 'C.UTF-8',
  TZ: 'UTC',
  PYTHONHASHSEED: '0',
  SOURCE_DATE_EPOCH: String(FIXED_TIME),
  USER: 'eda',
  LOGNAME: 'eda',
};

export async function plainJob(job: Job): Promise<PlainJob> {
  const { command, cwd, inputs, folders, licenseServers, limits, image } = job;
  const folder = resolve(job.folder);
  const plain = (confinement: Confinement, home: string, imageEnv: Job['env']): PlainJob => {
    const env = { ...FIXED_ENV, HOME: home, TMPDIR: home, ...imageEnv, ...job.env };
    return { folder, command, cwd, env, inputs, folders, licenseServers, limits, confinement };
  };
  if (image.embedded) return plain({ kind: 'embedded' }, '/tmp', {});
  if (!job.sandboxed) return plain({ kind: 'none' }, `${folder}/tmp`, image.hostEnv);
  const { root, mounts, env } = await image.layout();
  return plain({ kind: 'sandbox', root, mounts }, '/tmp', env);
}
