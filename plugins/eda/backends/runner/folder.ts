import { chmodSync, constants, copyFileSync, lstatSync, mkdirSync, readdirSync, rmdirSync } from 'node:fs';
import { statSync, unlinkSync, utimesSync, writeFileSync, type Stats } from 'node:fs';
import { copyFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setImmediate as breathe } from 'node:timers/promises';
import { FIXED_TIME } from '../../../../cache/blobs.js';
import { hashFile } from '../../../../cache/hash.js';
import type { JobInput } from '../backend.js';
import type { ImageLayout } from '../image.js';
import { filesOf, separateInputs, worthMounting } from './inputs.js';
import type { PlainJob } from './job.js';

const LARGE_BYTES = 1 << 20;

interface Placed {
  input: JobInput;
  stats: Stats;
  mounted: boolean;
}

/** A job's own folder: `work/` with the inputs in place, and `tmp/`, which is both HOME and TMPDIR. */
export class JobFolder {
  readonly work: string;
  /** What the sandbox must bind read-only. */
  readonly mounts: Array<ImageLayout['mounts'][number]> = [];
  /** The read-only inputs, by their path on the host. */
  private readonly placed = new Map<string, Placed>();
  private readonly made = new Set<string>();
  private writableBytes = 0;

  constructor(private readonly job: PlainJob) {
    this.work = `${job.folder}/work`;
  }

  async prepare(signal: AbortSignal): Promise<void> {
    const { folder, folders, cwd, confinement } = this.job;
    const inputs = separateInputs(this.job);
    // The log holds secrets until the harness has redacted it.
    mkdirSync(folder, { recursive: true });
    chmodSync(folder, 0o700);
    for (const path of ['.', cwd, ...folders]) this.makeFolder(join(this.work, path));
    if (confinement.kind !== 'embedded') mkdirSync(`${folder}/tmp`);

    const mounted = new Set(confinement.kind === 'sandbox' ? worthMounting(inputs) : []);
    const copied = inputs.filter((input) => !mounted.has(input) && (input.writable || confinement.kind !== 'embedded'));
    for (const input of mounted) await this.mount(input);
    let count = 0;
    for (const input of filesOf(copied)) {
      if (signal.aborted) return;
      await this.copy(input, false);
      if (++count % 256 === 0) await breathe();
    }
  }

  /**
   * Takes the read-only inputs away, so that `work/` holds the same whether they were mounted or copied. Returns one
   * that the tool changed, moved or removed.
   */
  async withdrawInputs(): Promise<string | undefined> {
    let changed: string | undefined;
    let count = 0;
    for (const [path, placed] of this.placed) {
      if (!isIntact(path, placed)) changed ??= placed.input.path;
      else if (placed.input.kind === 'folder') unlessRefused(() => rmdirSync(path));
      else unlessRefused(() => unlinkSync(path));
      if (++count % 256 === 0) await breathe();
    }
    return changed;
  }

  writtenBytes(): number {
    return Math.max(0, this.bytesBelow(this.work) + this.bytesBelow(`${this.job.folder}/tmp`) - this.writableBytes);
  }

  private bytesBelow(folder: string): number {
    let bytes = 0;
    for (const entry of unlessRefused(() => readdirSync(folder, { withFileTypes: true })) ?? []) {
      const path = `${folder}/${entry.name}`;
      if (entry.isDirectory()) bytes += this.bytesBelow(path);
      else bytes += (unlessRefused(() => lstatSync(path).size) ?? 0) - (this.placed.get(path)?.stats.size ?? 0);
    }
    return bytes;
  }

  private makeFolder(path: string): void {
    if (this.made.has(path)) return;
    mkdirSync(path, { recursive: true });
    this.made.add(path);
  }

  private async mount(input: JobInput): Promise<void> {
    const path = join(this.work, input.path);
    this.mounts.push({ host: input.kind === 'executable' ? path : input.source, at: join('/work', input.path) });
    // A blob cannot be executed, so a copy is mounted over itself.
    if (input.kind === 'executable') return this.copy(input, true);
    this.makeFolder(input.kind === 'folder' ? path : dirname(path));
    if (input.kind === 'file') writeFileSync(path, '');
    this.placed.set(path, { input, stats: lstatSync(path), mounted: true });
  }

  private async copy(input: JobInput, mounted: boolean): Promise<void> {
    const path = join(this.work, input.path);
    const { size } = statSync(input.source);
    this.makeFolder(dirname(path));
    if (size > LARGE_BYTES) await copyFile(input.source, path, constants.COPYFILE_FICLONE);
    else copyFileSync(input.source, path);
    chmodSync(path, input.kind === 'executable' ? 0o755 : 0o644);
    utimesSync(path, FIXED_TIME, FIXED_TIME);
    if (input.writable) this.writableBytes += size;
    else this.placed.set(path, { input, stats: lstatSync(path), mounted });
  }
}

/** The same inode proves, too, that no folder on the way has become a link out of `work/`. */
function isIntact(path: string, { input, stats, mounted }: Placed): boolean {
  const now = unlessRefused(() => lstatSync(path));
  if (now?.ino !== stats.ino || now.dev !== stats.dev) return false;
  if (mounted || (now.ctimeMs === stats.ctimeMs && now.mtimeMs === stats.mtimeMs)) return true;
  if (!now.isFile() || now.size !== stats.size) return false;
  return unlessRefused(() => hashFile(path).digest === hashFile(input.source).digest) ?? false;
}

/** The tool may have removed any path in its folder, or closed it to its owner. */
function unlessRefused<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}
