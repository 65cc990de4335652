import { basename, isAbsolute, join, relative } from 'node:path';
import { digestOf, sha256, type Digest, type Json } from '../../../cache/hash.js';
import { scalarText, type Scalar } from '../../../tools/options.js';
import {
  StageFailure,
  type Context,
  type Invocation,
  type Provides,
  type Upstream,
  type ViewSet,
} from '../../../tools/tool.js';
import type { JobLimits } from '../backends/backend.js';
import type { Image, ImageNeeds } from '../backends/image.js';
import { toValues } from '../store/metric.js';
import type { AttemptRecord, Origin, Parser, Request } from '../store/record.js';
import type { Checks } from '../study/checks.js';
import type { CommonOptions } from '../study/schema.js';
import type { Candidate } from '../study/space.js';
import type { Stage, ToolUse } from '../study/stage.js';
import type { Point } from '../study/values.js';
import type { CheckedSet } from '../study/views/views.js';
import { RequestFiles, type Input, type Mount } from './files.js';
import { matcher, trimmed } from './patterns.js';
import { isWithin } from './placement.js';
import { asFailure, type Wrappers } from './read.js';
import { harnessParserCode, type Isolation, type Session } from './session.js';
import type { Snapshot } from './snapshot.js';

/** An upstream return, as a later stage takes it. */
export interface Provided extends Mount {
  tool: string;
  provides: Provides;
  corner?: string;
}

/** A stage, translated for one candidate. */
export interface Prepared {
  stage: Stage;
  origin: Origin;
  key: Digest;
  request: Request;
  parserKey: Digest;
  parser: Parser;
  wrappers: Wrappers;
  inputs: ReadonlyMap<string, Input>;
  /** In which its host inputs are found. */
  snapshot: Snapshot;
  /** Cancels this request alone. */
  signal?: AbortSignal;
  image: Image;
  imageName: string;
  imageNeeds: ImageNeeds;
  isolation: Isolation;
  options: CommonOptions;
  limits: JobLimits;
  provides: Provides;
  corner?: string;
  conditions: AttemptRecord['conditions'];
  views?: AttemptRecord['views'];
}

const DEFAULT_LOG_BYTES = 256 << 20;
/** Holds the workspace's mirror inside /work, once for each level that a relative input climbs above it. */
const PADDING = '_/';

export function originOf(session: Session, stage: Stage, { id, name, values }: Candidate, member: Point): Origin {
  const candidate = { id, name, parameters: toValues(values) };
  return {
    study: session.study.name,
    stage: stage.name,
    candidate,
    member: stage.axes.size > 0 ? toValues(member) : undefined,
  };
}

