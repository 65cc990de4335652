import { dirname, join, relative } from 'node:path';
import type { ProjectConfiguration, TargetConfiguration } from '@nx/devkit';
import { Digests } from '../../../cache/digests.js';
import { declaredInputs } from '../harness/declared.js';
import { Snapshot } from '../harness/snapshot.js';
import { stagesUpTo } from '../harness/selection.js';
import { UserError } from '../study/errors.js';
import type { Candidate } from '../study/space.js';
import { loadStudy, type Study } from '../study/study.js';

type Projects = Record<string, Omit<ProjectConfiguration, 'root'>>;
type Targets = Record<string, TargetConfiguration>;

/** Nx does not load a graph of many thousand targets in good time. */
const MOST_CANDIDATE_PROJECTS = 200;
const RESULT_FILES = ['summary.json', 'summary.md', 'records.jsonl', 'results.csv', 'junit.xml', 'report.html'];

const DESCRIPTIONS = {
  screen: 'Send all candidates through all stages',
  plan: 'Say what would run, why, and what it should cost',
  explore: 'Spend a budget on the most promising candidates',
  bind: 'Check the view sets and pin their digests in views.lock',
};

/** Nx's own cache is off: it cannot see all that a key covers, and the executor keeps its own. */
function target(
  executor: keyof typeof DESCRIPTIONS,
  file: string,
  rest: TargetConfiguration,
  description = DESCRIPTIONS[executor],
): TargetConfiguration {
  return {
    executor: `nx-eda:${executor}`,
    cache: false,
    inputs: [`{workspaceRoot}/${file}`],
    outputs: [],
    ...rest,
    options: { study: `./${file}`, ...(rest.options as object | undefined) },
    metadata: { description, technologies: ['nx-eda'] },
  };
}

/** The projects of one study by their roots: its own and its candidates'. `taken` has the names in use, and gets these. */
export async function projectsOf(
  { path, name, stages }: { path: string; name: string; stages: readonly string[] },
  workspace: string,
  taken: Set<string>,
  isTwin: boolean,
): Promise<Projects> {
  const file = relative(workspace, path);
  const root = dirname(file);
  const project = (targets: Targets): Projects => ({
    [root]: { name, projectType: 'application', tags: ['nx-eda:study'], targets },
  });
  const general: Targets = {
    screen: target('screen', file, {}),
    plan: target('plan', file, {}),
    explore: target('explore', file, { outputs: [`{workspaceRoot}/results/${name}/explore`] }),
    bind: target('bind', file, { outputs: ['{projectRoot}/views.lock'] }),
  };
  try {
    if (isTwin) throw new UserError('another study has its name');
    const study = await loadStudy(path, workspace, process.env);
    const candidates = study.points.first(MOST_CANDIDATE_PROJECTS + 1);
    const inputs = inputsFinder(study);
    const all = inputs(undefined, candidates);
    const targets: Targets = {
      screen: { ...general.screen, inputs: all, outputs: outputs(name, true) },
      plan: { ...general.plan, inputs: all },
      explore: { ...general.explore, inputs: all },
      bind: { ...general.bind, inputs: all },
    };
    for (const { name: stage } of study.stages) {
      const whole = stagesUpTo(study, stage).size === study.stages.length;
      const rest = { options: { stage }, inputs: inputs(stage, candidates), outputs: outputs(name, whole) };
      targets[stage] = target('screen', file, rest, `Send all candidates up to ${stage}`);
    }
    const projects = project(targets);
    for (const candidate of candidates.length > MOST_CANDIDATE_PROJECTS ? [] : candidates) {
      const own = `${name}-${candidate.name}`;
      if (taken.size === taken.add(own).size) continue;
      projects[join(root, '.candidates', candidate.name)] = {
        name: own,
        projectType: 'library',
        tags: ['nx-eda:candidate'],
        implicitDependencies: [name],
        targets: candidateTargets(study, candidate, inputs),
      };
    }
    return projects;
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    const named = stages.filter((stage) => /^[\w-]+$/.test(stage));
    return project({
      ...Object.fromEntries(named.map((stage) => [stage, target('screen', file, { options: { stage } })])),
      ...general,
    });
  }
}

function candidateTargets(study: Study, candidate: Candidate, inputs: InputsFinder): Targets {
  const targets: Targets = {};
  for (const { name: stage, after } of study.stages) {
    const rest: TargetConfiguration = {
      options: { stage, candidate: candidate.id },
      dependsOn: after.map((earlier) => ({ target: earlier, params: 'forward' })),
      inputs: inputs(stage, [candidate]),
      outputs: [`{workspaceRoot}/results/${study.name}/partial/artifacts/${candidate.name}/${stage}`],
    };
    targets[stage] = target('screen', study.file, rest, `Send this candidate up to ${stage}`);
  }
  return targets;
}

function outputs(study: string, whole: boolean): string[] {
  const folder = `{workspaceRoot}/results/${study}`;
  return whole ? [...RESULT_FILES, 'artifacts'].map((name) => `${folder}/${name}`) : [`${folder}/partial`];
}

type InputsFinder = (
  last: string | undefined,
  candidates: readonly Candidate[],
) => NonNullable<TargetConfiguration['inputs']>;

/** The inputs of a stage and of those that it waits for. Nx cannot name a file outside the workspace, only its variable. */
function inputsFinder(study: Study): InputsFinder {
  const snapshot = new Snapshot(new Digests(new Map()), join(study.workspace, 'results'));
  const declared = declaredInputs(study, snapshot, process.env);
  const known = new Map<string, Set<string>>();
  return (last, candidates) => {
    const paths = [...stagesUpTo(study, last).values()].flatMap((stage) => {
      const key = `${stage.name}:${candidates.length === 1 ? candidates[0]?.id : ''}`;
      if (!known.has(key)) known.set(key, declared(stage, candidates));
      return [...(known.get(key) ?? [])];
    });
    const files = [...new Set(paths)].flatMap((path) => {
      const inside = relative(study.workspace, path);
      return inside.startsWith('../') ? [] : [join('{workspaceRoot}', inside, path.endsWith('/') ? '**/*' : '')];
    });
    return [...files.sort(), ...[...study.variables.keys()].map((env) => ({ env }))];
  };
}
