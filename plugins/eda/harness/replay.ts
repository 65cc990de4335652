import { digestOf } from '../../../cache/hash.js';
import { StageFailure } from '../../../tools/tool.js';
import type { AttemptRecord, Request } from '../store/record.js';
import type { Store } from '../store/store.js';
import { UserError } from '../study/errors.js';
import type { Stage } from '../study/stage.js';
import type { Study } from '../study/study.js';
import { changes, diffRequests, type Difference } from './difference.js';
import { Dispatcher } from './dispatcher.js';
import { askedOf, refusal } from './draft.js';
import type { Input } from './files.js';
import { differences } from './judge.js';
import { hostOf, inputsOf, storedInput, studyFolderOf, type Requested } from './lineage.js';
import { readReturn } from './read.js';
import { parserNow } from './recover.js';
import { isIntact } from './reuse.js';
import { Session, type Surroundings } from './session.js';
import type { Prepared } from './prepared.js';

export interface Replay {
  format: 1;
  original: string;
  /** The replay's own record. Absent if it was interrupted before it began. */
  attempt?: string;
  /** `unfinished`: the tool did not come to its own end, as the original's did, so nothing is known. */
  verdict: 'agrees' | 'differs' | 'refused' | 'unfinished';
  reason?: string;
  /** Of a refused one: how this machine would have changed the request. */
  obstacles: Difference[];
  /** `ending`, or the names of outputs and metrics. */
  differs: string[];
  /** The log and reports whose bytes differ. They often hold times, and feed no later stage. */
  alsoDiffers: string[];
  /** How many outputs were compared. */
  outputs: number;
}

type Readied = { prepared: Prepared; resumed?: AttemptRecord } | { reason: string; obstacles?: Difference[] };

/** Runs a record's request again, with no study file. The replay has a record, and never stands for the key. */
export async function replayAttempt(
  store: Store,
  surroundings: Surroundings,
  record: Requested,
  signal: AbortSignal,
): Promise<Replay> {
  // Nothing is translated, so of a study and a stage little is read. With no name, the study owns no
  // dead run's cluster jobs, which interrupting the replay would cancel.
  const { root } = surroundings;
  const study = {
    name: '',
    workspace: root,
    folder: studyFolderOf(record, root),
    variables: new Map(),
    stages: [],
    views: new Map(),
    confidential: [],
  };
  const stage = { name: record.stage, run: { wrapper: { code: record.versions.wrapper } } } as Stage;
  const session = new Session(study as unknown as Study, store, surroundings, false);
  const nothing = { format: 1 as const, original: record.id, obstacles: [], differs: [], alsoDiffers: [], outputs: 0 };
  try {
    const readied = await ready(session, stage, record).catch((error: unknown): Readied => {
      if (error instanceof StageFailure) return { reason: error.message };
      throw error;
    });
    if ('reason' in readied) {
      const asked = { ...askedOf(session, stage, originOf(record)), kind: 'replay' as const, parent: record.id };
      store.records.append(refusal(asked, 'setup-failure', readied.reason));
      return {
        ...nothing,
        attempt: asked.id,
        verdict: 'refused',
        reason: readied.reason,
        obstacles: readied.obstacles ?? [],
      };
    }
    const errors: unknown[] = [];
    const dispatcher = new Dispatcher(session, undefined, new Set(), { signal, fail: (error) => errors.push(error) });
    const again = await dispatcher.replay(readied.prepared, record.id, readied.resumed);
    await dispatcher.close();
    if (errors.length > 0) throw errors[0];
    const isComparable =
      again && (again.status.cause === record.status.cause || /^(exited|crashed)$/.test(again.status.cause));
    if (!isComparable || again.outcome === 'cancelled' || again.outcome === 'infrastructure-failure')
      return { ...nothing, attempt: again?.id, verdict: 'unfinished', reason: again?.reason ?? 'it was interrupted' };
    return {
      ...nothing,
      attempt: again.id,
      reason: again.reason,
      ...compare(session, readied.prepared, record, again),
    };
  } finally {
    await session.close();
  }
}

function originOf({ study, stage, candidate, member }: AttemptRecord): Prepared['origin'] {
  return { study, stage, candidate, member };
}

