import { readFileSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { isWithin } from '../../../../cache/paths.js';
import type { Shebang } from '../../../../tools/formats/shebang.js';
import { COMPANIONS } from './companions.js';
import type { Folder } from './folder.js';
import type { Elf } from './header.js';
import type { Env, Host, HostFile, Resolved } from './host.js';
import { embeddedRuntimeOf, nodePackages, runtimeOf } from './languages.js';
import { isProgram, isReadable } from './places.js';
import { withOrigin, type Search } from './search.js';

/** A link in a tool's folder brings its target along, unless that is the machine's state or settings, secrets among them. */
const MACHINE_STATE = /^\/(proc|sys|dev|run|var)(\/|$)|^\/etc\/(?!alternatives\/|python[\d.]*\/sitecustomize\.py$)/;

/** Collects programs with everything that they need in order to run. Paths are the host's. */
export class Closure {
  readonly files = new Map<string, HostFile>();
  readonly links = new Map<string, string>();
  /** Each with whether it is mounted rather than copied. */
  readonly folders = new Map<Folder, boolean>();
  /** Scripts whose interpreter has another path in the sandbox, with their text for there. */
  readonly rewritten = new Map<string, string>();
  /** The folders that PATH needs, by rank. */
  readonly programFolders = new Map<string, number>();
  readonly libraryFolders = new Set<string>();
  private readonly done = new Set<string>();

  constructor(
    private readonly host: Host,
    private readonly search: Search,
    /** The image's own variables. */
    private readonly env: Env,
  ) {}

  /** Takes a name on PATH or an absolute path. False if there is no such program. */
  addProgram(name: string, bare = false): boolean {
    if (name.startsWith('/')) return isProgram(name) && this.addRunnable(name, bare);
    const found = this.search.program(name);
    if (!found) return false;
    this.addToPath(dirname(found.path), found.rank);
    return this.addRunnable(found.path, bare);
  }

  addToPath(folder: string, rank: number): void {
    this.programFolders.set(folder, Math.min(rank, this.programFolders.get(folder) ?? rank));
  }

  /** Takes a file or a folder. False if there is none. */
  addPath(path: string, { mounted = false, hidden = [] as string[] } = {}): boolean {
    const found = this.reach(path);
    if (found?.stats.isDirectory()) this.addFolder(found.real, mounted, hidden);
    else if (found) this.addFile(found, dirname(found.real), []);
    return found !== undefined;
  }

  /** Notes the links that lead to a file or folder. */
  private reach(path: string): Resolved | undefined {
    const found = this.host.resolve(path);
    if (!found || !(found.stats.isFile() || found.stats.isDirectory())) return undefined;
    for (const [link, target] of found.links) this.links.set(link, target);
    return found;
  }

  private isNew(task: string): boolean {
    return !this.done.has(task) && Boolean(this.done.add(task));
  }

  private addRunnable(path: string, bare: boolean): boolean {
    const found = this.reach(path);
    if (!found || !this.isNew(`run ${bare} ${path}`)) return found !== undefined;
    const name = basename(found.real);
    const { elf, shebang } = this.addFile(found, dirname(found.real), []).header;
    if (shebang) this.addInterpreter(found.real, shebang, bare || COMPANIONS.some(({ of }) => of.test(name)));
    for (const folder of nodePackages(found.real, this.host)) this.addPath(folder);
    const env = { ...this.env, PATH: this.search.programFolders.join(':') };
    const runtime = elf && runtimeOf(name, { host: this.host, program: path, env, bare });
    for (const { path: folder, hidden } of runtime?.mounted ?? []) this.addPath(folder, { mounted: true, hidden });
    for (const other of runtime?.paths ?? []) this.addPath(other);
    for (const other of runtime?.programs ?? []) this.addCompanion(other, found.real);
    return true;
  }

  private addInterpreter(script: string, { interpreter, program }: Shebang, bare: boolean): void {
    this.addProgram(interpreter, bare);
    if (program) this.addProgram(program, bare);
    const named = program?.startsWith('/') ? program : interpreter;
    const place = this.host.place(named);
    if (place !== named) this.rewritten.set(script, readFileSync(script, 'utf8').split(named).join(place));
  }

  private addFile(found: Resolved, origin: string, rpath: readonly string[]): HostFile {
    const file = this.host.file(found);
    if (this.files.has(found.real)) return file;
    this.files.set(found.real, file);
    if (file.header.elf) this.addLibraries(file.header.elf, origin, rpath);
    const name = basename(found.real);
    const prefix = /^(.*)\/(s?bin|lib|lib64|libexec)\//.exec(found.real)?.[1] ?? dirname(found.real);
    for (const { path, hidden } of embeddedRuntimeOf(name, prefix)) this.addPath(path, { mounted: true, hidden });
    for (const { programs = [], paths = [] } of COMPANIONS.filter(({ of }) => of.test(name))) {
      for (const path of paths.map((relative) => resolve(prefix || '/usr', relative))) {
        if (!this.addProgram(path, true)) this.addPath(path);
      }
      for (const program of programs) this.addCompanion(program, found.real);
    }
    return file;
  }

  /** A tool may start its companion from its own folder or from PATH. */
  private addCompanion(name: string, tool: string): void {
    const isBeside = this.addProgram(`${dirname(tool)}/${name}`, true);
    if (!isBeside || !this.programFolders.has(dirname(tool))) this.addProgram(name, true);
  }

  private addLibraries(elf: Elf, origin: string, inherited: readonly string[], holder?: Folder): void {
    const rpath = [...withOrigin(elf.rpath, origin), ...inherited];
    const context = `${elf.kind} ${rpath} ${withOrigin(elf.runpath, origin)} ${holder?.path}`;
    for (const name of elf.loader ? [elf.loader, ...elf.needed] : elf.needed) {
      // The loader reports a missing library better than we could, and only if it is used.
      const library = this.isNew(`load ${name} ${context}`) && this.search.library(name, elf, origin, rpath);
      const found = library && this.reach(library.path);
      if (!found) continue;
      if (library.needsPath) this.libraryFolders.add(resolve(library.path, '..'));
      if (!holder?.covers(found.real)) this.addFile(found, dirname(library.path), rpath);
    }
  }

  private addFolder(path: string, mounted: boolean, hiddenNames: string[]): void {
    const hidden = hiddenNames
      .map((name) => `${path}/${name}`)
      .filter((name) => this.host.resolve(name)?.real === name);
    for (const [other, isMounted] of this.folders) {
      const hidesMore = other.hidden.some((name) => isWithin(name, path) && !hidden.includes(name));
      if (other.covers(path) && !hidesMore && (isMounted || !mounted)) return;
    }
    const folder = this.host.folder(path, hidden);
    this.folders.set(folder, mounted || folder.isLarge);
    for (const { name, target } of folder.listing.links) {
      if (!folder.covers(resolve(path, name, '..', target))) this.addLinked(`${path}/${name}`);
    }
    for (const [name, elf] of folder.binaries()) this.addLibraries(elf, dirname(`${path}/${name}`), [], folder);
  }

  private addLinked(link: string): void {
    const found = this.host.resolve(link);
    if (!found || !isReadable(link)) return;
    const beyond = found.links.map(([path]) => path).filter((path) => path !== link);
    if ([...beyond, found.real].some((path) => MACHINE_STATE.test(path))) return;
    const isTooWide =
      dirname(found.real) === '/' || [link, this.host.workspace].some((path) => isWithin(path, found.real));
    if (found.stats.isFile() || !isTooWide) this.addPath(link);
  }
}
