import { basename, dirname, isAbsolute, join, relative } from 'node:path';
import type { Blobs } from '../../../cache/blobs.js';
import { describeFile, type FileEntry, type Manifest } from '../../../cache/digests.js';
import { isWithin } from '../../../cache/paths.js';
import type { PathOption } from '../../../tools/options.js';
import { StageFailure, type Files } from '../../../tools/tool.js';
import { fixedPart, isGlob, matcher, trimmed } from './patterns.js';
import { type Placement } from './placement.js';
import type { Snapshot } from './snapshot.js';

/** The outputs of one upstream request. */
export interface Mount {
  stage: string;
  folder: string;
  attempt: string;
  outputs: Readonly<Record<string, FileEntry>>;
}

export type Input = { writable?: boolean; gunzip?: boolean } & (
  | { host: string; live?: true; entry?: undefined }
  | { entry: FileEntry; attempt?: string; host?: undefined; live?: undefined }
);

/** A path as the tool sees it, and where it may come from. */
interface Location {
  path: string;
  host?: string;
  upstream?: { mount: Mount; name: string };
}

export interface FileSources {
  snapshot: Snapshot;
  placement: Placement;
  blobs: Pick<Blobs, 'read'>;
  env: NodeJS.ProcessEnv;
}

/** A larger folder is not copied, but bound live and checked afterwards. */
const COPIED_FILES = 500;
const COPIED_BYTES = 256 << 20;

/** The files of one request. What it declares is what the tool sees and what the key covers. */
export class RequestFiles implements Files {
  readonly inputs = new Map<string, Input>();
  /** The host's files, folders and globs that were asked for, there or not. */
  readonly asked = new Set<string>();
  private readonly aliases: Location[] = [];
  private readonly snapshot: Snapshot;
  private placement: Placement;
  private byFolder?: Map<string, Mount>;

  constructor(
    private readonly sources: FileSources,
    private readonly mounts: readonly Mount[],
    /** Where the tool writes, which no live folder may cover. */
    private readonly outputs: readonly string[],
  ) {
    this.snapshot = sources.snapshot;
    this.placement = sources.placement;
  }

  place(source: PathOption): string {
    return this.only(source).path;
  }

  add(source: PathOption): string[] {
    const writable = (typeof source === 'object' && source.writable) || undefined;
    const paths: string[] = [];
    for (const location of this.locate(source)) {
      if (location.host !== undefined) this.asked.add(location.host);
      const found = this.expand(location, typeof source === 'object' && source.as !== undefined, !writable);
      if (found.length === 0 && this.kindOf(location) !== 'folder') throw this.missing(location);
      for (const [path, input] of found) {
        this.declare(path, { ...input, writable });
        paths.push(
          ...(input.live ? this.snapshot.listing(input.host).files.map(({ name }) => join(path, name)) : [path]),
        );
      }
    }
    return paths;
  }

  text(source: PathOption, { keepMark = false } = {}): string {
    this.declare(...this.file(source));
    const text = this.peek(source);
    return keepMark || !text.startsWith('\uFEFF') ? text : text.slice(1);
  }

  peek(source: PathOption): string {
    const [, input] = this.file(source);
    return input.entry ? this.sources.blobs.read(input.entry.digest).toString() : this.snapshot.text(input.host);
  }

  unzipped(source: PathOption): string {
    const [path, input] = this.file(source);
    const plain = path.replace(/\.gz$/i, '');
    // The plain name may belong to a file of its own.
    const name = plain !== path && this.kind(plain) ? join(`${path}.d`, basename(plain)) : plain;
    this.declare(name, { ...input, gunzip: plain !== path || undefined });
    return name;
  }

  kind(source: PathOption): 'file' | 'folder' | undefined {
    return this.kindOf(this.only(source));
  }

  list(source: PathOption): string[] {
    const { host, upstream } = this.only(source);
    if (host !== undefined) this.asked.add(host);
    const own = host !== undefined && this.snapshot.kind(host) === 'folder' ? this.snapshot.list(host) : [];
    const theirs = upstream ? namesBelow(upstream.mount, upstream.name).map((name) => name.split('/')[0] ?? '') : [];
    return [...new Set([...own, ...theirs])].sort();
  }

  variable(name: string): string | undefined {
    const value = this.sources.env[name];
    if (value !== undefined) this.placement = this.placement.with(name, value);
    return value;
  }

  manifest(): Manifest {
    const manifest: Manifest = {};
    for (const [path, input] of this.inputs) {
      if (input.live) manifest[path] = `tree:${this.snapshot.tree(input.host).digest}`;
      else {
        const entry = input.entry ?? this.snapshot.entry(input.host);
        manifest[path] = input.gunzip ? `gunzip:${entry.digest}` : describeFile(entry);
      }
    }
    return manifest;
  }

  private declare(path: string, input: Input): void {
    const earlier = this.inputs.get(path);
    if (earlier && (earlier.host !== input.host || earlier.entry?.digest !== input.entry?.digest)) {
      throw new StageFailure(
        'invalid-request',
        `two different files would both appear as ${path}. Place one with \`as\`.`,
      );
    }
    if (!earlier?.writable) this.inputs.set(path, input);
  }

  private locate(source: PathOption): Location[] {
    if (typeof source === 'string') return [this.locateText(this.placement.toTool(source))];
    if (source.as !== undefined && isAbsolute(source.as))
      throw new StageFailure('invalid-request', `\`as: ${source.as}\` must be relative`);
    const as = source.as === undefined ? undefined : this.placement.toTool(source.as);
    let locations: Location[];
    if ('from' in source) {
      const path = this.placement.toTool(source.from);
      locations = [{ ...this.locateText(path), path: as ?? path }];
    } else {
      const name = trimmed(source.path);
      locations = this.mounts
        .filter(({ stage }) => stage === source.stage)
        .map((mount) => ({ path: as ?? join(mount.folder, name), upstream: { mount, name } }));
      if (locations.length === 0) throw new StageFailure('setup-failure', `${source.stage} has no outputs`);
    }
    if (as !== undefined) this.aliases.push(...locations);
    return locations;
  }

