import { z } from 'zod';
import type { Metrics, MetricSpec, Tool } from '../../../tools/tool.js';
import type { Path, StudyDocument } from './document.js';
import { suggest, type UserError } from './errors.js';
import type { Expression } from './expression/compile.js';
import { count, LIMITS } from './limits.js';
import { commonSchema, commonShape, fixedShape, formulaShape, identifier, structureShape } from './schema.js';
import type { CommonOptions, Computed, StudySpec } from './schema.js';
import { Template } from './template.js';
import { loadTool, type LoadedTool } from './tools.js';
import { keysOf, validate } from './validate.js';
import { combinations, productSize, readSweep, type Fail, type Parameter, type Point } from './values.js';

export interface Stage {
  name: string;
  /** As the study writes it. */
  tool: string;
  fidelity?: string;
  axes: ReadonlyMap<string, Parameter>;
  /** One for each combination of the axes; without `each`, one that is empty. */
  members: readonly Point[];
  metrics: Metrics;
  needs: readonly string[];
  /** The stages without whose returns it cannot start: `needs`, and those that its paths or formulas read. */
  requires: string[];
  /** `requires`, and the stages that its gates and limits read. */
  after: string[];
  /** The stages of the baseline that its expressions read. */
  afterBaseline: string[];
  when: Expression[];
  limits: Expression[];
  formulas: Map<string, Expression>;
  /** Absent for a formula. */
  run?: ToolUse;
}

export interface ToolUse {
  wrapper: LoadedTool;
  /** The wrappers whose parsers it borrows, by the name that the study writes. */
  borrowed: ReadonlyMap<string, LoadedTool>;
  options: Template<unknown>;
  common: Template<CommonOptions>;
  /** The parameters and axes that reach the tool as environment variables. */
  params: readonly string[];
  /** Every name that its verbatim options mention. */
  mentioned: readonly string[];
  views: readonly string[];
  repeats: { count: number; when: Expression[] };
  /** An environment variable that its options or views name is not set. */
  unset?: UserError;
}

/** A stage whose expressions are still text, since they may read stages that come later. */
export interface Draft {
  stage: Stage;
  formulas: Record<string, Computed>;
  repeatWhen: readonly string[];
}

export interface StageContext {
  spec: StudySpec;
  document: StudyDocument;
  parameters: ReadonlyMap<string, Parameter>;
  /** A candidate's values, at which options are first checked. */
  sample: Point;
  workspace: string;
  folder: string;
  env: NodeJS.ProcessEnv;
}

const TARGETS = ['screen', 'plan', 'bind', 'explore', 'b', 'e', 'l', 's', 't'];
const VIOLATIONS: Metrics = { violations: { better: 'lower' } };
/** Variables that bash or the loader acts on, or sets itself. */
const RESERVED_VARIABLE =
  /^(PATH|HOME|TMPDIR|IFS|ENV|PWD|OLDPWD|SHELLOPTS|SHLVL|RANDOM|SECONDS|LINENO|E?UID|PPID|GROUPS|OPTIND|PS4|_|BASH\w*|LD_\w+)$/;

function pick(written: object, keep: (key: string) => boolean): Record<string, unknown> {
  return Object.fromEntries(Object.entries(written).filter(([key]) => keep(key)));
}

export async function readStage(name: string, context: StageContext): Promise<Draft> {
  const { spec, document, parameters } = context;
  const at =
    (...path: Path): Fail =>
    (message) =>
      document.error(['stages', name, ...path], message);
  const written = spec.stages[name] as StudySpec['stages'][string];
  if (TARGETS.includes(name))
    throw at()(
      `"${name}" is the name of a target, or one of Nx's short forms. Rename the stage, say to "${name}_stage".`,
    );
  if (name === 'baseline' || name === 'env' || name in Object.prototype)
    throw at()(`a stage cannot be named "${name}"`);

  const axes = new Map<string, Parameter>();
  for (const [axis, sweep] of Object.entries(written.each ?? {})) {
    if (parameters.has(axis)) throw at('each', axis)(`${axis} is already a parameter`);
    axes.set(axis, readSweep(sweep, LIMITS.members, at('each', axis)));
    if (!axes.get(axis)?.values) throw at('each', axis)(`${axis} needs \`values\` or a \`range\``);
  }
  const size = productSize(axes.values());
  if (size > LIMITS.members)
    throw at('each')(`${count(size)} members are more than the limit of ${count(LIMITS.members)}`);

  const needs = written.needs ?? [];
  const rest = pick(written, (key) => !Object.hasOwn(structureShape, key));
  const requires = [
    ...needs.map((stage, index) => ({ stage, path: ['needs', index] as Path })),
    ...upstreamPaths(rest, []),
  ];
  for (const { stage, path } of requires) {
    if (!Object.hasOwn(spec.stages, stage))
      throw at(...path)(`unknown stage "${stage}". ${suggest(stage, Object.keys(spec.stages))}`);
  }
  const stage: Stage = {
    name,
    tool: written.tool,
    fidelity: written.fidelity,
    axes,
    members: [...combinations(axes)],
    metrics: VIOLATIONS,
    needs,
    requires: requires.map((required) => required.stage),
    after: [],
    afterBaseline: [],
    when: [],
    limits: [],
    formulas: new Map(),
  };
  if (written.tool !== 'formula') return readToolStage(stage, rest, context, at);

  const { metrics } = checked(z.strictObject(formulaShape), rest, Object.keys(structureShape), name, document);
  if ('violations' in metrics)
    throw at('metrics', 'violations')('every stage counts its own violations. Use `limits`.');
  const specs = Object.entries(metrics).map(([metric, computed]): [string, MetricSpec] => [
    metric,
    typeof computed === 'string' ? {} : { unit: computed.unit, better: computed.better },
  ]);
  stage.metrics = { ...Object.fromEntries(specs), ...VIOLATIONS };
  return { stage, formulas: metrics, repeatWhen: [] };
}

