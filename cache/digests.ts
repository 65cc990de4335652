import { lstatSync, readdirSync, readlinkSync, realpathSync, statSync, type Stats } from 'node:fs';
import { canonicalJson, hashFile, sha256, type Digest } from './hash.js';

/** Text by name that outlives the process. A `Map` serves where nothing has to last. */
export interface Memo {
  get(name: string): string | undefined;
  set(name: string, value: string): unknown;
}

export interface FileEntry {
  digest: Digest;
  size: number;
  executable?: true;
}

/** Names to contents: `DIGEST`, `DIGEST+x` (executable), `link:TARGET`, `tree:DIGEST` (another manifest), or text. */
export type Manifest = Record<string, string>;

export interface WalkOptions {
  /** `follow` hashes what a link points to; `keep` hashes where it points. */
  links: 'follow' | 'keep';
  /** Gets the path of each file and folder on the host. */
  skip?: (path: string) => boolean;
  /** Hears of each link that is followed. */
  onLink?: (path: string) => void;
}

export interface Listing {
  files: Array<{ name: string; stats: Stats }>;
  links: Array<{ name: string; target: string }>;
}

export interface Tree {
  digest: Digest;
  /** Differs from a later `stampOf` if anything in the folder was written in between. */
  stamp: Digest;
}

/** A write within one tick of the file system's clock can leave a stamp as it was. FAT and some NFS tick in 2 s. */
const RACY_MS = 2_000;
/** Hashing a file this small costs no more than looking up its stamp. */
export const SMALL_BYTES = 16_384;

export function describeFile({ digest, executable }: FileEntry): string {
  return executable ? `${digest}+x` : digest;
}

export function fileStamp(stats: Stats): string {
  return `${stats.dev}:${stats.ino}:${stats.size}:${stats.mtimeMs}:${stats.ctimeMs}`;
}

export function isSettled(stats: Stats, readAt: number): boolean {
  return stats.ctimeMs < readAt - RACY_MS;
}

/** Lists a folder in a fixed order. Sockets, devices, dangling links and link loops have no content and are left out. */
export function walk(root: string, { links, skip, onLink }: WalkOptions): Listing {
  const listing: Listing = { files: [], links: [] };
  const visit = (prefix: string, ancestors: string[]): void => {
    for (const base of readdirSync(`${root}/${prefix}`).sort()) {
      const name = prefix + base;
      const path = `${root}/${name}`;
      if (skip?.(path)) continue;
      let stats = lstatSync(path, { throwIfNoEntry: false });
      if (stats?.isSymbolicLink()) {
        if (links === 'keep') listing.links.push({ name, target: readlinkSync(path) });
        else {
          onLink?.(path);
          stats = statSync(path, { throwIfNoEntry: false });
        }
      }
      if (stats?.isFile()) listing.files.push({ name, stats });
      else if (stats?.isDirectory()) {
        const real = links === 'follow' ? realpathSync.native(path) : path;
        if (!ancestors.includes(real)) visit(`${name}/`, [...ancestors, real]);
      }
    }
  };
  visit('', [realpathSync.native(root)]);
  return listing;
}

export function stampOf({ files, links }: Listing): Digest {
  const lines = files.map(({ name, stats }) => `${name}\0${fileStamp(stats)}`);
  return sha256(`${lines.join('\0')}\0${canonicalJson(links)}`);
}

/** Digests of files and folders, remembered by device, inode, size, mtime and ctime. */
export class Digests {
  constructor(readonly memo: Memo) {}

  /** Follows links. Throws as `stat` does. */
  file(path: string, stats: Stats = statSync(path)): FileEntry {
    const mode = stats.mode & 0o100 ? ({ executable: true } as const) : undefined;
    if (stats.size <= SMALL_BYTES) return { ...hashFile(path, stats.size), ...mode };
    const name = `file:${stats.dev}:${stats.ino}`;
    const digest = this.remembered(name, fileStamp(stats), isSettled(stats, Date.now()), () => hashFile(path).digest);
    return { digest, size: stats.size, ...mode };
  }

  /** The digest of a folder's manifest. An unchanged folder costs its listing and one look-up. */
  tree(root: string, listing: Listing): Tree {
    const stamp = stampOf(listing);
    const now = Date.now();
    const settled = listing.files.every(({ stats }) => isSettled(stats, now));
    const digest = this.remembered(`tree:${root}`, stamp, settled, () => {
      const manifest: Manifest = Object.create(null) as Manifest;
      for (const { name, stats } of listing.files) manifest[name] = describeFile(this.file(`${root}/${name}`, stats));
      for (const { name, target } of listing.links) manifest[name] = `link:${target}`;
      return this.saveManifest(manifest);
    });
    return { digest, stamp };
  }

  /** Keeps the manifest, so that two digests can later be told apart name by name. */
  saveManifest(manifest: Manifest): Digest {
    const text = canonicalJson(manifest);
    const digest = sha256(text);
    this.memo.set(`manifest:${digest}`, text);
    return digest;
  }

  manifest(digest: Digest): Manifest | undefined {
    const text = this.memo.get(`manifest:${digest}`);
    return text === undefined ? undefined : (JSON.parse(text) as Manifest);
  }

  private remembered(name: string, stamp: string, settled: boolean, compute: () => Digest): Digest {
    const known = this.memo.get(name);
    if (known?.startsWith(`${stamp} `)) return known.slice(stamp.length + 1);
    const digest = compute();
    if (settled) this.memo.set(name, `${stamp} ${digest}`);
    return digest;
  }
}