  private locateText(path: string): Location {
    const alias = this.aliases.findLast((placed) => isWithin(path, placed.path));
    if (alias) {
      const below = relative(alias.path, path);
      const upstream = alias.upstream && { ...alias.upstream, name: join(alias.upstream.name, below) };
      return { path, host: alias.host && join(alias.host, below), upstream };
    }
    // A mount's folder is `STAGE` or `STAGE/MEMBER`.
    this.byFolder ??= new Map(this.mounts.map((one) => [one.folder, one]));
    const [first = '', second] = path.split('/', 2);
    const mount = this.byFolder.get(first) ?? this.byFolder.get(`${first}/${second}`);
    const upstream = mount && { mount, name: path.slice(mount.folder.length + 1) || '.' };
    return { path, host: this.placement.toHost(path), upstream };
  }

  private only(source: PathOption): Location {
    const [location, other] = this.locate(source);
    if (location && !other) return location;
    throw new StageFailure(
      'invalid-request',
      `${location?.upstream?.mount.stage} has several members. Pair with one through \`each\`.`,
    );
  }

  private kindOf({ host, upstream }: Location): 'file' | 'folder' | undefined {
    if (upstream && Object.hasOwn(upstream.mount.outputs, upstream.name)) return 'file';
    if (upstream && namesBelow(upstream.mount, upstream.name).length > 0) return 'folder';
    return host === undefined ? undefined : this.snapshot.kind(host);
  }

  private file(source: PathOption): [string, Input] {
    const location = this.only(source);
    if (location.host !== undefined) this.asked.add(location.host);
    const [found] = this.kindOf(location) === 'file' ? this.expand(location, false, false) : [];
    if (!found) throw this.missing(location);
    return found;
  }

  /** With `placed`, the location's path is that of the file, or the folder for all that a glob matches. */
  private expand({ path, host, upstream }: Location, placed: boolean, mayBeLive: boolean): Array<[string, Input]> {
    if (upstream) {
      const { mount, name } = upstream;
      const exact = Object.hasOwn(mount.outputs, name);
      const found = (exact ? [name] : Object.keys(mount.outputs).filter(matcher(name))).map(
        (output): [string, Input] => [
          placed
            ? join(path, exact ? '' : relative(fixedPart(name), output))
            : exact
              ? path
              : join(mount.folder, output),
          { entry: mount.outputs[output] as FileEntry, attempt: mount.attempt },
        ],
      );
      if (exact || host === undefined) return found;
      return [...found, ...this.expand({ path, host }, placed, false)];
    }
    if (host === undefined) return [];
    const kind = this.snapshot.kind(host);
    if (kind === 'file') return [[path, { host }]];
    if (kind === 'folder') return this.expandFolder(path, host, mayBeLive);
    let [base, at] = [host, path];
    while (this.snapshot.kind(base) !== 'folder') [base, at] = [dirname(base), placed ? at : dirname(at)];
    const pattern = relative(base, host);
    return isGlob(pattern)
      ? this.snapshot.glob(base, pattern).map((name) => [join(at, name), { host: join(base, name) }])
      : [];
  }

  /** Of a large folder that cannot be mounted whole, the large subfolders still can. */
  private expandFolder(path: string, host: string, mayBeLive: boolean): Array<[string, Input]> {
    const { files } = this.snapshot.listing(host);
    const isLarge = (some: typeof files): boolean =>
      some.length > COPIED_FILES || some.reduce((sum, { stats }) => sum + stats.size, 0) > COPIED_BYTES;
    const copies = (some: typeof files): Array<[string, Input]> =>
      some.map(({ name }) => [join(path, name), { host: join(host, name) }]);
    if (!mayBeLive || !isLarge(files)) return copies(files);
    const written = /^[./]+$/.test(path) || this.outputs.some((output) => isWithin(output, path));
    if (!written && this.snapshot.isMountable(host)) return [[path, { host, live: true }]];
    const children = new Map<string, typeof files>();
    for (const file of files) {
      const child = file.name.slice(0, Math.max(0, file.name.indexOf('/')));
      (children.get(child) ?? children.set(child, []).get(child))?.push(file);
    }
    return [...children].flatMap(([child, below]) =>
      child !== '' && isLarge(below) ? this.expandFolder(join(path, child), join(host, child), true) : copies(below),
    );
  }

  private missing({ path, host, upstream }: Location): StageFailure {
    if (upstream && host === undefined) {
      const outputs = Object.keys(upstream.mount.outputs).slice(0, 5).join(', ') || 'none';
      return new StageFailure(
        'setup-failure',
        `${upstream.mount.stage} has no output ${upstream.name}. It has: ${outputs}`,
      );
    }
    const shown = this.placement.toHost(path) === host && !this.placement.isExternal(path) ? path : host;
    return new StageFailure(
      'setup-failure',
      isGlob(shown ?? '') ? `no file matches ${shown}` : `there is no file ${shown}`,
    );
  }
}

function namesBelow({ outputs }: Mount, folder: string): string[] {
  const prefix = folder === '.' ? '' : `${folder}/`;
  return Object.keys(outputs)
    .filter((name) => name.startsWith(prefix))
    .map((name) => name.slice(prefix.length));
}