async function ready(session: Session, stage: Stage, record: Requested): Promise<Readied> {
  const { store, snapshot, surroundings } = session;
  const { request, setup, resumedFrom } = record;
  if (!setup) return { reason: 'its record does not say where its image was found' };
  const unset = record.redacted?.find((name) => session.env[name] === undefined);
  if (unset) return { reason: `the environment variable ${unset} is not set` };
  const resumed = resumedFrom === undefined ? undefined : store.records.get(resumedFrom);
  if (
    resumedFrom &&
    !(resumed && Object.values(resumed.checkpoint ?? {}).every(({ digest }) => store.blobs.has(digest)))
  )
    return { reason: `the checkpoint of attempt ${resumedFrom}, from which it resumed, is no longer stored` };

  const inputs = new Map<string, Input>();
  const manifest = { ...request.inputs };
  for (const input of inputsOf(record, store.records)) {
    const { path, kind, from } = input;
    const host = hostOf(record, input, surroundings.root);
    const entry = kind === 'folder' ? undefined : await storedInput(store, input, host);
    if (entry) {
      inputs.set(path, { entry, attempt: from, gunzip: kind === 'gunzip', writable: request.writable?.includes(path) });
    } else if (kind === 'folder' && snapshot.kind(host) === 'folder' && snapshot.isMountable(host)) {
      inputs.set(path, { host, live: true });
      manifest[path] = `tree:${snapshot.tree(host).digest}`;
    } else delete manifest[path];
  }
  const image = await session.images.resolve(setup.image, setup.needs);
  const isolation = await session.isolation(image.embedded, stage.name);
  // Both launch alike, and differ only in whether returns are reused.
  const isBare = (name: string): boolean => name === 'none' || name === 'unconfined';
  const confined = isBare(isolation.name) && isBare(request.isolation) ? request.isolation : isolation.name;
  const now: Request = { ...request, inputs: manifest, image: image.digest, isolation: confined };
  if (digestOf(now) !== record.key)
    return { reason: 'its request cannot be made here any more', obstacles: diffRequests(request, now, store.digests) };

  // A user's wrapper may be gone. The bytes can still be compared.
  const { parser, wrappers } = await parserNow(session, record.parser).catch((error: unknown) => {
    if (error instanceof UserError) return { parser: { ...record.parser, code: digestOf(null) }, wrappers: new Map() };
    throw error;
  });
  const { deadline: _passed, logBytes = Infinity, ...limits } = record.limits;
  const prepared: Prepared = {
    stage,
    origin: originOf(record),
    key: record.key,
    request,
    parserKey: digestOf(parser),
    parser,
    wrappers,
    inputs,
    snapshot,
    image,
    imageName: setup.image,
    imageNeeds: setup.needs,
    redacted: record.redacted,
    isolation,
    options: { threads: setup.threads, licenses: setup.licenses, licenseServers: setup.licenseServers },
    limits: { ...limits, logBytes },
    provides: {},
    conditions: record.conditions,
    views: record.views,
  };
  return { prepared, resumed };
}

function compare(
  session: Session,
  { parser, parserKey, wrappers }: Prepared,
  record: Requested,
  again: AttemptRecord,
): Pick<Replay, 'verdict' | 'differs' | 'alsoDiffers' | 'outputs'> {
  const { exitCode } = record.status;
  // One parser reads both, or a change in it would pass for one in the tool.
  const reading =
    record.versions.parser === parserKey || exitCode === undefined
      ? record
      : isIntact(session, record)
        ? readReturn({ ...record, exitCode }, parser, wrappers, session.blobs)
        : again;
  const endingOf = ({ status }: AttemptRecord): string =>
    [status.cause, status.exitCode, status.signal, status.limit].join();
  const differs = [
    ...(endingOf(record) === endingOf(again) && reading.outcome === again.outcome ? [] : ['ending']),
    ...differences({ outputs: record.outputs, metrics: reading.metrics, formal: reading.formal }, again),
  ];
  const kept = ({ reports, log }: AttemptRecord): Record<string, string | undefined> => ({
    ...Object.fromEntries(Object.entries(reports).map(([name, { digest }]) => [name, digest])),
    'the log': log?.digest,
  });
  return {
    verdict: differs.length === 0 ? 'agrees' : 'differs',
    differs,
    alsoDiffers: changes('input', kept(record), kept(again)).map(({ name }) => name),
    outputs: Object.keys(record.outputs).length,
  };
}
