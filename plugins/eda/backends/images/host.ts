import { spawnSync } from 'node:child_process';
import { lstatSync, readlinkSync, realpathSync, type Stats } from 'node:fs';
import { dirname } from 'node:path';
import { cached } from '../../../../cache/cached.js';
import { fileStamp, isSettled, type Digests, type FileEntry } from '../../../../cache/digests.js';
import { digestOf } from '../../../../cache/hash.js';
import { Folder } from './folder.js';
import { readHeader, type Header } from './header.js';
import { placeOf, statOf } from './places.js';

export type Env = Readonly<Record<string, string>>;

export interface HostFile {
  stats: Stats;
  entry: FileEntry;
  header: Header;
}

export interface Resolved {
  /** The path without links. */
  real: string;
  stats: Stats;
  /** The links on the way, as pairs of path and target. */
  links: ReadonlyArray<readonly [string, string]>;
}

const PROBE_MS = 60_000;

/** What is installed on this machine. Each path is read once, so all images of a run agree about it. */
export class Host {
  readonly workspace: string;
  private readonly paths = new Map<string, Resolved | undefined>();
  private readonly files = new Map<string, HostFile>();
  private readonly folders = new Map<string, Folder>();

  constructor(
    workspace: string,
    readonly digests: Digests,
  ) {
    this.workspace = realpathSync.native(workspace);
  }

  place(path: string): string {
    return placeOf(path, this.workspace);
  }

  /** Undefined where nothing can be reached at this absolute path. */
  resolve(path: string): Resolved | undefined {
    return cached(this.paths, path, () => {
      if (path === '/') return { real: path, stats: lstatSync(path), links: [] };
      const cut = path.lastIndexOf('/');
      const [parent, name] = [this.resolve(path.slice(0, cut) || '/'), path.slice(cut + 1)];
      if (!parent || name === '' || name === '.') return parent;
      const prefix = parent.real === '/' ? '/' : `${parent.real}/`;
      const here = name === '..' ? dirname(parent.real) : prefix + name;
      const stats = statOf(here, lstatSync);
      if (!stats?.isSymbolicLink()) return stats && { real: here, stats, links: parent.links };
      if (!statOf(here)) return undefined;
      const target = readlinkSync(here);
      const end = this.resolve(target.startsWith('/') ? target : prefix + target);
      return end && { ...end, links: [...parent.links, [here, target], ...end.links] };
    });
  }

  file({ real, stats }: Resolved): HostFile {
    return cached(this.files, real, () => {
      const entry = this.digests.file(real, stats);
      const name = `header:${entry.digest}`;
      const known = this.digests.memo.get(name);
      const header = known === undefined ? readHeader(real) : (JSON.parse(known) as Header);
      if (known === undefined) this.digests.memo.set(name, JSON.stringify(header));
      return { stats, entry, header };
    });
  }

  folder(real: string, hidden: readonly string[]): Folder {
    return cached(this.folders, [real, ...hidden].join('\0'), () => new Folder(real, hidden, this.digests));
  }

  /**
   * What a program says about its own install, or undefined if it fails. The answer is remembered until the program or
   * one of the paths that `dependsOn` names is written, made or removed.
   */
  ask(command: readonly [string, ...string[]], env: Env, dependsOn: (answer: string) => string[]): Answer | undefined {
    const name = `answer:${digestOf([command, env, this.workspace])}`;
    const known = JSON.parse(this.digests.memo.get(name) ?? 'null') as Remembered | null;
    if (known?.stamps.every(([path, stamp]) => stampAt(path) === stamp)) return known.answer;

    const [program, ...args] = command;
    const askedAt = Date.now();
    const { status, stdout, stderr } = spawnSync(program, args, {
      cwd: this.workspace,
      env,
      encoding: 'utf8',
      stdio: ['ignore', 'pipe', 'pipe'],
      timeout: PROBE_MS,
    });
    if (status !== 0) return undefined;
    const answer = { stdout, stderr };
    const paths = [program, ...dependsOn(stdout + stderr)];
    if (paths.map((path) => statOf(path)).every((stats) => !stats || isSettled(stats, askedAt))) {
      const remembered: Remembered = { answer, stamps: paths.map((path) => [path, stampAt(path)]) };
      this.digests.memo.set(name, JSON.stringify(remembered));
    }
    return answer;
  }
}

export interface Answer {
  stdout: string;
  stderr: string;
}

interface Remembered {
  answer: Answer;
  stamps: Array<[string, string]>;
}

export function stampAt(path: string): string {
  const stats = statOf(path);
  return stats ? fileStamp(stats) : 'absent';
}
