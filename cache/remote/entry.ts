import { createHash, randomUUID } from 'node:crypto';
import { createReadStream, createWriteStream, mkdirSync, rmSync } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { createGzip, gzipSync } from 'node:zlib';
import { z } from 'zod';
import type { Blob, Blobs } from '../blobs.js';
import { digestOf, sha256, type Digest } from '../hash.js';
import { tarOf, type ArchiveReader, type Member } from './archive.js';
import { isSignedBy, type Signer } from './signing.js';
import { BadEntry, type Upload } from './store.js';

const FORMAT = 'nx-eda entry 1';
const MANIFEST = 'entry.json';
const SIGNATURE = 'signature';
const LARGEST_MANIFEST_BYTES = 32 << 20;
const IN_MEMORY_BYTES = 256 << 10;
/** With these an entry is an artifact of Nx's, for a server that looks inside. */
const NX_MEMBERS = { terminalOutput: Buffer.alloc(0), code: Buffer.alloc(4) };

/** What an entry says of itself, and what its signature binds it to. */
export interface Label {
  scope: string;
  /** A public key, or nothing. */
  signer: string;
  name: string;
}

export interface Entry {
  /** JSON. */
  payload: unknown;
  blobs: readonly Blob[];
}

export const blobSchema = z.object({ digest: z.string().regex(/^[\da-f]{64}$/), size: z.int().nonnegative() });

const manifestSchema = z.object({
  format: z.literal(FORMAT),
  scope: z.string(),
  signer: z.string(),
  name: z.string(),
  blobs: z.array(blobSchema),
  payload: z.unknown(),
});

export function addressOf({ scope, signer, name }: Label, slot: number): string {
  return digestOf([FORMAT, scope, signer, name, slot]);
}

const sizeOf = (blobs: readonly Blob[]): number => blobs.reduce((sum, { size }) => sum + size, 0);
const inMemory = (name: string, bytes: Buffer): Member => ({ name, size: bytes.length, content: () => [bytes] });

/** Undefined if readers would refuse it for its size. Servers want the length first, so a large one waits in a file. */
export async function packEntry(
  label: Label,
  entry: Entry,
  { blobs, signer, mostBytes }: { blobs: Blobs; signer?: Signer; mostBytes: number },
  signal?: AbortSignal,
): Promise<(Upload & { discard(): void }) | undefined> {
  const manifest = Buffer.from(JSON.stringify({ format: FORMAT, ...label, ...entry }));
  if (manifest.length > LARGEST_MANIFEST_BYTES || sizeOf(entry.blobs) > mostBytes) return undefined;
  const isSmall = manifest.length + sizeOf(entry.blobs) <= IN_MEMORY_BYTES;
  const tar = tarOf([
    inMemory(MANIFEST, manifest),
    inMemory(SIGNATURE, signer?.sign(manifest) ?? Buffer.alloc(0)),
    ...entry.blobs.map(({ digest, size }) => ({
      name: `blobs/${digest}`,
      size,
      content: () =>
        isSmall ? [blobs.read(digest)] : createReadStream(blobs.path(digest), { highWaterMark: IN_MEMORY_BYTES }),
    })),
    ...Object.entries(NX_MEMBERS).map(([name, bytes]) => inMemory(name, bytes)),
  ]);
  if (isSmall) {
    const parts: Buffer[] = [];
    for await (const part of tar) parts.push(part);
    const bytes = gzipSync(Buffer.concat(parts));
    return { size: bytes.length, digest: sha256(bytes), open: () => bytes, discard() {} };
  }

  mkdirSync(blobs.drafts, { recursive: true });
  const path = `${blobs.drafts}/${randomUUID()}`;
  const discard = (): void => rmSync(path, { force: true });
  const [running, file] = [createHash('sha256'), createWriteStream(path)];
  const gzip = createGzip({ level: 1, chunkSize: IN_MEMORY_BYTES });
  try {
    const written = pipeline(tar, gzip, file, { signal });
    gzip.on('data', (chunk: Buffer) => running.update(chunk));
    await written;
  } catch (error) {
    discard();
    throw error;
  }
  const open = (): AsyncIterable<Buffer> => createReadStream(path, { highWaterMark: 64 << 10 });
  return { size: file.bytesWritten, digest: running.digest('hex'), open, discard };
}

/** Reads as far as the signature, so that nothing of an untrusted entry is unpacked. */
export async function readManifest(archive: ArchiveReader, label: Label, mostBytes: number): Promise<Entry> {
  const bytes = await archive.read(await archive.enter(MANIFEST, LARGEST_MANIFEST_BYTES));
  const signature = await archive.read(await archive.enter(SIGNATURE, 64));
  if (label.signer && !isSignedBy(label.signer, bytes, signature)) throw new BadEntry('its signature is not valid');
  const { data } = manifestSchema.safeParse(JSON.parse(bytes.toString()));
  if (!data) throw new BadEntry(`its ${MANIFEST} has another format`);
  if (data.scope !== label.scope) throw new BadEntry('it belongs to another scope');
  if (data.name !== label.name || data.signer !== label.signer) throw new BadEntry('it belongs to another key');
  if (sizeOf(data.blobs) > mostBytes) throw new BadEntry('it unpacks to more than the `maxSize` of the remote');
  return data;
}

/** Reads the rest, and checks each blob against its digest. Without `into` it keeps none. */
export async function readBlobs(archive: ArchiveReader, { blobs }: Entry, into?: Blobs): Promise<void> {
  for (const { digest, size } of blobs) {
    if ((await archive.enter(`blobs/${digest}`, size)) < size) throw new BadEntry('a file in it is cut short');
    if (size <= IN_MEMORY_BYTES) {
      const bytes = await archive.read(size);
      checkDigest(sha256(bytes), digest);
      into?.put(bytes);
    } else if (into) await into.putStream(checked(archive.stream(size), digest));
    else for await (const _ of checked(archive.stream(size), digest));
  }
  for (const [name, { length }] of Object.entries(NX_MEMBERS)) await archive.read(await archive.enter(name, length));
  await archive.finish();
}

function checkDigest(found: Digest, declared: Digest): void {
  if (found !== declared) throw new BadEntry('a file in it does not match its digest');
}

/** Throws before the end of the stream, so that a wrong blob is never published. */
async function* checked(chunks: AsyncIterable<Buffer>, digest: Digest): AsyncGenerator<Buffer> {
  const running = createHash('sha256');
  for await (const chunk of chunks) {
    running.update(chunk);
    yield chunk;
  }
  checkDigest(running.digest('hex'), digest);
}
