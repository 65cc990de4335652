import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import { isWithin } from '../../../cache/paths.js';
import { scalar } from '../../../tools/options.js';
import { EXPERIMENT_LEDGER } from '../harness/budget.js';
import { fixedPart, isGlob } from '../harness/patterns.js';
import { stagesUpTo } from '../harness/selection.js';
import { toValues } from '../store/metric.js';
import type { Value } from '../store/record.js';
import { StudyDocument } from '../study/document.js';
import { UserError } from '../study/errors.js';
import { budgetSchema } from '../study/schema.js';
import type { Candidate } from '../study/space.js';
import type { Stage } from '../study/stage.js';
import type { Study } from '../study/study.js';
import type { Fail } from '../study/values.js';
import { expressionIn } from './base.js';
import type { Context } from './dossier.js';
import { planOf } from './freeze.js';
import { findRepository } from './git.js';
import { PARAMETERS_FILE } from './patch.js';
import { parametersOf, Points, scalarOf } from './points.js';
import { checked, Refusal, some } from './refusal.js';
import type { ExperimentSpec } from './types.js';

const names = z.array(z.string().min(1));
const value = z.union([z.string(), z.number(), z.boolean()]);
const point = z.record(z.string(), scalar);

const specSchema = z.strictObject({
  goal: z
    .union([
      z.string().transform((description) => ({ description, minimize: undefined, maximize: undefined })),
      z.strictObject({ description: z.string().optional(), minimize: names.optional(), maximize: names.optional() }),
    ])
    .default({}),
  capabilities: z
    .strictObject({
      stages: names.min(1).optional(),
      parameters: z.union([names, z.record(z.string(), z.array(value).min(1))]).optional(),
      files: names.optional(),
    })
    .default({}),
  policy: z
    .strictObject({
      candidates: z.int().positive().default(100_000),
      patchBytes: z
        .int()
        .nonnegative()
        .max(64 << 20)
        .default(1 << 20),
      commit: z.boolean().default(true),
      branch: z.string().min(1).optional(),
    })
    .prefault({}),
  budget: budgetSchema.optional(),
  baseline: point.optional(),
});

type Spec = z.output<typeof specSchema>;

const FEWEST_IN_RANGE = 8;

function stagesOf(study: Study, wanted: string[] | undefined): Stage[] {
  const all = study.stages.map(({ name }) => name);
  const unknown = wanted?.find((name) => !all.includes(name));
  if (unknown !== undefined) throw new Refusal('invalid', `there is no stage "${unknown}"`, some(all));
  const needed = new Set((wanted ?? all).flatMap((name) => [...stagesUpTo(study, name).keys()]));
  const stages = study.stages.filter(({ name }) => needed.has(name));
  for (const { run } of stages) if (run?.unset) throw run.unset;
  return stages;
}

function compactly(values: Value[]): Context['parameters'][string] {
  const [first = 0, second = 0] = values as number[];
  const step = second - first;
  const isEven = values.every((one, index) => Number.isSafeInteger(one) && one === first + index * step);
  return isEven && step > 0 && values.length >= FEWEST_IN_RANGE
    ? { range: [first, values.at(-1) as number], step }
    : { values };
}

function allowedValues(
  study: Study,
  wanted: Spec['capabilities']['parameters'],
  hasBaseline: boolean,
): Context['parameters'] {
  const parameters = parametersOf(study);
  const all = [...parameters.keys()];
  const varied = Array.isArray(wanted) ? wanted : wanted ? Object.keys(wanted) : all;
  const unknown = varied.find((name) => !parameters.has(name));
  if (unknown !== undefined) throw new Refusal('invalid', `there is no parameter "${unknown}" to vary`, some(all));
  const allowed: Context['parameters'] = {};
  for (const [name, parameter] of parameters) {
    if (!varied.includes(name)) {
      if (hasBaseline || parameter.values.length === 1) continue;
      throw new Refusal('invalid', `${name} is not varied, and no baseline gives its value`, 'a `baseline`');
    }
    const fail: Fail = (message) => new Refusal('invalid', `${name}: ${message}`, some(parameter.values));
    const given = Array.isArray(wanted) ? undefined : wanted?.[name]?.map((one) => scalarOf(one, parameter, fail));
    const outside = given?.find((one) => !parameter.values.includes(one));
    if (outside !== undefined) throw fail(`the study does not list ${outside}`);
    const values = (given ?? parameter.values).map((one) => toValues({ one }).one as Value);
    allowed[name] = { unit: parameter.unit, ...compactly(values) };
  }
  return allowed;
}

