import { readFileSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { cached } from '../../../../cache/cached.js';
import type { Elf } from './header.js';
import { type Env, type Host } from './host.js';
import { ancestors, isProgram, namesIn, statOf } from './places.js';

/** The loader looks here without being told. It learns of other folders from a cache, which no image has. */
const DEFAULT_LIBRARY_FOLDER = /^(\/usr)?\/lib(32|64)?(\/[^/]+-linux-[^/]+)?$/;
const VERSION_FILES = ['.python-version', '.node-version', '.perl-version', '.ruby-version', '.tool-versions'];

export interface FoundProgram {
  /** In a folder without links. The last name may be one, as a virtual environment's Python is. */
  path: string;
  /** The position on PATH of the folder that led to it. */
  rank: number;
}

export interface FoundLibrary {
  path: string;
  /** Its folder must be on LD_LIBRARY_PATH for the loader to find it in the sandbox. */
  needsPath: boolean;
}

/** Finds programs as a shell does and libraries as the dynamic loader does, afresh in each run. */
export class Search {
  readonly programFolders: readonly string[];
  private readonly libraryPath: readonly string[];
  private readonly systemLibraryFolders: readonly string[];
  private readonly programs = new Map<string, FoundProgram | undefined>();
  private readonly listings = new Map<string, Set<string>>();

  constructor(
    private readonly host: Host,
    readonly env: Env,
  ) {
    const folders = (list = ''): string[] =>
      list.split(':').flatMap((entry) => (entry && host.resolve(resolve(host.workspace, entry))?.real) || []);
    this.programFolders = [...new Set(folders(`${env.PATH ?? ''}:/usr/bin:/bin`))];
    this.libraryPath = folders(env.LD_LIBRARY_PATH);
    this.systemLibraryFolders = [...configuredFolders('/etc/ld.so.conf'), '/lib64', '/usr/lib64', '/lib', '/usr/lib'];
  }

  program(name: string): FoundProgram | undefined {
    return cached(this.programs, name, () => {
      for (const [rank, folder] of this.programFolders.entries()) {
        if (!this.holds(folder, name)) continue;
        const candidate = `${folder}/${name}`;
        const stats = this.host.resolve(candidate)?.stats;
        if (!stats?.isFile() || !(stats.mode & 0o111)) continue;
        const path = folder.endsWith('/shims') ? this.behindShim(candidate) : candidate;
        if (path) return { path, rank };
      }
      return undefined;
    });
  }

  /** `rpath` holds the folders of this file and of those that loaded it. */
  library(name: string, elf: Elf, origin: string, rpath: readonly string[]): FoundLibrary | undefined {
    if (name.includes('/')) return name.startsWith('/') ? { path: name, needsPath: false } : undefined;
    const find = (folders: readonly string[], needsPath: (folder: string) => boolean): FoundLibrary | undefined => {
      const folder = folders.find((candidate) => {
        const found = this.host.resolve(`${candidate}/${name}`);
        return found?.stats.isFile() && this.host.file(found).header.elf?.kind === elf.kind;
      });
      return folder === undefined ? undefined : { path: `${folder}/${name}`, needsPath: needsPath(folder) };
    };
    // Only a folder that is named through $ORIGIN moves along with the file that names it.
    const staysBehind = (folder: string): boolean => !folder.includes('/./') && this.host.place(folder) !== folder;
    return (
      find(elf.runpath.length > 0 ? [] : rpath, staysBehind) ??
      find(this.libraryPath, () => true) ??
      find(withOrigin(elf.runpath, origin), staysBehind) ??
      find(this.systemLibraryFolders, (folder) => !DEFAULT_LIBRARY_FOLDER.test(folder))
    );
  }

  /** One listing is quicker than a look-up for each of coreutils' hundred names. */
  private holds(folder: string, name: string): boolean {
    return folder === '/usr/bin' || cached(this.listings, folder, () => new Set(namesIn(folder))).has(name);
  }

  /** The program that a shim of pyenv or a like version manager would start in the workspace. */
  private behindShim(shim: string): string | undefined {
    const [, quoted, plain] = /^exec (?:"([^"]+)"|(\S+)) exec /m.exec(readFileSync(shim, 'utf8')) ?? [];
    const named = quoted ?? plain;
    const manager = named && (named.startsWith('/') ? named : this.program(named)?.path);
    if (!manager) return shim;
    const [name, root] = [basename(shim), dirname(dirname(shim))];
    const prefix = basename(manager).toUpperCase();
    const env = {
      ...Object.fromEntries(Object.entries(this.env).filter(([key]) => key.startsWith(`${prefix}_`) || key === 'HOME')),
      [`${prefix}_ROOT`]: root,
      PATH: this.programFolders.join(':'),
    };
    const answer = this.host.ask([manager, 'which', name], env, (path) => [
      path.trim(),
      `${root}/version`,
      ...namesIn(`${root}/versions`).map((version) => `${root}/versions/${version}/bin/${name}`),
      `${root}/versions`,
      ...this.programFolders.filter((folder) => folder !== dirname(shim)).map((folder) => `${folder}/${name}`),
      ...[...ancestors(this.host.workspace), this.env.HOME ?? '/'].flatMap((folder) =>
        VERSION_FILES.map((file) => `${folder}/${file}`),
      ),
    ]);
    const path = answer?.stdout.trim();
    return path && isProgram(path) ? `${this.host.resolve(dirname(path))?.real}/${basename(path)}` : undefined;
  }
}

/** Marks what came from `$ORIGIN` by a `/./`. */
export function withOrigin(folders: readonly string[], origin: string): string[] {
  return folders
    .map((folder) => folder.replace(/^\$(ORIGIN|\{ORIGIN\})/, () => `${origin}/./`))
    .filter((folder) => folder.startsWith('/'));
}

function configuredFolders(file: string): string[] {
  if (!statOf(file)?.isFile()) return [];
  return readFileSync(file, 'utf8')
    .split('\n')
    .flatMap((line) => {
      const included = /^include\s+(\S+)\/\*\.conf/.exec(line)?.[1];
      if (included === undefined) return /^\s*(\/[^\s#]+)/.exec(line)?.[1] ?? [];
      const folder = resolve(dirname(file), included);
      const names = namesIn(folder).filter((name) => name.endsWith('.conf'));
      return names.sort().flatMap((name) => configuredFolders(`${folder}/${name}`));
    });
}
