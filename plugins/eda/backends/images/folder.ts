import { lstatSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import {
  fileStamp,
  isSettled,
  stampOf,
  walk,
  type Digests,
  type Listing,
  type Tree,
} from '../../../../cache/digests.js';
import { isWithin } from '../../../../cache/paths.js';
import { readHeader, type Elf } from './header.js';
import { isReadable, statOf } from './places.js';

/** Past either limit, a copy for each image costs more than a mount and a check for each attempt. */
export const COPY_BYTES = 24 << 20;
const COPY_FILES = 1000;
/** A long check lets the event loop turn this often. */
const FILES_PER_TURN = 2000;

/** A folder of the host as it was when it was first read. */
export class Folder {
  readonly listing: Listing;
  readonly tree: Tree;
  readonly isLarge: boolean;
  private hasUnreadable = false;
  private listedAt = Date.now();
  private visited: string[] = [];
  private subfolders?: string[];
  private lastCheck: Promise<unknown> = Promise.resolve();
  private nextCheck?: Promise<string | undefined>;

  /** `path` has no links in it. The subfolders in `hidden` are neither keyed nor seen. */
  constructor(
    readonly path: string,
    readonly hidden: readonly string[],
    private readonly digests: Digests,
  ) {
    try {
      this.listing = this.list();
      this.tree = digests.tree(path, this.listing);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EACCES') throw error;
      // The tool cannot read these either. Asking about each file is slow, so it is done only where it must be.
      this.hasUnreadable = true;
      this.listing = this.list();
      this.tree = digests.tree(path, this.listing);
    }
    const { files } = this.listing;
    this.isLarge = files.length > COPY_FILES || files.reduce((sum, { stats }) => sum + stats.size, 0) > COPY_BYTES;
  }

  covers(path: string): boolean {
    return isWithin(path, this.path) && !this.hidden.some((folder) => isWithin(path, folder));
  }

  /** The programs and shared libraries in it, by name. */
  binaries(): Array<[string, Elf]> {
    const name = `binaries:${this.tree.digest}`;
    const known = this.digests.memo.get(name);
    if (known !== undefined) return JSON.parse(known) as Array<[string, Elf]>;
    const found = this.listing.files.flatMap((file): Array<[string, Elf]> => {
      const mayLoad = file.stats.mode & 0o111 || /\.(so|vpi|node|tgt)(\.|$)/.test(file.name);
      const elf = mayLoad ? readHeader(`${this.path}/${file.name}`).elf : undefined;
      return elf ? [[file.name, elf]] : [];
    });
    this.digests.memo.set(name, JSON.stringify(found));
    return found;
  }

  /** A file that was written, added or removed since. Callers that come during one check share the next. */
  changed(): Promise<string | undefined> {
    this.nextCheck ??= this.lastCheck.then(async () => {
      await setImmediate();
      this.nextCheck = undefined;
      return (await this.looksUntouched()) ? undefined : this.difference();
    });
    this.lastCheck = this.nextCheck.catch(() => undefined);
    return this.nextCheck;
  }

  /** Quicker than a new listing: a name cannot come or go without a change to its folder's ctime. */
  private async looksUntouched(): Promise<boolean> {
    for (const [index, { name, stats }] of this.listing.files.entries()) {
      const now = statOf(`${this.path}/${name}`, lstatSync);
      if (now?.ctimeMs !== stats.ctimeMs || now.ino !== stats.ino || now.size !== stats.size) return false;
      if (index % FILES_PER_TURN === FILES_PER_TURN - 1) await setImmediate();
    }
    if (!this.subfolders) {
      const listed = new Set([...this.listing.files, ...this.listing.links].map(({ name }) => `${this.path}/${name}`));
      this.subfolders = this.visited.filter((path) => !listed.has(path));
    }
    return [this.path, ...this.subfolders].every((path) => {
      const now = statOf(path, lstatSync);
      return now !== undefined && isSettled(now, this.listedAt);
    });
  }

  private difference(): string | undefined {
    if (!statOf(this.path)?.isDirectory()) return this.path;
    const startedAt = Date.now();
    const listing = this.list();
    if (stampOf(listing) === this.tree.stamp) {
      this.listedAt = startedAt;
      return undefined;
    }
    this.listedAt = -Infinity;
    const [before, after] = [stampsByName(this.listing), stampsByName(listing)];
    const name = [...before.keys(), ...after.keys()].find((key) => before.get(key) !== after.get(key));
    return `${this.path}/${name}`;
  }

  private list(): Listing {
    [this.visited, this.subfolders] = [[], undefined];
    const skip = (path: string): boolean => {
      // Python writes __pycache__ whenever it runs on the host, and uses it only where it matches the keyed source.
      if (path.endsWith('/__pycache__') || this.hidden.includes(path)) return true;
      if (this.hasUnreadable && !isReadable(path) && !lstatSync(path).isSymbolicLink()) return true;
      this.visited.push(path);
      return false;
    };
    return walk(this.path, { links: 'keep', skip });
  }
}

function stampsByName({ files, links }: Listing): Map<string, string> {
  return new Map([
    ...files.map(({ name, stats }) => [name, fileStamp(stats)] as const),
    ...links.map(({ name, target }) => [name, target] as const),
  ]);
}