function baselineOf(study: Study, given: Spec['baseline']): Context['baseline'] {
  const { points } = study;
  const valuesOf = (candidate: Candidate): Record<string, Value> => {
    const values = toValues(candidate.values);
    return Object.fromEntries([...points.space.parameters.keys()].map((name) => [name, values[name] as Value]));
  };
  const accepted = (values: z.output<typeof point>, baseline?: Context['baseline']): Context['baseline'] => {
    const legal = {
      parameters: allowedValues(study, undefined, false),
      exclude: points.space.exclusionTexts,
      baseline,
    };
    return valuesOf(new Points(study, legal).accept(toValues(values)));
  };
  if (given) return accepted(given);
  const own = points.baseline ?? (points.size === 1n ? points.first(1)[0] : undefined);
  const [path, shown] = [join(study.folder, PARAMETERS_FILE), join(dirname(study.file), PARAMETERS_FILE)];
  if (!existsSync(path)) return own && valuesOf(own);
  // From any other point, the next commit would undo the last one's parameters.
  try {
    const selected = point.safeParse(new StudyDocument(path, shown).value);
    if (!selected.success) throw new UserError('it does not hold values by name');
    return accepted(selected.data, own && valuesOf(own));
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    throw new Refusal(
      'invalid',
      `${shown} cannot be the baseline: ${error instanceof Refusal ? error.refused.message : error.message}`,
      'the same call once that file is corrected or deleted, or with a `baseline` (the command takes it in --spec)',
    );
  }
}

function goalOf(study: Study, given: Spec['goal'], stages: string[], hasBaseline: boolean): Context['goal'] {
  const isOwn = given.minimize !== undefined || given.maximize !== undefined;
  const texts = (direction: 'minimize' | 'maximize'): string[] =>
    isOwn ? (given[direction] ?? []) : study.objectives[direction].map(({ text }) => text);
  const goal = {
    description: given.description ?? study.description,
    minimize: texts('minimize'),
    maximize: texts('maximize'),
  };
  for (const text of [...goal.minimize, ...goal.maximize]) {
    const fail: Fail = (message) =>
      new Refusal('invalid', `the objective ${text}: ${message}`, `a \`goal\` over the metrics of ${some(stages)}`);
    const read = expressionIn(study, text, hasBaseline, fail);
    const beyond = [...read.stages, ...read.baselineStages].find((name) => !stages.includes(name));
    if (beyond !== undefined) throw fail(`${beyond} is not among the permitted stages`);
  }
  return goal;
}

/** Checks what is asked for against the study, and fills in the defaults. */
export function contextOf(study: Study, id: string, given: ExperimentSpec): Context {
  const { goal, capabilities, policy, ...spec } = checked(specSchema, given);
  const { workspace: root, folder } = study;
  const stages = stagesOf(study, capabilities.stages);
  const permitted = stages.map(({ name }) => name);
  const tools = study.stages.filter(({ run }) => run).map(({ name }) => name);
  const idle = Object.keys(spec.budget?.stages ?? {}).find((name) => !tools.includes(name));
  if (idle !== undefined) throw new Refusal('invalid', `budget: no stage "${idle}" runs a tool`, some(tools));
  const { files: patterns = [] } = capabilities;
  const stray = patterns.find((pattern) => pattern.startsWith('/') || !isWithin(resolve(folder, pattern), root));
  if (stray !== undefined)
    throw new Refusal('invalid', `${stray} cannot be permitted`, "paths from the study's folder, within the workspace");
  const lost = patterns.find(
    (pattern) => !existsSync(resolve(folder, isGlob(pattern) ? fixedPart(pattern) : dirname(pattern))),
  );
  if (lost !== undefined)
    throw new Refusal(
      'invalid',
      `${lost} matches no file, and lies in no folder that exists`,
      `paths from the study's folder, ${dirname(study.file)}`,
    );

  const created = new Date().toISOString();
  const repository = findRepository(root, policy.branch);
  const baseline = baselineOf(study, spec.baseline);
  const budget = spec.budget ?? study.budget;
  return {
    study: study.name,
    created,
    goal: goalOf(study, goal, permitted, baseline !== undefined),
    policy: { ...policy, branch: repository && (repository.branch ?? `nx-eda/${id}`) },
    head: repository?.head,
    baseline,
    parameters: allowedValues(study, capabilities.parameters, baseline !== undefined),
    exclude: study.points.space.exclusionTexts,
    stages: Object.fromEntries(
      stages.map(({ name, tool, fidelity, after, metrics }) => [name, { tool, fidelity, after, metrics }]),
    ),
    files: { patterns, paths: [] },
    root,
    top: repository?.top ?? root,
    file: join(root, study.file),
    plan: planOf(study),
    budget: { ...budget, ledger: budget?.ledger ?? EXPERIMENT_LEDGER + id },
    running: permitted.filter((name) => tools.includes(name)),
  };
}
