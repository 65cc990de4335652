import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import type * as Library from '../../plugins/eda/index.js';
import { commands } from './faults.js';
import { repository } from './system.js';
import { cleanEnv, study, type Workspace } from './workspace.js';

export const library: typeof Library = await import(join(repository, 'dist/bundle/index.js'));

/** A design's size is its first line times `n`, and its speed is `n`. */
export const MEASURE = {
  run: 'echo "size $(($(head -1 rtl/design.txt) * n))"',
  inputs: ['rtl/'],
  metrics: { size: { regex: 'size (\\d+)' } },
  fidelity: 'F1',
};

export const DESIGN = '10\na\nb\nc\nd\nend\n';

export function sized(size: number) {
  return { 'rtl/design.txt': DESIGN.replace('10', String(size)) };
}

export function sizeStudy(rest: object = {}, stages: Record<string, object> = {}, site: object = {}) {
  const text = commands(
    { measure: MEASURE, ...stages },
    { parameters: { n: [1, 2, 3] }, objectives: { minimize: ['measure.size'] }, ...rest },
  );
  return study(text, { 'rtl/design.txt': DESIGN }, site);
}

export function git(workspace: Workspace, ...args: string[]) {
  return execFileSync('git', args, { cwd: workspace.root, env: cleanEnv(workspace.env), encoding: 'utf8' }).trimEnd();
}

export function inGit(workspace: Workspace) {
  Object.assign(workspace.env, { GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' });
  for (const role of ['AUTHOR', 'COMMITTER'])
    Object.assign(workspace.env, { [`GIT_${role}_NAME`]: 'test', [`GIT_${role}_EMAIL`]: 'test@example.invalid' });
  workspace.write({ '.gitignore': 'node_modules\nresults\nignored*\n' });
  git(workspace, 'init', '-q', '-b', 'main');
  git(workspace, 'add', '.');
  git(workspace, 'commit', '-qm', 'Start');
  return workspace;
}

async function closing(opening: Promise<Library.Experiment>) {
  const experiment = await opening;
  onTestFinished(() => experiment.close());
  return experiment;
}

export function create(workspace: Workspace, spec: Library.ExperimentSpec = {}, work?: Library.WorkOptions['work']) {
  const options = { cwd: workspace.root, env: cleanEnv(workspace.env), work };
  return closing(library.createExperiment('s', { capabilities: { files: ['rtl/'] }, ...spec }, options));
}

export function open(workspace: Workspace, id: string) {
  return closing(library.openExperiment(id, { cwd: workspace.root, env: cleanEnv(workspace.env) }));
}

export function idsOf({ candidates }: Library.Submission) {
  return candidates.map((one) => {
    if ('refused' in one) throw new Error(one.refused.message);
    return one.id;
  });
}

export async function evaluate(experiment: Library.Experiment, ...proposals: Library.Proposal[]) {
  return (await experiment.wait({ candidates: idsOf(await experiment.submit(proposals)) })).candidates;
}

/** An experiment whose selected candidate has these files. */
export async function selected(workspace: Workspace, patch: Library.Proposal['patch'], spec?: Library.ExperimentSpec) {
  const experiment = await create(workspace, spec);
  const [candidate] = await evaluate(experiment, { parameters: { n: 1 }, patch });
  await experiment.select(candidate!.id);
  return { experiment, id: candidate!.id };
}
