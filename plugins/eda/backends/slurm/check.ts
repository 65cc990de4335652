import type { SlurmSite } from '../site.js';
import { Commands } from './commands.js';
import { SQUEUE_ARGS } from './queue.js';
import { resourceArgs } from './submit.js';

export interface SlurmFindings {
  /** Why Slurm does not answer. */
  silence?: string;
  /** What it says against the options, for a job of one thread that takes a seat of each licence. */
  refusals: string[];
  /** The site's `node` does not run on this host. */
  lacksNode: boolean;
}

export async function checkSlurm(site: SlurmSite, env: NodeJS.ProcessEnv): Promise<SlurmFindings> {
  const commands = new Commands(env, site.patience);
  const lacksNode = site.node !== undefined && (await commands.run(site.node, ['--version'])).error !== undefined;
  const silence = (await commands.run('squeue', SQUEUE_ARGS)).error;
  if (silence !== undefined) return { silence, refusals: [], lacksNode };
  const licenses = Object.fromEntries(Object.keys(site.licenses).map((feature) => [feature, 1]));
  const refusals = [];
  for (const stage of ['', ...Object.keys(site.stages)]) {
    const args = resourceArgs(site, { stage, threads: 1, licenses, limits: { logBytes: 0 } });
    const { error } = await commands.run('sbatch', [...args, '--test-only'], '#!/bin/sh\n');
    if (error !== undefined) refusals.push(`Slurm refuses \`slurm${stage && `.stages.${stage}`}\`: ${error}`);
  }
  return { refusals, lacksNode };
}