function checked<Output>(
  schema: z.ZodType<Output>,
  value: unknown,
  siblings: string[],
  stage: string,
  document: StudyDocument,
): Output {
  const result = validate(schema, value, siblings);
  if ('data' in result) return result.data;
  throw document.error(['stages', stage, ...result.problem.path], result.problem.message, result.problem.part);
}

/** Every `{ stage, path }` among the options. */
function upstreamPaths(value: unknown, path: Path): Array<{ stage: string; path: Path }> {
  if (typeof value !== 'object' || value === null) return [];
  if ('stage' in value && 'path' in value) return [{ stage: String(value.stage), path: [...path, 'stage'] }];
  return Object.entries(value).flatMap(([key, item]) =>
    upstreamPaths(item, [...path, Array.isArray(value) ? Number(key) : key]),
  );
}

/** A user's wrapper may drop unknown keys, which would hide a misspelt one. */
function strict({ options }: Tool): z.ZodType {
  return options instanceof z.ZodObject && !options.def.catchall ? options.strict() : options;
}

function declaredMetrics({ metrics }: Tool, options: unknown): Metrics {
  return (typeof metrics === 'function' ? metrics(options) : metrics) ?? {};
}

async function readToolStage(
  stage: Stage,
  written: object,
  context: StageContext,
  at: (...path: Path) => Fail,
): Promise<Draft> {
  const { spec, document, workspace, folder, env } = context;
  const wrapper = await loadTool(stage.tool, folder, workspace, at('tool'));
  const { tool } = wrapper;
  const general = Object.keys({ ...structureShape, ...fixedShape, ...commonShape });
  const clash = keysOf(tool.options).find((key) => general.includes(key));
  if (clash) throw at('tool')(`the wrapper has an option "${clash}", which every stage has already`);

  const names = new Map([...context.parameters, ...stage.axes]);
  const shared = { document, path: ['stages', stage.name], names, env };
  const fixed = checked(z.object(fixedShape), written, [], stage.name, document);
  const options = new Template(
    pick(written, (key) => !general.includes(key)),
    strict(tool),
    {
      ...shared,
      siblings: general,
      isVerbatim: ([key]) => tool.verbatim?.includes(String(key)) ?? false,
    },
  );
  const common = new Template(
    pick(written, (key) => Object.hasOwn(commonShape, key)),
    commonSchema,
    {
      ...shared,
      isVerbatim: ([key, , field]) =>
        key === 'denied' || (key === 'metrics' && (field === 'regex' || field === 'unit')),
    },
  );
  const sample = { ...context.sample, ...stage.members[0] };
  const [sampleOptions, sampleCommon] = [options.check(sample), common.check(sample)];

  for (const [index, name] of (fixed.params ?? []).entries()) {
    if (!names.has(name)) throw at('params', index)(`unknown parameter "${name}". ${suggest(name, names.keys())}`);
  }
  const mentioned = sampleOptions === undefined ? [] : (tool.mentions?.(sampleOptions) ?? []);
  const params = [...new Set([...(fixed.params ?? []), ...mentioned.filter((name) => names.has(name))])];
  const reserved = params.find((name) => RESERVED_VARIABLE.test(name));
  if (reserved) throw at()(`${reserved} cannot reach a tool as a variable, because the shell has its own. Rename it.`);
  for (const [index, set] of (fixed.views ?? []).entries()) {
    const sets = Object.keys(spec.views ?? {});
    if (!sets.includes(set)) throw at('views', index)(`unknown view set "${set}". ${suggest(set, sets)}`);
  }
  for (const member of sampleCommon ? stage.members : []) {
    const corner = common.check({ ...sample, ...member })?.corner;
    const corners = Object.keys(spec.corners ?? {});
    if (corner !== undefined && corners.length > 0 && !corners.includes(corner)) {
      throw at('corner')(`unknown corner "${corner}". ${suggest(corner, corners)}`);
    }
  }

  const borrowed = new Map<string, LoadedTool>();
  const metrics: Record<string, MetricSpec> = { ...declaredMetrics(tool, sampleOptions) };
  for (const [index, { tool: name }] of (sampleCommon?.parse ?? []).entries()) {
    const lender = await loadTool(name, folder, workspace, at('parse', index, 'tool'));
    if (!lender.tool.parseFiles) throw at('parse', index, 'tool')(`${name} has no parser to lend`);
    borrowed.set(name, lender);
    Object.assign(metrics, declaredMetrics(lender.tool, undefined));
  }
  for (const [name, { unit, better, optional }] of Object.entries(sampleCommon?.metrics ?? {})) {
    if (!identifier.safeParse(name).success) throw at('metrics', name)("a metric's name has letters, digits and _");
    if (Object.hasOwn(metrics, name))
      throw at('metrics', name)(`${stage.tool} reports ${name} itself. Choose another name.`);
    metrics[name] = { unit, better, optional };
  }
  stage.metrics = { ...metrics, ...VIOLATIONS };

  const repeats = typeof fixed.repeats === 'object' ? fixed.repeats : { count: fixed.repeats ?? 0, when: [] };
  const [views, unset] = [fixed.views ?? [], options.unset ?? common.unset];
  stage.run = {
    wrapper,
    borrowed,
    options,
    common,
    params,
    mentioned,
    views,
    repeats: { count: repeats.count, when: [] },
    unset,
  };
  return { stage, formulas: {}, repeatWhen: repeats.when ?? [] };
}
