import { dirname, isAbsolute, join } from 'node:path';
import { digestOf, sha256, type Digest, type Json } from '../../../cache/hash.js';
import { isWithin } from '../../../cache/paths.js';
import { StageFailure, type Invocation } from '../../../tools/tool.js';
import type { JobLimits } from '../backends/backend.js';
import { toValues } from '../store/metric.js';
import type { Origin, Parser, Request } from '../store/record.js';
import type { Checks } from '../study/checks.js';
import type { CommonOptions } from '../study/schema.js';
import type { Candidate } from '../study/space.js';
import type { Stage, ToolUse } from '../study/stage.js';
import type { Point } from '../study/values.js';
import { RequestFiles, type Input } from './files.js';
import { contextOf, invoke } from './invoke.js';
import { matcher, trimmed } from './patterns.js';
import type { Prepared, Provided } from './prepared.js';
import { harnessParserCode, type Session } from './session.js';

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
  const files = new RequestFiles(session, upstream, options.outputs ?? []);
  const { context, sets } = await contextOf(session, stage, point, upstream, files, embedded);
  const [corner, variables] = [context.corner?.name, context.variables];
  const invocation = invoke(use, point, options, context);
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
    redacted: unlessEmpty([...(options.secrets ?? []), ...upstream.flatMap(({ redacted = [] }) => redacted)]),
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

function sorted(items: readonly string[]): string[] {
  return [...new Set(items)].sort();
}

function unlessEmpty(items: readonly string[]): string[] | undefined {
  return items.length > 0 ? sorted(items) : undefined;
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
  const mirror = dirname(study.file);
  let climbs = 0;
  for (const path of paths) {
    if (path.startsWith('..')) climbs = Math.max(climbs, join(mirror, path).split('/').lastIndexOf('..') + 1);
  }
  return climbs === 0 ? mirror : join(PADDING.repeat(climbs), mirror);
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
