import { constants, copyFileSync, existsSync, lstatSync, mkdirSync, renameSync, statSync, symlinkSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { describeFile, type FileEntry, type Listing, type Tree } from '../../../cache/digests.js';
import { isWithin } from '../../../cache/paths.js';
import { StageFailure } from '../../../tools/tool.js';
import { Snapshot } from '../harness/snapshot.js';
import { newId } from '../store/store.js';
import type { Dossier } from './dossier.js';

/** What a mirror's files cannot say themselves. Paths are the host's. */
export interface Extent {
  /** The folders, and the globs as `FOLDER\0PATTERN`, of which it has every file. */
  listed: string[];
  /** The folders that were fit to be mounted whole. */
  mounts: string[];
}

function changed(path: string): StageFailure {
  return new StageFailure(
    'setup-failure',
    `${path} has changed since the experiment was created. Put it back, or create a new experiment.`,
  );
}

/** The files below `mirror`, seen at the host paths that it repeats. */
export class Mirrored extends Snapshot {
  constructor(
    protected readonly dossier: Dossier,
    readonly mirror: string,
  ) {
    super(dossier.store.digests, dossier.surroundings.results);
  }

  override source(path: string): string {
    return join(this.mirror, resolve(path));
  }

  /** Braces can make a pattern climb out of the mirror. */
  override glob(folder: string, pattern: string): string[] {
    return super.glob(folder, pattern).filter((name) => this.kind(join(folder, name)) === 'file');
  }

  /** A file from outside the work tree is only a link here, so it must be as it was pinned. */
  override entry(path: string): FileEntry {
    const entry = super.entry(path);
    if (!isWithin(path, this.dossier.context.top)) this.check(path, describeFile(entry));
    return entry;
  }

  protected check(path: string, found: string): void {
    if (this.dossier.rows.settle(`input:${path}`, found) !== found) throw changed(path);
  }
}

/** Puts a host file in a mirror, whole or not at all: a copy, or a link where it lies outside the work tree. */
export function mirrorFile({ context, rows }: Dossier, from: Snapshot, path: string, mirror: string): void {
  const target = join(mirror, path);
  if (existsSync(target)) return;
  mkdirSync(dirname(target), { recursive: true });
  const draft = `${mirror}.${newId()}`;
  if (isWithin(path, context.top)) copyFileSync(from.source(path), draft, constants.COPYFILE_FICLONE);
  else {
    rows.settle(`input:${path}`, describeFile(from.entry(path)));
    symlinkSync(path, draft);
  }
  renameSync(draft, target);
}

/** The host's files as an experiment froze them. Nothing else of the host exists in it. */
export class Frozen extends Mirrored {
  constructor(
    dossier: Dossier,
    mirror: string,
    private readonly extent: Extent,
    /**
     * Some inputs are known only once a tool has named them. With the host given, these are taken in if they have not
     * been written since the start. A proposal's patch must never be able to name one.
     */
    private readonly host?: Snapshot,
  ) {
    super(dossier, mirror);
  }

  override kind(path: string): 'file' | 'folder' | undefined {
    if (!isWithin(path, this.dossier.context.top)) this.checkOutside(path);
    if (this.host?.kind(path) && !existsSync(this.source(path))) this.adopt(this.host, path);
    return super.kind(path);
  }

  override listing(folder: string): Listing {
    this.complete(folder, folder, (host) => host.listing(folder).files.map(({ name }) => name));
    return super.listing(folder);
  }

  override glob(folder: string, pattern: string): string[] {
    this.complete(folder, `${folder}\0${pattern}`, (host) => host.glob(folder, pattern));
    return super.glob(folder, pattern);
  }

  override isMountable(folder: string): boolean {
    return this.extent.mounts.includes(folder);
  }

  override tree(folder: string): Tree {
    const tree = super.tree(folder);
    if (!isWithin(folder, this.dossier.context.top)) this.check(folder, tree.digest);
    return tree;
  }

  private checkOutside(path: string): void {
    const mount = this.extent.mounts.find((folder) => isWithin(path, folder));
    const isLink = lstatSync(this.source(mount ?? path), { throwIfNoEntry: false })?.isSymbolicLink();
    if (isLink && !existsSync(mount ?? path)) throw changed(mount ?? path);
    if (mount) this.tree(mount);
  }

  private isOld(path: string): boolean {
    const created = Date.parse(this.dossier.context.created);
    return statSync(path).ctimeMs < created && lstatSync(path).ctimeMs < created;
  }

  private adopt(host: Snapshot, path: string): boolean {
    if (!this.isOld(path)) return false;
    if (host.kind(path) === 'folder') mkdirSync(this.source(path), { recursive: true });
    else mirrorFile(this.dossier, host, path, this.mirror);
    return true;
  }

  /** Part of a folder must not pass for the whole. */
  private complete(folder: string, name: string, list: (host: Snapshot) => string[]): void {
    const { host, extent } = this;
    if (extent.listed.some((listed) => listed === name || isWithin(folder, listed))) return;
    const adopted = `listed:${JSON.stringify([relative(this.dossier.folder(), this.mirror), name])}`;
    if (this.dossier.rows.settled(adopted)) return;
    const shown = relative(dirname(this.dossier.context.file), name.replace('\0', '/'));
    if (!host) throw new StageFailure('setup-failure', `${shown} is not among the experiment's frozen inputs`);
    const paths = list(host).map((file) => join(folder, file));
    const isWhole =
      [folder, ...paths.map(dirname)].every((path) => this.isOld(path)) &&
      paths.every((path) => existsSync(this.source(path)) || this.adopt(host, path));
    if (!isWhole) throw changed(shown);
    this.dossier.rows.settle(adopted, 'whole');
  }
}

/** Frozen files under a proposal's changes, whose contents lie in `overlay`. */
export class Patched extends Mirrored {
  private readonly own: Mirrored;

  constructor(
    dossier: Dossier,
    overlay: string,
    private readonly base: Frozen,
    /** The host paths that it writes or deletes. */
    private readonly touched: ReadonlySet<string>,
  ) {
    super(dossier, overlay);
    this.own = new Mirrored(dossier, overlay);
  }

  override source(path: string): string {
    return this.holder(path).source(path);
  }

  override kind(path: string): 'file' | 'folder' | undefined {
    return this.holder(path).kind(path) ?? this.own.kind(path);
  }

  override entry(path: string): FileEntry {
    return this.holder(path).entry(path);
  }

  override content(path: string): Buffer | undefined {
    return this.holder(path).content(path);
  }

  override text(path: string): string {
    return this.holder(path).text(path);
  }

  override list(folder: string): string[] {
    return [...new Set(this.merged(folder, (layer) => layer.list(folder), String))].sort();
  }

  override glob(folder: string, pattern: string): string[] {
    return this.merged(folder, (layer) => layer.glob(folder, pattern), String).sort();
  }

  override listing(folder: string): Listing {
    const files = this.merged(
      folder,
      (layer) => layer.listing(folder).files,
      ({ name }) => name,
    );
    // The order of a walk: by each name of the path in turn.
    const key = ({ name }: { name: string }): string => name.replaceAll('/', '\0');
    return { files: files.sort((a, b) => (key(a) < key(b) ? -1 : 1)), links: [] };
  }

  override isMountable(folder: string): boolean {
    return this.own.kind(folder) === undefined && this.base.isMountable(folder);
  }

  override tree(folder: string): Tree {
    return this.base.tree(folder);
  }

  private holder(path: string): Snapshot {
    return this.touched.has(path) ? this.own : this.base;
  }

  private merged<Item>(folder: string, ask: (layer: Snapshot) => Item[], nameOf: (item: Item) => string): Item[] {
    const of = (layer: Snapshot): Item[] => (layer.kind(folder) === 'folder' ? ask(layer) : []);
    return [...of(this.base).filter((item) => !this.touched.has(join(folder, nameOf(item)))), ...of(this.own)];
  }
}
