import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { filesOf, separateInputs } from '../runner/inputs.js';
import type { PlainJob } from '../runner/job.js';
import { runtime, share, type MemoryFile, type MemoryFolder, type Resources, type TraverseFlags } from './runtime.js';

const { File, Directory, Descriptor, WriteStream } = runtime;

/** Read from disk only if Yosys opens it. */
class ReadOnlyFile extends File {
  constructor(load: () => Uint8Array) {
    super();
    let data: Uint8Array | undefined;
    Object.defineProperty(this, 'data', { get: () => (data ??= load()), set: refuse });
  }
}

function refuse(): never {
  throw 'read-only';
}

let onWrite = (): void => {};

WriteStream.prototype.write = function (bytes) {
  const { file } = this;
  const end = Number(this.offset) + bytes.length;
  if (end > file.data.buffer.byteLength) {
    const larger = new Uint8Array(Math.max(end, 2 * file.size));
    larger.set(file.data);
    file.data = larger.subarray(0, end);
  } else if (end > file.size) {
    file.data = new Uint8Array(file.data.buffer, 0, end);
  }
  file.data.set(bytes, Number(this.offset));
  this.offset = BigInt(end);
  onWrite();
};

const { writeViaStream } = Descriptor.prototype;
Descriptor.prototype.writeViaStream = function (offset) {
  return this.entry instanceof ReadOnlyFile ? refuse() : writeViaStream.call(this, offset);
};
Descriptor.prototype.appendViaStream = function () {
  return this.writeViaStream(BigInt(this.entry.size));
};

function folderOf(resources: Resources): MemoryFolder {
  const entries = Object.entries(resources).map(([name, resource]) => {
    if (typeof resource === 'string') return [name, new ReadOnlyFile(() => Buffer.from(resource))];
    return [name, resource instanceof URL ? new ReadOnlyFile(() => readFileSync(resource)) : folderOf(resource)];
  });
  return new Directory(Object.fromEntries(entries));
}

function find(folder: MemoryFolder, path: string): MemoryFile | MemoryFolder | undefined {
  try {
    return folder.traverse(path);
  } catch {
    return undefined;
  }
}

/** All that one run of embedded Yosys can see. */
export class MemoryFiles {
  /** Both `/` and the working folder, which WASI does not tell apart. */
  readonly root = new Directory();
  private readonly work = new Directory();
  private readonly system = new Directory({ share: folderOf(share), tmp: new Directory() });
  private readonly written = new Set<MemoryFile>();
  private writableBytes = 0;

  constructor(
    private readonly job: PlainJob,
    afterWrite: () => void,
  ) {
    for (const path of [job.cwd, ...job.folders]) this.work.traverse(path, { create: 'directory' });
    for (const { path, source, writable } of filesOf(separateInputs(job))) {
      const file = writable
        ? new File(new Uint8Array(readFileSync(source)))
        : new ReadOnlyFile(() => readFileSync(source));
      const folder = this.work.traverse(dirname(path), { create: 'directory' }) as MemoryFolder;
      folder.files[basename(path)] = file;
      if (!writable) continue;
      this.writableBytes += file.size;
      this.written.add(file);
    }
    this.root.files = (this.work.traverse(job.cwd) as MemoryFolder).files;
    this.root.traverse = (path, flags) => this.traverse(path, flags);
    onWrite = afterWrite;
  }

  writtenBytes(): number {
    let bytes = -this.writableBytes;
    for (const file of this.written) bytes += file.size;
    return Math.max(0, bytes);
  }

  /** Writes what Yosys made to the job's folder. */
  save(folder = this.work, path = `${this.job.folder}/work`): void {
    for (const [name, entry] of Object.entries(folder.files)) {
      if (entry instanceof Directory) this.save(entry, `${path}/${name}`);
      else if (!(entry instanceof ReadOnlyFile)) {
        mkdirSync(path, { recursive: true });
        writeFileSync(`${path}/${name}`, entry.data);
      }
    }
  }

  private traverse(path: string, flags: TraverseFlags = {}): MemoryFile | MemoryFolder {
    const [folder, inside] = this.locate(path);
    if (flags.remove) {
      const entry = folder.traverse(inside);
      if (entry instanceof ReadOnlyFile) refuse();
      this.written.delete(entry as MemoryFile);
    }
    const entry = folder.traverse(inside, flags);
    if (flags.create && entry instanceof File && !(entry instanceof ReadOnlyFile)) this.written.add(entry);
    return entry;
  }

  private locate(path: string): [MemoryFolder, string] {
    const inside = join(this.job.cwd, path);
    if (inside.split('/')[0] === '..') throw 'no-entry';
    if (/^tmp\/+yosys[-_]/.test(path)) return [this.system, path];
    const own = path.startsWith('share/') ? find(this.system, join(path)) : undefined;
    if (!own) return [this.work, inside];
    const declared = find(this.work, inside);
    if (declared instanceof File) throw new Error(`${path} is also a file of embedded Yosys's own: rename it`);
    return declared ? [this.work, inside] : [this.system, join(path)];
  }
}
