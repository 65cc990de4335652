import type { SlurmSite } from '../site.js';
import { Commands } from './commands.js';
import { SQUEUE_ARGS } from './queue.js';
import { resourceArgs } from './submit.js';

/** What Slurm says against the site's options, for a job of one thread that takes a seat of each licence. */
export async function slurmProblems(site: SlurmSite, env: NodeJS.ProcessEnv): Promise<string[]> {
  const commands = new Commands(env, site.patience);
  const silence = (await commands.run('squeue', SQUEUE_ARGS)).error;
  if (silence !== undefined) return [`Slurm does not answer: ${silence}`];
  const licenses = Object.fromEntries(Object.keys(site.licenses).map((feature) => [feature, 1]));
  const problems = [];
  for (const stage of ['', ...Object.keys(site.stages)]) {
    const args = resourceArgs(site, { stage, threads: 1, licenses, limits: { logBytes: 0 } });
    const { error } = await commands.run('sbatch', [...args, '--test-only'], '#!/bin/sh\n');
    if (error !== undefined) problems.push(`Slurm refuses \`slurm${stage && `.stages.${stage}`}\`: ${error}`);
  }
  return problems;
}
