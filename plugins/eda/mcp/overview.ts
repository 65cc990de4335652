import { listExperiments } from '../library/experiments.js';
import { findStudies, openStudy, outline } from '../library/studies.js';
import { openWorkspace, type WorkspaceOptions } from '../library/workspace.js';

export async function describeWorkspace(options: WorkspaceOptions): Promise<object> {
  const { root, site } = openWorkspace(options);
  const experiments = await listExperiments(options);
  return {
    studies: findStudies(root, site.studies).map((file) => outline(file).name),
    experiments: experiments.map(({ experiment, study, state, created }) => ({ experiment, study, state, created })),
  };
}

/** Enough to choose an experiment's goal and capabilities. */
export async function describeStudy(name: string, options: WorkspaceOptions): Promise<object> {
  const { study } = await openStudy(name, 'plan', options);
  const { points, objectives } = study;
  return {
    study: study.name,
    description: study.description,
    parameters: Object.fromEntries(
      [...points.parameters].flatMap(([parameter, { unit, derived, values }]) =>
        derived ? [] : [[parameter, { unit, count: values?.length }]],
      ),
    ),
    stages: Object.fromEntries(
      study.stages.map(({ name: stage, tool, fidelity, metrics }) => [
        stage,
        { tool, fidelity, metrics: Object.keys(metrics) },
      ]),
    ),
    minimize: objectives.minimize.map(({ text }) => text),
    maximize: objectives.maximize.map(({ text }) => text),
  };
}
