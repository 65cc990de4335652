import { randomUUID } from 'node:crypto';
import { constants } from 'node:fs';
import { chmod, link, mkdir, open, rm, stat, writeFile, type FileHandle } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { BadEntry, Refusal, SMALL_BYTES, type Download, type RemoteStore, type Stored, type Upload } from './store.js';

const codeOf = (error: unknown): string => String((error as NodeJS.ErrnoException).code);

/** A folder that many hosts and users share. It takes no locks: `link` is atomic on NFS, and never replaces a file. */
export class FolderStore implements RemoteStore {
  absence?: RemoteStore['absence'];
  private isRootChecked = false;

  constructor(private readonly root: string) {}

  async get(address: string): Promise<Download | undefined> {
    let file: FileHandle;
    try {
      // A link could lead anywhere, and opening a named pipe would wait for ever.
      file = await open(this.path(address), constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    } catch (error) {
      if (codeOf(error) === 'ENOENT') return this.checkRoot();
      throw /^(ELOOP|EACCES)$/.test(codeOf(error))
        ? new BadEntry(`it is a link or unreadable (${codeOf(error)})`)
        : error;
    }
    let body: Download['body'] | undefined;
    try {
      const stats = await file.stat();
      if (!stats.isFile()) throw new BadEntry('it is no file');
      const { size } = stats;
      if (size > SMALL_BYTES) body = file.createReadStream({ highWaterMark: 256 << 10 });
      else {
        const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(size), 0, size, 0);
        body = buffer.subarray(0, bytesRead);
      }
      return { body, size };
    } finally {
      if (!body || Buffer.isBuffer(body)) await file.close();
    }
  }

  async put(address: string, upload: Pick<Upload, 'open'>): Promise<Stored> {
    const path = this.path(address);
    const draft = join(dirname(path), `.draft-${randomUUID()}`);
    try {
      if (await makeFolder(this.root)) this.absence = 'mended';
      // Whatever this user's umask is, those who may use the root may use what is in it.
      const { mode } = await stat(this.root);
      if (await makeFolder(dirname(path))) await chmod(dirname(path), mode & 0o7777);
      await writeFile(draft, upload.open(), { flag: 'wx', mode: 0o600, flush: true });
      await chmod(draft, mode & 0o444);
      await link(draft, path);
      return 'stored';
    } catch (error) {
      if (codeOf(error) === 'EEXIST') return 'taken';
      if (/^(EACCES|EROFS)$/.test(codeOf(error))) return 'read-only';
      throw error;
    } finally {
      await rm(draft, { force: true }).catch(() => {});
    }
  }

  close(): void {}

  /** Tells a missing entry from a missing store. */
  private async checkRoot(): Promise<undefined> {
    if (this.isRootChecked) return;
    if (await isMissing(this.root)) {
      const parent = dirname(this.root);
      if (await isMissing(parent))
        throw new Refusal(`${parent} does not exist. Check the path, and that it is mounted`);
      this.absence ??= 'found';
    }
    this.isRootChecked = true;
  }

  private path(address: string): string {
    return join(this.root, address.slice(0, 2), address);
  }
}

function isMissing(path: string): Promise<boolean> {
  return stat(path).then(
    () => false,
    (error: unknown) => codeOf(error) === 'ENOENT',
  );
}

/** Makes no parents: a missing one may be a file system that is not mounted. False if the folder was there. */
async function makeFolder(path: string): Promise<boolean> {
  try {
    await mkdir(path);
    return true;
  } catch (error) {
    if (codeOf(error) === 'EEXIST') return false;
    throw error;
  }
}
