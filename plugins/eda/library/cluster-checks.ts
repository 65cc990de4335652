import type { Diagnosis, Patient } from './doctor.js';

/** Asks Slurm whether it would take each kind of job. Submits none. */
export async function cluster({ workspace: { site, env }, studies }: Patient): Promise<Diagnosis[]> {
  if (site.backend !== 'slurm') return [];
  const { slurmProblems } = await import('../backends/slurm/check.js');
  const problems = (await slurmProblems(site.slurm, env)).map((message): Diagnosis => ({ state: 'problem', message }));
  const stages = new Set(studies.flatMap(({ study }) => study.stages.map(({ name }) => name)));
  const unknown = [...site.slurm.local, ...Object.keys(site.slurm.stages)].filter((name) => !stages.has(name));
  const message = 'Slurm answers and accepts the options. Each job checks its own node for the sandbox.';
  return [
    ...(problems.length > 0 ? problems : [{ state: 'ok' as const, message }]),
    ...unknown.map((name): Diagnosis => ({
      state: 'warning',
      message: `\`slurm\` names the stage ${name}, which no study has`,
    })),
  ];
}
