import { pipeline, type Readable } from 'node:stream';
import { createGunzip, gunzipSync } from 'node:zlib';
import { Header } from 'tar/header';
import { BadEntry } from './store.js';

const BLOCK = 512;
/** Tar ends with zeros, up to a whole record. */
const LONGEST_END = 20 * BLOCK;
/** More than the streams between the wire and the reader can hold. */
const BUFFERED_BYTES = 16 << 20;
const NOTHING: Buffer = Buffer.alloc(0);

export interface Member {
  name: string;
  size: number;
  content(): AsyncIterable<Buffer> | Iterable<Buffer>;
}

const paddingFor = (size: number): number => (BLOCK - (size % BLOCK)) % BLOCK;

export async function* tarOf(members: Iterable<Member>): AsyncGenerator<Buffer> {
  for (const { name, size, content } of members) {
    const block = Buffer.alloc(BLOCK);
    new Header({ path: name, size, type: 'File', mode: 0o644, mtime: new Date(0) }).encode(block);
    yield block;
    yield* content();
    yield Buffer.alloc(paddingFor(size));
  }
  yield Buffer.alloc(2 * BLOCK);
}

/**
 * Reads a tar.gz whose members the caller knows beforehand, by name and size. So no name in the archive becomes a
 * path, and no more is unpacked than was asked for.
 */
export class ArchiveReader {
  private readonly chunks?: AsyncIterator<Buffer>;
  private held = NOTHING;
  private unpacked = 0;
  private padding = 0;

  /** `onBytes` hears of what arrives, and may throw to end the reading. */
  constructor(body: Buffer | Readable, onBytes: (count: number) => void) {
    if (Buffer.isBuffer(body)) {
      onBytes(body.length);
      this.held = gunzipSync(body);
    } else {
      const unzipped = pipeline(this.metered(body, onBytes), createGunzip({ chunkSize: 256 << 10 }), () => {});
      this.chunks = unzipped[Symbol.asyncIterator]();
    }
  }

  /** Moves to the next member, which must be this file, and returns its size. */
  async enter(name: string, mostBytes: number): Promise<number> {
    const block = await this.read(this.padding + BLOCK);
    const { cksumValid, path, type, size = 0 } = new Header(block, this.padding);
    if (!cksumValid || path !== name || type !== 'File')
      throw new BadEntry(`it holds something else in place of ${name}`);
    if (!(size >= 0 && size <= mostBytes)) throw new BadEntry(`its ${name} is larger than it may be`);
    this.padding = paddingFor(size);
    return size;
  }

  async read(size: number): Promise<Buffer> {
    if (size <= this.held.length) return this.take(size);
    const parts: Buffer[] = [];
    for await (const part of this.stream(size)) parts.push(part);
    return Buffer.concat(parts);
  }

  async *stream(size: number): AsyncGenerator<Buffer> {
    for (let left = size; left > 0;) {
      if (!(await this.hasMore())) throw new BadEntry('it is cut short');
      const part = this.take(Math.min(left, this.held.length));
      left -= part.length;
      yield part;
    }
  }

  /** Reads to the end, where gzip checks its own sum. */
  async finish(): Promise<void> {
    for (let rest = 0; await this.hasMore();) {
      const part = this.take(this.held.length);
      if ((rest += part.length) > LONGEST_END || !part.equals(Buffer.alloc(part.length)))
        throw new BadEntry('it holds more than it declares');
    }
  }

  private take(size: number): Buffer {
    const part = this.held.subarray(0, size);
    this.held = this.held.subarray(size);
    this.unpacked += size;
    return part;
  }

  private async hasMore(): Promise<boolean> {
    if (this.held.length === 0) this.held = ((await this.chunks?.next())?.value as Buffer | undefined) ?? NOTHING;
    return this.held.length > 0;
  }

  private async *metered(body: Readable, onBytes: (count: number) => void): AsyncGenerator<Buffer> {
    let packed = 0;
    for await (const chunk of body as AsyncIterable<Buffer>) {
      onBytes(chunk.length);
      if ((packed += chunk.length) > 2 * this.unpacked + BUFFERED_BYTES) throw new BadEntry('it unpacks to nothing');
      yield chunk;
    }
  }
}
