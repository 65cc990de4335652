import { basename, dirname, relative } from 'node:path';
import { z } from 'zod';
import { canonicalJson, digestOf, type Digest } from '../../../cache/hash.js';
import { readPoints, type Points } from './candidates.js';
import { StudyDocument, type Path } from './document.js';
import { lookalike, suggest } from './errors.js';
import { compileExpression, type Expression } from './expression/compile.js';
import { expressionsOf, linkStages, namesInRequests } from './link.js';
import { STUDY_NAME, studySchema, studyShape, type Budget, type StudySpec } from './schema.js';
import { readStage, type Draft, type Stage } from './stage.js';
import { Template } from './template.js';
import { checkTolerances } from './tolerance.js';
import { validate } from './validate.js';
import type { CornerSpec, ViewSetSpec } from './views/schema.js';

const LONGEST_SETTING = 10_000;

export interface Study {
  name: string;
  description?: string;
  /** Absolute: the root whose layout work folders mirror, and the study's folder. */
  workspace: string;
  folder: string;
  /** From the workspace root. */
  file: string;
  /** Of what the file says, whatever its comments and key order. */
  definition: Digest;
  /** What the file says, by path. */
  settings: Record<string, string>;
  points: Points;
  corners: Record<string, CornerSpec>;
  views: Map<string, Template<ViewSetSpec>>;
  /** Files, folders and globs, less those with a variable that is not set here. */
  confidential: readonly string[];
  /** A mark, of files or of a view set, that has such a variable. */
  unsetMark?: string;
  /** In an order in which they can run. */
  stages: readonly Stage[];
  budget?: Budget;
  objectives: { minimize: Expression[]; maximize: Expression[] };
  tolerances?: Record<string, string>;
  pass: 'all' | 'any';
  /** The environment variables that its options name. */
  variables: ReadonlyMap<string, string>;
}

/** Reads and checks a study file. Throws a `UserError` with file, line and cause. */
export async function loadStudy(path: string, workspace: string, env: NodeJS.ProcessEnv): Promise<Study> {
  const [folder, file] = [dirname(path), relative(workspace, path)];
  const document = new StudyDocument(path, file);
  if (document.value === null) throw document.error([], 'the file is empty. A study needs `stages`.');
  // View sets are validated once their variables are expanded.
  const result = validate(
    studySchema.extend({ views: z.record(studyShape.views.unwrap().keyType, z.unknown()).optional() }),
    document.value,
  );
  if ('problem' in result) throw document.error(result.problem.path, result.problem.message, result.problem.part);
  const spec = result.data as StudySpec;
  const name = spec.name ?? basename(folder);
  if (!STUDY_NAME.test(name))
    throw document.error([], `the folder's name, "${name}", cannot be a study's. Give it a \`name\`.`);
  if (Object.keys(spec.stages).length === 0) throw document.error(['stages'], 'a study needs at least one stage');

  let unsetMark: string | undefined;
  const views = new Map<string, Template<ViewSetSpec>>();
  for (const [set, written] of Object.entries(spec.views ?? {})) {
    const context = { document, path: ['views', set], names: new Map(), env, isVerbatim: () => false };
    const template = new Template(written, studyShape.views.unwrap().valueType, context);
    template.check({});
    views.set(set, template);
    if (template.unset && (written as { confidential?: unknown }).confidential) unsetMark ??= `the view set ${set}`;
  }

  const confidential = (spec.confidential ?? []).flatMap((written, index) => {
    const context = { document, path: ['confidential', index], names: new Map(), env, isVerbatim: () => false };
    const template = new Template(written, z.string(), context);
    if (template.unset) unsetMark ??= written;
    return template.unset ? [] : template.resolve({});
  });

  const points = await readPoints(spec, document, workspace, folder);
  const context = {
    spec,
    document,
    parameters: points.parameters,
    sample: points.first(1)[0]?.values ?? {},
    workspace,
    folder,
    env,
  };
  const drafts: Draft[] = [];
  for (const stage of Object.keys(spec.stages)) drafts.push(await readStage(stage, context));
  const vocabulary = {
    parameters: points.parameters,
    stages: new Map(drafts.map(({ stage }) => [stage.name, stage])),
    hasBaseline: points.baseline !== undefined,
  };
  const stages = linkStages(drafts, spec, vocabulary, document);
  for (const stage of stages) inheritViews(stage, vocabulary.stages, views);

  const objectivesOf = (direction: 'minimize' | 'maximize'): Expression[] =>
    (spec.objectives?.[direction] ?? []).map((text, index) =>
      compileExpression(text, vocabulary, (message) => document.error(['objectives', direction, index], message)),
    );
  const objectives = { minimize: objectivesOf('minimize'), maximize: objectivesOf('maximize') };
  const goals = [...objectives.minimize, ...objectives.maximize];
  checkBudget(spec, stages, document);
  checkTolerances(spec.tolerances ?? {}, stages, goals, document);
  checkUse(points, stages, goals, spec, document);

  const templates = [...views.values(), ...stages.flatMap(({ run }) => (run ? [run.options, run.common] : []))];
  return {
    name,
    description: spec.description,
    workspace,
    folder,
    file,
    definition: digestOf(document.value),
    settings: Object.fromEntries(settingsOf(document.value, '')),
    points,
    corners: spec.corners ?? {},
    views,
    confidential,
    unsetMark,
    stages,
    budget: spec.budget,
    objectives,
    tolerances: spec.tolerances,
    pass: spec.pass ?? (goals.length > 0 ? 'any' : 'all'),
    variables: new Map(templates.flatMap(({ variables }) => [...variables])),
  };
}

