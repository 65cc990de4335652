import { existsSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { FileEntry } from '../../../cache/digests.js';
import type { Digest } from '../../../cache/hash.js';
import type { AttemptRecord } from '../store/record.js';
import type { Store } from '../store/store.js';
import { UserError } from '../study/errors.js';

export type Requested = AttemptRecord & Required<Pick<AttemptRecord, 'key' | 'request' | 'parser'>>;

/** An input, as a record has it. */
export interface RecordedInput {
  path: string;
  /** A `folder` was bound live, and its digest is of a manifest. The tool saw the content of a `gunzip`. */
  kind: 'file' | 'executable' | 'gunzip' | 'folder';
  digest: Digest;
  /** The attempt whose output it is. */
  from?: string;
}

export function requested(record: AttemptRecord): Requested {
  if (record.request) return record as Requested;
  throw new UserError(`attempt ${record.id} has no request, since it was refused: ${record.reason}`);
}

/** Reads an entry of a manifest. */
export function inputAt(path: string, described: string): RecordedInput {
  const [, mark, digest = '', executable] = /^(?:(tree|gunzip):)?(.*?)(\+x)?$/s.exec(described) ?? [];
  return { path, kind: mark === 'tree' ? 'folder' : mark ? 'gunzip' : executable ? 'executable' : 'file', digest };
}

export function inputsOf(
  { request, upstream }: AttemptRecord,
  records: Pick<Store['records'], 'get'>,
): RecordedInput[] {
  // By digest, and by digest and name, since different attempts may return the same bytes.
  const makers = new Map<string, string>();
  for (const id of upstream.toReversed()) {
    for (const [name, { digest }] of Object.entries(records.get(id)?.outputs ?? {}))
      makers.set(digest, id).set(`${digest}/${name}`, id);
  }
  return Object.entries(request?.inputs ?? {}).map(([path, described]) => {
    const input = inputAt(path, described);
    const endings = [...path.matchAll(/\//g)].map(({ index }) => input.digest + path.slice(index));
    return { ...input, from: makers.get(endings.find((ending) => makers.has(ending)) ?? input.digest) };
  });
}

/** The folder in which a tool starts mirrors its study's, below some padding. */
export function studyFolderOf({ request }: Requested, root: string): string {
  return join(root, request.cwd.replace(/^(_\/)+/, ''));
}

/** Where an input lay on the host, as far as its record tells. */
export function hostOf(record: Requested, { path, kind }: RecordedInput, root: string): string {
  const folder = kind === 'folder' ? record.setup?.folders?.[path] : undefined;
  if (folder !== undefined) return resolve(root, folder);
  return join(studyFolderOf(record, root), kind === 'gunzip' ? `${path}.gz` : path);
}

/** The blob of an input file. One that is not stored is taken from `host`, if that still has the same bytes. */
export async function storedInput(
  { blobs, digests }: Store,
  { digest, kind }: RecordedInput,
  host: string,
): Promise<FileEntry | undefined> {
  if (!blobs.has(digest)) {
    const isSame = existsSync(host) && statSync(host).isFile() && digests.file(host).digest === digest;
    if (!isSame || (await blobs.putFile(host)).digest !== digest) return undefined;
  }
  return { digest, size: statSync(blobs.path(digest)).size, executable: kind === 'executable' || undefined };
}