/** Throws a `StageFailure` where the request is refused. */
export async function translate(
  session: Session,
  stage: Stage,
  candidate: Candidate,
  member: Point,
  upstream: readonly Provided[],
): Promise<Prepared> {
  const use = stage.run as ToolUse;
  const { tool } = use.wrapper;
  const point = stage.axes.size > 0 ? { ...candidate.values, ...member } : candidate.values;
  const options = use.common.resolve(point);
  const imageName = options.image ?? tool.image ?? 'path';
  const embedded = imageName === 'embedded';
  if (embedded && tool.image !== 'embedded')
    throw new StageFailure('invalid-request', `${stage.tool} has no embedded image`);
  const needed = upstream.filter((provided) => stage.needs.includes(provided.stage));
  const corner = options.corner ?? (tool.inheritsViews ? inheritedCorner(needed) : undefined);
  const sets: CheckedSet[] = [];
  for (const name of use.views) sets.push(await (await session.views()).use(name, corner));
  for (const { name } of sets.filter(({ unchecked }) => unchecked.length > 0)) {
    session.warnings.add(
      `Parts of the view set ${name} are unchecked: \`nx run ${session.study.name}:bind\` lists them.`,
    );
  }

  const temperatures = new Map<number, string>();
  const noteTemperatures = (views: ViewSet['liberty']): void => {
    for (const { path, library } of views)
      if (library.temperature !== undefined) temperatures.set(library.temperature, basename(path));
    const [one, other] = [...temperatures].map(([degrees, file]) => `${file} at ${degrees} C`);
    if (other)
      session.warnings.add(
        `${stage.name} mixes libraries of different corners: ${one} and ${other}. Declare \`corners\` to have them checked.`,
      );
  };
  const files = new RequestFiles(session, upstream, options.outputs ?? []);
  const variables = stageVariables(session, use, point, options);
  const invocation = invoke(use, point, options, {
    files,
    needs: needed.map(asUpstream),
    views: sets.map((set) => placeSet(set, files, noteTemperatures)),
    corner: corner === undefined ? undefined : { name: corner, ...session.study.corners[corner] },
    threads: options.threads ?? 1,
    variables,
    embedded,
  });
  const [program = ''] = invocation.command;
  const imageNeeds = {
    programs: [
      ...(files.inputs.has(trimmed(program)) || /^[^/].*\//.test(program) ? [] : [program]),
      ...(invocation.programs ?? []),
      ...(options.uses ?? []),
    ],
    optionalPrograms: invocation.optionalPrograms ?? [],
    data: invocation.data ?? [],
  };
  const image = await session.images.resolve(imageName, imageNeeds);
  const isolation = await session.isolation(embedded, stage.name);

  const outputs = sorted([...(invocation.outputs ?? []), ...(options.outputs ?? [])].map(trimmed));
  const read = [
    ...Object.values(options.metrics ?? {}).flatMap(({ file }) => file ?? []),
    ...(options.parse ?? []).flatMap((lent) => lent.files ?? []),
  ];
  const reports = [
    ...(invocation.reports ?? []),
    ...read.map(trimmed).filter((path) => !outputs.some((output) => matcher(output)(path))),
  ];
  checkPaths(invocation, [...outputs, ...reports], files.inputs);
  const request: Request = {
    format: 1,
    command: invocation.command,
    cwd: workingFolder(session, files.inputs.keys()),
    env: { ...invocation.env, ...variables },
    secrets: unlessEmpty(options.secrets ?? []),
    files: invocation.files ?? {},
    inputs: files.manifest(),
    writable: unlessEmpty([...files.inputs].flatMap(([path, { writable }]) => (writable ? [path] : []))),
    outputs,
    reports: unlessEmpty(reports),
    checkpoint: unlessEmpty(options.checkpoint ?? []),
    image: image.digest,
    isolation: isolation.name,
  };
  // By the file's own name: with `as`, candidates can have different files at one path.
  for (const [path, { host }] of files.inputs) {
    const described = request.inputs[path]?.replace('gunzip:', '') ?? '';
    if (host !== undefined) session.inputs.set(session.placement.nameOf(host) ?? path, described);
  }
  session.inputs.set(`image:${image.digest}`, imageName);

  const lenders = [...use.borrowed.values()];
  const parser: Parser = {
    tool: use.wrapper.id,
    code: parserCode(await harnessParserCode(), [use.wrapper, ...lenders]),
    facts: invocation.facts as Json | undefined,
    exits: invocation.exits ?? [0],
    metrics: stage.metrics,
    checks: checksOf(options, use),
  };
  const seed =
    point.seed !== undefined && (use.params.includes('seed') || use.options.names.has('seed'))
      ? toValues({ seed: point.seed })
      : {};
  return {
    stage,
    origin: originOf(session, stage, candidate, member),
    key: digestOf(request),
    request,
    parserKey: digestOf(parser),
    parser,
    wrappers: new Map([use.wrapper, ...lenders].map(({ id, tool: wrapper }) => [id, wrapper])),
    inputs: files.inputs,
    snapshot: session.snapshot,
    image,
    imageName,
    imageNeeds,
    isolation,
    options,
    limits: limitsOf(options, session.startedAt),
    provides: invocation.provides ?? {},
    corner,
    conditions: {
      corner: corner ?? 'not-applicable',
      seed: 'not-applicable',
      ...seed,
      threads: options.threads ?? 1,
      ...invocation.conditions,
    },
    views:
      sets.length > 0
        ? Object.fromEntries(sets.map(({ name, digest, waived }) => [name, { digest, waived }]))
        : undefined,
  };
}

export function parserCode(harness: Digest, wrappers: ReadonlyArray<{ code: Digest }>): Digest {
  return sha256(harness + wrappers.map(({ code }) => code).join(''));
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

function sorted(items: readonly string[]): string[] {
  return [...new Set(items)].sort();
}

function unlessEmpty(items: readonly string[]): string[] | undefined {
  return items.length > 0 ? sorted(items) : undefined;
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

function checkPaths(
  { files = {} }: Invocation<unknown>,
  written: readonly string[],
  inputs: ReadonlyMap<string, Input>,
): void {
  const refuse = (reason: string): StageFailure => new StageFailure('invalid-request', reason);
  for (const path of [...Object.keys(files), ...written]) {
    if (isAbsolute(path) || isWithin(trimmed(path), '..'))
      throw refuse(`${path} must lie in the folder in which the tool starts`);
    const input = inputs.get(path);
    if (input && Object.hasOwn(files, path))
      throw refuse(`the input ${path} has the name of a file that the wrapper writes. Place it with \`as\`.`);
    if (input && !input.writable)
      throw refuse(`${path} is both an input and an output. Declare it as { from: ${path}, writable: true }.`);
  }
}

function workingFolder({ study }: Session, paths: Iterable<string>): string {
  const mirror = relative(study.workspace, study.folder);
  let climbs = 0;
  for (const path of paths) {
    if (path.startsWith('..')) climbs = Math.max(climbs, join(mirror, path).split('/').lastIndexOf('..') + 1);
  }
  return join(PADDING.repeat(climbs), mirror);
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
    callers(name);
    delete env[name];
  }
  return env;
}

function checksOf({ expect, exit, denied, metrics, parse }: CommonOptions, use: ToolUse): Checks {
  return {
    expect,
    exit,
    denied,
    metrics,
    parse: parse?.map(({ tool, files }) => ({ tool: use.borrowed.get(tool)?.id ?? tool, files })),
  };
}

function limitsOf({ timeout, queue, deadline, memory, disk, log }: CommonOptions, startedAt: number): JobLimits {
  return {
    runMs: timeout,
    queueMs: queue,
    deadline: typeof deadline === 'string' ? Date.parse(deadline) : deadline && startedAt + deadline,
    memoryBytes: memory,
    diskBytes: disk,
    logBytes: log ?? DEFAULT_LOG_BYTES,
  };
}
