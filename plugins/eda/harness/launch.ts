import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import type { FileEntry } from '../../../cache/digests.js';
import type { Digest } from '../../../cache/hash.js';
import { StageFailure } from '../../../tools/tool.js';
import type { Ending, Job, JobControl, JobInput, Usage } from '../backends/backend.js';
import type { Image, LivePart } from '../backends/image.js';
import type { Lease } from './budget.js';
import type { Conclusion } from './conclude.js';
import type { Draft } from './draft.js';
import type { Input } from './files.js';
import type { Session } from './session.js';
import { changedInMidRun } from './snapshot.js';
import { isFileError } from './invoke.js';
import type { Prepared } from './prepared.js';

/** How often a job that waits in a scheduler's queue looks whether its budget is spent. */
const QUEUED_MS = 1_000;

export interface Launch {
  prepared: Prepared;
  draft: Draft;
  lease?: Lease;
  checkpoint?: Readonly<Record<string, FileEntry>>;
  signal: AbortSignal;
}

/** Runs an admitted attempt to its end. */
export async function launch(
  session: Session,
  { prepared, draft, lease, checkpoint, signal }: Launch,
): Promise<Conclusion> {
  let job: Job;
  try {
    job = await jobOf(session, prepared, draft.asked, checkpoint);
  } catch (error) {
    const failure = isFileError(error) ? new StageFailure('setup-failure', error.message) : error;
    if (!(failure instanceof StageFailure)) throw error;
    return {
      cause: { kind: 'refused', outcome: failure.outcome, detail: failure.message },
      confirmed: true,
      usage: {},
    };
  }
  const backend = await session.backend(draft.asked.backend);
  const ending = (await underLease(lease, signal, (control) => backend.run(job, control)))!;
  // A cluster's job has checked its own node.
  return backend.name === 'local' ? checkLive(session, draft, prepared.image, ending) : ending;
}

/** Renews the lease while a job runs, and stops the job when a budget runs out. */
export async function underLease(
  lease: Lease | undefined,
  signal: AbortSignal,
  follow: (control: JobControl) => Promise<Ending | undefined>,
): Promise<Conclusion | undefined> {
  const control = new AbortController();
  const interrupt = (): void => control.abort();
  signal.addEventListener('abort', interrupt);
  if (signal.aborted) interrupt();

  let timer: NodeJS.Timeout | undefined;
  let spent: string | undefined;
  let failure: unknown;
  const whileQueued = (): void => {
    spent = lease?.spent();
    if (spent) interrupt();
    else timer = setTimeout(whileQueued, QUEUED_MS);
  };
  if (lease?.queued && lease.isBounded) whileQueued();
  const onUsage = (usage: Usage): void => {
    clearTimeout(timer);
    try {
      const first = lease?.renew(usage);
      if (!first) return;
      timer = setTimeout(
        () => {
          spent = first.resource;
          interrupt();
        },
        Math.max(0, first.inMs),
      );
    } catch (error) {
      failure = error;
      interrupt();
    }
  };
  try {
    const ending = await follow({ signal: control.signal, onUsage: lease?.isBounded ? onUsage : undefined });
    if (failure) throw failure;
    if (!spent || ending?.cause.kind !== 'cancelled') return ending;
    if (!ending.unstarted) return { ...ending, cause: { kind: 'budget', resource: spent } };
    return { ...ending, cause: { kind: 'refused', outcome: 'over-budget', detail: `the ${spent} budget is spent` } };
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', interrupt);
  }
}

/** What a tool saw live may have changed under it, and then its return belongs to no key. */
export async function checkLive(
  session: Session,
  { asked, live }: Draft,
  image: Image,
  ending: Conclusion,
): Promise<Conclusion> {
  if (ending.cause.kind !== 'exited') return ending;
  const folder = Object.entries(live.folders).find(([host, stamp]) => !session.snapshot.isUnchanged(host, stamp))?.[0];
  const changed =
    folder ?? (image.digest === asked.request.image ? await image.changed(live.sandboxed) : "the tool's image");
  return changed === undefined
    ? ending
    : { ...ending, cause: { kind: 'not-started', detail: changedInMidRun(changed).message } };
}

