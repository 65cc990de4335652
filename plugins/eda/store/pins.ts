import { appendFileSync, closeSync, existsSync, fstatSync, mkdirSync, openSync, readFileSync } from 'node:fs';
import { renameSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Digest } from '../../../cache/hash.js';
import type { Database } from './database.js';

/** The folders of `.nx-eda/` that say which blobs and images are in use. Each file has one digest a line. */
export const PINS = {
  /** By run: what a running study has looked at. */
  live: 'pins',
  /** By study, what its last run used; by run, what that run ceased to use. A file's time is that of the use. */
  last: 'used',
  /** Exists while `gc` holds the database's write lock and removes blobs. */
  collecting: 'collecting',
} as const;

/** Undefined where there is no such list, which another process may just have moved. */
export function readPins(path: string): { digests: Digest[]; usedAt: number } | undefined {
  let descriptor: number;
  try {
    descriptor = openSync(path, 'r');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
  try {
    return {
      digests: readFileSync(descriptor, 'latin1').split('\n').filter(Boolean),
      usedAt: fstatSync(descriptor).mtimeMs,
    };
  } finally {
    closeSync(descriptor);
  }
}

/**
 * Keeps `gc` off the blobs that a run uses. The run writes its pin and then looks for the mark; `gc` sets the mark
 * and then reads the pins. So either `gc` sees the pin, or the run waits and then finds out whether the blob is left.
 */
export class Pins {
  /** What the file has, and whether this run has used it. */
  private readonly pinned = new Map<Digest, boolean>();
  private readonly path: string;
  private readonly mark: string;
  private readonly descriptor: number;

  /** Most runs use what the last one under that `name` did, and pinning it in one write is cheaper. */
  constructor(
    private readonly state: string,
    private readonly owner: string,
    private readonly database: Database,
    name?: string,
  ) {
    mkdirSync(join(state, PINS.live), { recursive: true });
    this.path = join(state, PINS.live, owner);
    this.mark = join(state, PINS.collecting);
    this.descriptor = openSync(this.path, 'a');
    const likely = (name !== undefined && readPins(join(state, PINS.last, name))?.digests) || [];
    for (const digest of likely) this.pinned.set(digest, false);
    if (likely.length > 0) this.append(likely);
  }

  pin(digest: Digest): void {
    if (this.pinned.size < this.pinned.set(digest, true).size) this.append([digest]);
  }

  /** With a name, the pins that were used stay as the list of what was last used under it. */
  close(name?: string): void {
    closeSync(this.descriptor);
    if (name === undefined) return rmSync(this.path, { force: true });
    mkdirSync(join(this.state, PINS.last), { recursive: true });
    const list = join(this.state, PINS.last, name);
    const before = readPins(list);
    const dropped = before?.digests.filter((digest) => !this.pinned.get(digest)) ?? [];
    if (before && dropped.length > 0) {
      const rest = join(this.state, PINS.last, `@${this.owner}`);
      writeFileSync(rest, linesOf(dropped));
      utimesSync(rest, before.usedAt / 1000, before.usedAt / 1000);
    }
    const used = [...this.pinned.keys()].filter((digest) => this.pinned.get(digest));
    if (used.length < this.pinned.size) writeFileSync(this.path, linesOf(used));
    renameSync(this.path, list);
  }

  private append(digests: readonly Digest[]): void {
    appendFileSync(this.descriptor, linesOf(digests));
    // With the lock in hand no `gc` is at work, so the mark is one that a killed `gc` left.
    if (existsSync(this.mark)) this.database.transaction(() => rmSync(this.mark, { force: true }));
  }
}

function linesOf(digests: readonly Digest[]): string {
  return digests.length === 0 ? '' : `${digests.join('\n')}\n`;
}
