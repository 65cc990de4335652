// A node may have other files under the paths that a tool sees live, so it compares them with what the key names.
import { statSync, type Stats } from 'node:fs';
import { Digests, fileStamp, stampOf, walk, type Listing, type Tree } from '../../../../cache/digests.js';
import { digestOf, type Digest } from '../../../../cache/hash.js';
import type { LivePart } from '../image.js';
import { alone } from '../images/contents.js';
import { Folder } from '../images/folder.js';
import { isLinkTo } from '../images/places.js';

/** A live part as JSON. Where a node finds the same `stamp`, it has the very same files and need not read them. */
export type Expected = Omit<LivePart, 'listing'> & { stamp: Digest };

const stamps = new WeakMap<Listing, Digest>();

/** Without the device, which each host numbers for itself. */
function sharedStamp({ files, links }: Listing): Digest {
  return digestOf([files.map(({ name, stats }) => [name, stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs]), links]);
}

export function expected({ listing, ...part }: LivePart): Expected {
  if (!stamps.has(listing)) stamps.set(listing, sharedStamp(listing));
  return { ...part, stamp: stamps.get(listing)! };
}

/** This host's view of one part. */
export class LiveCheck extends Digests {
  constructor(readonly part: Expected) {
    super(new Map());
  }

  /** Undefined where this host has something else. Otherwise a text that changes with any write to it. */
  look(): string | undefined {
    const { kind, path, hidden = [], content } = this.part;
    try {
      if (kind === 'link') return isLinkTo(path, content) ? content : undefined;
      if (kind === 'file') return this.lookAtFile(statSync(path));
      const tree =
        kind === 'install' ? new Folder(path, hidden, this).tree : this.tree(path, walk(path, { links: 'follow' }));
      return tree.digest === content ? tree.stamp : undefined;
    } catch (error) {
      if (/^(ENOENT|ENOTDIR|EACCES|EISDIR)$/.test((error as NodeJS.ErrnoException).code ?? '')) return undefined;
      throw error;
    }
  }

  override tree(root: string, listing: Listing): Tree {
    const { stamp, content } = this.part;
    return sharedStamp(listing) === stamp ? { digest: content, stamp: stampOf(listing) } : super.tree(root, listing);
  }

  private lookAtFile(stats: Stats): string | undefined {
    const { path, stamp, content } = this.part;
    const isShared = sharedStamp(alone(stats)) === stamp;
    return isShared || this.file(path, stats).digest === content ? fileStamp(stats) : undefined;
  }
}
