import { isDeepStrictEqual } from 'node:util';
import { slurmSite } from '../backends/site.js';
import type { Diagnosis, Patient } from './doctor.js';

/** Asks Slurm whether it would take each kind of job. Submits none. */
export async function cluster({ workspace: { site, env }, studies }: Patient): Promise<Diagnosis[]> {
  const { backend, slurm } = site;
  if (backend !== 'slurm' && isDeepStrictEqual(slurm, slurmSite.parse({}))) return [];
  const { checkSlurm } = await import('../backends/slurm/check.js');
  const { silence, refusals, lacksNode } = await checkSlurm(slurm, env);
  const all = refusals.map((message): Diagnosis => ({ state: 'problem', message }));
  // A laptop that runs its studies itself has the same nx.json.
  if (silence !== undefined)
    all.push({ state: backend === 'slurm' ? 'problem' : 'warning', message: `Slurm does not answer: ${silence}` });
  if (lacksNode) {
    const message = `\`slurm.node\` is ${slurm.node}, which does not run on this host. Every job fails unless the nodes have it`;
    all.push({ state: 'warning', message });
  }
  const stages = new Set(studies.flatMap(({ study }) => study.stages.map(({ name }) => name)));
  for (const [option, names] of Object.entries({ local: slurm.local, stages: Object.keys(slurm.stages) })) {
    for (const name of names.filter((one) => !stages.has(one)))
      all.push({ state: 'warning', message: `\`slurm.${option}\` names the stage ${name}, which no study has` });
  }
  const message = 'Slurm answers and accepts the options. Each job checks its own node for the sandbox.';
  return all.length > 0 ? all : [{ state: 'ok', message }];
}
