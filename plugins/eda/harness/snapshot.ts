import { readdirSync, readFileSync, readlinkSync, statSync, type Stats } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, isAbsolute, join, relative } from 'node:path';
import { cached } from '../../../cache/cached.js';
import { stampOf, walk, type Digests, type FileEntry, type Listing, type Tree } from '../../../cache/digests.js';
import { sha256 } from '../../../cache/hash.js';
import { isWithin } from '../../../cache/paths.js';
import { StageFailure } from '../../../tools/tool.js';

const KEPT_FILE_BYTES = 1 << 20;
const KEPT_BYTES = 64 << 20;
const LARGEST_TEXT_BYTES = 256 << 20;
const NEVER_INPUT = new Set(['.git', '.nx', '.nx-eda']);

/** The host's files as one run sees them: each is looked at once, so that all its requests agree on it. */
export class Snapshot {
  private readonly stats = new Map<string, Stats | undefined>();
  private readonly entries = new Map<string, FileEntry>();
  private readonly contents = new Map<string, Buffer>();
  private readonly texts = new Map<string, string>();
  private readonly listings = new Map<string, Listing>();
  private readonly trees = new Map<string, Tree>();
  private readonly names = new Map<string, string[]>();
  private readonly unmountable = new Set<string>();
  private keptBytes = 0;

  constructor(
    private readonly digests: Digests,
    /** Outputs of runs, which no folder or glob takes in. */
    private readonly resultsFolder: string,
  ) {}

  /** Where the bytes of a host path lie. An experiment keeps them elsewhere. */
  source(path: string): string {
    return path;
  }

  kind(path: string): 'file' | 'folder' | undefined {
    const stats = this.stat(path);
    return stats?.isFile() ? 'file' : stats?.isDirectory() ? 'folder' : undefined;
  }

  /** Small files are kept, so that an edit in mid-run does not reach this run. */
  entry(path: string): FileEntry {
    return cached(this.entries, path, () => {
      const stats = this.stat(path);
      const small = stats && stats.size <= KEPT_FILE_BYTES && this.keptBytes < KEPT_BYTES;
      if (!small) return this.digests.file(this.source(path));
      const content = readFileSync(this.source(path));
      this.contents.set(path, content);
      this.keptBytes += content.length;
      return { digest: sha256(content), size: content.length, ...(stats.mode & 0o100 ? { executable: true } : {}) };
    });
  }

  content(path: string): Buffer | undefined {
    return this.contents.get(path);
  }

  text(path: string): string {
    return cached(this.texts, path, () => {
      const { digest, size } = this.entry(path);
      if (size > LARGEST_TEXT_BYTES)
        throw new StageFailure('invalid-request', `${path} is larger than the limit of 256 MiB for a source`);
      const content = this.content(path) ?? readFileSync(this.source(path));
      if (!this.content(path) && sha256(content) !== digest) throw changedInMidRun(path);
      return content.toString();
    });
  }

  list(folder: string): string[] {
    return cached(this.names, folder, () => readdirSync(this.source(folder)).sort());
  }

  listing(folder: string): Listing {
    return cached(this.listings, folder, () => this.walk(folder));
  }

  /** A mount of the folder would show just what its listing has: nothing is left out, and no link leaves it. */
  isMountable(folder: string): boolean {
    this.listing(folder);
    return !this.unmountable.has(folder);
  }

  tree(folder: string): Tree {
    return cached(this.trees, folder, () => this.digests.tree(this.source(folder), this.listing(folder)));
  }

  /** Looks again, for a folder that a tool saw live. */
  isUnchanged(folder: string, stamp: string): boolean {
    return statSync(folder, { throwIfNoEntry: false }) !== undefined && stampOf(this.walk(folder)) === stamp;
  }

  /** Files below `folder`, sorted. */
  glob(folder: string, pattern: string): string[] {
    return cached(this.names, `${folder}\0${pattern}`, () => {
      const glob = createRequire(import.meta.url)('fast-glob') as typeof import('fast-glob');
      const matches = glob.sync(pattern, { cwd: this.source(folder), ignore: ['**/node_modules/**'] });
      return matches.filter((name) => !`${folder}/${name}`.startsWith(`${this.resultsFolder}/`)).sort();
    });
  }

  private walk(folder: string): Listing {
    const source = this.source(folder);
    const skip = (path: string): boolean => {
      const hidden = NEVER_INPUT.has(basename(path)) || path === this.resultsFolder;
      if (hidden) this.unmountable.add(folder);
      return hidden;
    };
    const onLink = (path: string): void => {
      const target = readlinkSync(path);
      const fromFolder = join(relative(source, dirname(path)), target);
      if (isAbsolute(target) || isWithin(fromFolder, '..')) this.unmountable.add(folder);
    };
    return walk(source, { links: 'follow', skip, onLink });
  }

  private stat(path: string): Stats | undefined {
    return cached(this.stats, path, () => {
      try {
        return statSync(this.source(path), { throwIfNoEntry: false });
      } catch (error) {
        if (/^(ENOTDIR|ENAMETOOLONG)$/.test((error as NodeJS.ErrnoException).code ?? '')) return undefined;
        throw error;
      }
    });
  }
}

export function changedInMidRun(path: string): StageFailure {
  return new StageFailure('setup-failure', `${path} changed while the run was using it. Run again.`);
}