async function jobOf(
  session: Session,
  prepared: Prepared,
  { id, stage, queued }: Draft['asked'],
  checkpoint: Launch['checkpoint'] = {},
): Promise<Job> {
  const { request, options, image, limits, snapshot } = prepared;
  const { blobs } = session;
  const liveInputs: LivePart[] = [];
  session.store.pins.pin(image.digest);
  const inputs = new Map<string, JobInput>();
  const add = (path: string, source: string, kind: JobInput['kind'], writable = false): unknown =>
    inputs.set(path, { path: join(request.cwd, path), source, kind, writable });
  for (const [path, input] of prepared.inputs) {
    if (input.live) {
      const { host } = input;
      add(path, snapshot.source(host), 'folder');
      liveInputs.push({
        kind: 'input',
        path: snapshot.source(host),
        content: snapshot.tree(host).digest,
        listing: snapshot.listing(host),
      });
    } else {
      const { digest, executable } = await ingest(session, prepared, path, input);
      const source = input.gunzip ? await gunzipped(session, path, digest) : digest;
      add(path, blobs.path(source), executable && !input.gunzip ? 'executable' : 'file', input.writable);
    }
  }
  for (const [path, text] of Object.entries(request.files)) {
    add(path, blobs.path(blobs.put(text).digest), text.startsWith('#!') ? 'executable' : 'file');
  }
  for (const [path, { digest, executable }] of Object.entries(checkpoint))
    add(path, blobs.path(digest), executable ? 'executable' : 'file', true);

  const secrets = (request.secrets ?? []).map((name): [string, string] => [name, session.env[name] ?? '']);
  return {
    id,
    stage,
    folder: session.store.attemptFolder(id),
    command: request.command,
    cwd: request.cwd,
    env: { ...request.env, ...Object.fromEntries(secrets) },
    inputs: [...inputs.values()],
    liveInputs,
    folders: [request.cwd],
    image,
    sandboxed: prepared.isolation.sandboxed,
    licenseServers: [...new Set([...image.licenseServers, ...(options.licenseServers ?? [])])],
    threads: options.threads ?? 1,
    licenses: options.licenses ?? {},
    limits: { ...limits, queueMs: limits.queueMs && limits.queueMs - (Date.now() - Date.parse(queued)) },
  };
}

/** Makes sure that an intact blob holds the bytes that the key names. */
async function ingest({ blobs }: Session, { snapshot }: Prepared, path: string, input: Input): Promise<FileEntry> {
  const entry = input.entry ?? snapshot.entry(input.host);
  if (blobs.has(entry.digest, entry.size)) return entry;
  if (input.entry)
    throw new StageFailure('setup-failure', `the stored copy of ${path} was damaged during the run. Run again.`);
  const content = snapshot.content(input.host);
  const { digest } = content ? blobs.put(content) : await blobs.putFile(snapshot.source(input.host));
  if (digest !== entry.digest) throw changedInMidRun(input.host);
  return entry;
}

export async function gunzipped(
  { blobs, store }: Pick<Session, 'blobs' | 'store'>,
  path: string,
  digest: Digest,
): Promise<Digest> {
  const known = store.memo.get(`gunzip:${digest}`);
  if (known && blobs.has(known)) return known;
  const { createGunzip } = await import('node:zlib');
  try {
    const plain = await blobs.putStream(pipeline(createReadStream(blobs.path(digest)), createGunzip(), () => {}));
    store.memo.set(`gunzip:${digest}`, plain.digest);
    return plain.digest;
  } catch (error) {
    if (!(error as NodeJS.ErrnoException).code?.startsWith('Z_')) throw error;
    throw new StageFailure('setup-failure', `${path}.gz cannot be decompressed: ${(error as Error).message}`);
  }
}
