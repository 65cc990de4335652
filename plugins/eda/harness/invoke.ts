import { basename, isAbsolute } from 'node:path';
import { scalarText, type Scalar } from '../../../tools/options.js';
import { StageFailure, type Context, type Invocation, type Upstream, type ViewSet } from '../../../tools/tool.js';
import type { CommonOptions } from '../study/schema.js';
import type { Stage, ToolUse } from '../study/stage.js';
import type { Point } from '../study/values.js';
import type { CheckedSet } from '../study/views/views.js';
import type { RequestFiles } from './files.js';
import type { Provided } from './prepared.js';
import { asFailure } from './read.js';
import type { Session } from './session.js';

/** What a wrapper is told of its request, and the checked view sets in it. */
export async function contextOf(
  session: Session,
  stage: Stage,
  point: Point,
  upstream: readonly Provided[],
  files: RequestFiles,
  embedded: boolean,
): Promise<{ context: Context; sets: CheckedSet[] }> {
  const use = stage.run as ToolUse;
  const options = use.common.resolve(point);
  const needed = upstream.filter((provided) => stage.needs.includes(provided.stage));
  const corner = options.corner ?? (use.wrapper.tool.inheritsViews ? inheritedCorner(needed) : undefined);
  const sets: CheckedSet[] = [];
  for (const name of use.views) sets.push(await (await session.views()).use(name, corner));
  for (const { name } of sets.filter(({ unchecked }) => unchecked.length > 0)) {
    session.warnings.add(
      `Parts of the view set ${name} are unchecked: \`nx run ${session.study.name}:bind\` lists them.`,
    );
  }

  const temperatures = new Map<number, string>();
  const noteTemperatures = (views: ViewSet['liberty']): void => {
    for (const { path, library } of views) {
      if (library.temperature !== undefined) temperatures.set(library.temperature, basename(path));
    }
    const [one, other] = [...temperatures].map(([degrees, file]) => `${file} at ${degrees} C`);
    const help = 'Declare `corners` to have them checked.';
    if (other) session.warnings.add(`${stage.name} mixes libraries of different corners: ${one} and ${other}. ${help}`);
  };
  const context = {
    files,
    needs: needed.map(asUpstream),
    views: sets.map((set) => placeSet(set, files, noteTemperatures)),
    corner: corner === undefined ? undefined : { name: corner, ...session.study.corners[corner] },
    threads: options.threads ?? 1,
    variables: stageVariables(session, use, point, options),
    embedded,
  };
  return { context, sets };
}

/** Declares the stage's own `inputs`, then lets the wrapper speak. */
export function invoke(
  use: ToolUse,
  point: Point,
  { inputs = [] }: CommonOptions,
  context: Context,
): Invocation<unknown> {
  try {
    for (const source of inputs) {
      if (typeof source === 'string' && isAbsolute(source) && context.files.place(source).startsWith('_external/')) {
        throw new StageFailure(
          'invalid-request',
          `${source} lies outside the workspace. Say where the tool finds it: { from: …, as: NAME }.`,
        );
      }
      context.files.add(source);
    }
    const invocation = use.wrapper.tool.translate(use.options.resolve(point), context);
    const words: unknown = (invocation as Partial<Invocation> | undefined)?.command;
    if (Array.isArray(words) && words.length > 0 && words.every((word) => typeof word === 'string')) return invocation;
    throw new Error('translate must return a `command` that is a list of strings, and cannot be async');
  } catch (error) {
    if (isFileError(error)) throw new StageFailure('setup-failure', error.message);
    throw asFailure(error, 'invalid-request');
  }
}

/** An input that cannot be read: no permission, a loop of links, a file that vanished. */
export function isFileError(error: unknown): error is NodeJS.ErrnoException {
  return /^(EACCES|ENOENT|ELOOP|EISDIR|ENOTDIR|EPERM)$/.test(
    String((error as NodeJS.ErrnoException | undefined)?.code),
  );
}

function inheritedCorner(needed: readonly Provided[]): string | undefined {
  const [corner, other] = new Set(needed.flatMap((provided) => provided.corner ?? []));
  if (other === undefined) return corner;
  throw new StageFailure(
    'invalid-request',
    `the stages that it needs ran at the corners ${corner} and ${other}. Give it a \`corner\`.`,
  );
}

function asUpstream({ stage, tool, folder, outputs, provides }: Provided): Upstream {
  return { stage, tool, folder, provides, outputs: Object.keys(outputs).map((name) => `${folder}/${name}`) };
}

function placeSet(set: ViewSet, files: RequestFiles, onLiberty: (views: ViewSet['liberty']) => void): ViewSet {
  const place = (path: string): string => files.place(path);
  const { name, dontUse, driver, load } = set;
  return {
    name,
    dontUse,
    driver,
    load,
    get liberty() {
      onLiberty(set.liberty);
      return set.liberty.map(({ path, library }) => ({ path: place(path), library }));
    },
    lef: set.lef.map(place),
    verilog: set.verilog.map(place),
    upf: set.upf.map(place),
  };
}

function stageVariables(session: Session, use: ToolUse, point: Point, options: CommonOptions): Record<string, string> {
  const callers = (name: string): string => {
    const value = session.env[name];
    if (value === undefined) throw new StageFailure('setup-failure', `the environment variable ${name} is not set`);
    return value;
  };
  const env: Record<string, string> = {};
  if (options.threads !== undefined) env.NX_EDA_THREADS = env.OMP_NUM_THREADS = String(options.threads);
  for (const name of use.params) env[name] = scalarText(point[name] as Scalar);
  if (Array.isArray(options.env)) for (const name of options.env) env[name] = callers(name);
  else for (const [name, value] of Object.entries(options.env ?? {})) env[name] = scalarText(value);
  for (const name of options.secrets ?? []) {
    // Striking out a digit or two would change the numbers in a log.
    if (/^(.{1,3}|[\d.]{1,7})$/.test(callers(name))) {
      throw new StageFailure('setup-failure', `the secret ${name} is too short to be told from other text in a log`);
    }
    delete env[name];
  }
  return env;
}
