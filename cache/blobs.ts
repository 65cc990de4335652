import { createHash, randomUUID } from 'node:crypto';
import { createReadStream, createWriteStream, mkdirSync, readFileSync, readdirSync, renameSync } from 'node:fs';
import { rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { SMALL_BYTES, type Digests } from './digests.js';
import { hashFile, sha256, type Digest } from './hash.js';

export interface Blob {
  digest: Digest;
  size: number;
}

/** Tools see the times of their inputs and keys do not, so every input has this one: 2000-01-01, in seconds. */
export const FIXED_TIME = 946_684_800;

const IN_MEMORY_BYTES = 1 << 20;
const EMPTY = sha256('');

function unlessMissing<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch (error) {
    if (!/^(ENOENT|EISDIR)$/.test(String((error as NodeJS.ErrnoException).code))) throw error;
    return undefined;
  }
}

/** Files named by the digest of their content. Each appears whole or not at all. */
export class Blobs {
  /** Most tools leave an empty log. */
  private hasEmpty = false;

  constructor(
    readonly folder: string,
    private readonly digests: Digests,
    /** Hears of each blob before it is looked for or written. */
    private readonly onUse?: (digest: Digest) => void,
  ) {}

  path(digest: Digest): string {
    return `${this.folder}/${digest.slice(0, 2)}/${digest}`;
  }

  /** True only if the file is there and still has this digest. Its `size`, where known, saves a system call. */
  has(digest: Digest, size?: number): boolean {
    this.onUse?.(digest);
    if (digest === EMPTY && this.hasEmpty) return true;
    const path = this.path(digest);
    if (size && size <= SMALL_BYTES) return unlessMissing(() => hashFile(path, size).digest) === digest;
    const stats = statSync(path, { throwIfNoEntry: false });
    const isIntact = stats?.isFile() === true && this.digests.file(path, stats).digest === digest;
    this.hasEmpty ||= isIntact && digest === EMPTY;
    return isIntact;
  }

  read(digest: Digest): Buffer {
    return readFileSync(this.path(digest));
  }

  put(content: string | Uint8Array): Blob {
    const digest = sha256(content);
    if (!this.has(digest)) {
      const draft = this.draftPath();
      try {
        writeFileSync(draft, content, { mode: 0o644 });
      } catch (error) {
        rmSync(draft, { force: true });
        throw error;
      }
      this.publish(draft, digest);
    }
    return { digest, size: Buffer.byteLength(content) };
  }

  /** The digest is that of the bytes that were copied, whatever happens to the source meanwhile. */
  async putFile(path: string, size: number = statSync(path).size): Promise<Blob> {
    if (size <= IN_MEMORY_BYTES) return this.put(readFileSync(path));
    return this.putStream(createReadStream(path, { highWaterMark: IN_MEMORY_BYTES }));
  }

  async putStream(source: AsyncIterable<Uint8Array>): Promise<Blob> {
    const draft = this.draftPath();
    const running = createHash('sha256');
    let size = 0;
    async function* hashed(): AsyncGenerator<Uint8Array> {
      for await (const chunk of source) {
        running.update(chunk);
        size += chunk.length;
        yield chunk;
      }
    }
    try {
      await pipeline(hashed, createWriteStream(draft, { mode: 0o644 }));
    } catch (error) {
      rmSync(draft, { force: true });
      throw error;
    }
    const digest = running.digest('hex');
    if (this.has(digest)) rmSync(draft);
    else this.publish(draft, digest);
    return { digest, size };
  }

  *list(): Generator<Digest> {
    mkdirSync(this.folder, { recursive: true });
    for (const shard of readdirSync(this.folder)) {
      if (shard.length === 2) yield* readdirSync(`${this.folder}/${shard}`);
    }
  }

  remove(digest: Digest): void {
    rmSync(this.path(digest), { force: true });
  }

  /** Holds files that are being written, and those that a killed process left. */
  get drafts(): string {
    return `${this.folder}/drafts`;
  }

  private draftPath(): string {
    mkdirSync(this.drafts, { recursive: true });
    return `${this.drafts}/${randomUUID()}`;
  }

  private publish(draft: string, digest: Digest): void {
    utimesSync(draft, FIXED_TIME, FIXED_TIME);
    mkdirSync(dirname(this.path(digest)), { recursive: true });
    renameSync(draft, this.path(digest));
  }
}