/** A list is one value, and a very long value stands as its digest. */
function settingsOf(value: unknown, path: string): Array<[string, string]> {
  if (typeof value === 'object' && value !== null && !Array.isArray(value))
    return Object.keys(value)
      .sort()
      .flatMap((key) => settingsOf(Reflect.get(value, key), path ? `${path}.${key}` : key));
  const text = typeof value === 'string' ? value : canonicalJson(value);
  return [[path, text.length > LONGEST_SETTING ? digestOf(text) : text]];
}

function inheritViews({ run, needs }: Stage, stages: ReadonlyMap<string, Stage>, views: Study['views']): void {
  if (!run) return;
  if (run.views.length === 0 && run.wrapper.tool.inheritsViews) {
    run.views = [...new Set(needs.flatMap((name) => stages.get(name)?.run?.views ?? []))];
  }
  for (const set of run.views) run.unset ??= views.get(set)?.unset;
}

function checkBudget({ budget }: StudySpec, stages: readonly Stage[], document: StudyDocument): void {
  const names = stages.filter(({ run }) => run).map(({ name }) => name);
  const unknown = Object.keys(budget?.stages ?? {}).find((name) => !names.includes(name));
  if (unknown === undefined) return;
  throw document.error(
    ['budget', 'stages', unknown],
    `no stage "${unknown}" runs a tool. ${suggest(unknown, names)}`,
    'key',
  );
}

function checkUse(
  points: Points,
  stages: readonly Stage[],
  goals: Expression[],
  spec: StudySpec,
  document: StudyDocument,
): void {
  if (stages.some(({ run }) => run?.options.unset)) return;
  const expressions = [...goals, ...stages.flatMap(expressionsOf)];
  const used = new Set([...stages.flatMap(namesInRequests), ...expressions.flatMap(({ names }) => [...names])]);
  const excluding = new Set(points.reads.exclude);
  for (const [name, reads] of [...points.reads.derived].reverse()) {
    for (const set of [used, excluding]) if (set.has(name)) for (const read of reads) set.add(read);
  }
  const unused = [...points.parameters].findLast(
    ([name, { derived }]) => !used.has(name) && !(derived && excluding.has(name)),
  );
  if (!unused) return;
  const [name, { derived }] = unused;
  const path: Path = derived
    ? ['derived', name]
    : spec.parameters?.[name] === undefined
      ? ['candidates', 0, name]
      : ['parameters', name];
  const mentioned = stages.flatMap(({ run }) => run?.mentioned ?? []).filter((word) => !points.parameters.has(word));
  const near = lookalike(name, mentioned);
  const help = near === undefined ? '' : ` A stage mentions $${near}.`;
  throw document.error(
    path,
    `nothing uses ${name}. Write $${name} in a stage, or list it in \`params\`.${help}`,
    'key',
  );
}
