import { posix } from 'node:path';
import { StageFailure, type Context } from '../tool.js';
import { ambiguous, findIn, workingFolders, type FileList } from './file-list.js';
import { scanVerilog, type Reference, type VerilogScan } from './verilog-scan.js';

/** Follows what Verilog files refer to, and declares every file that it reaches. */
export class SourceWalk {
  readonly included = new Set<string>();
  readonly libraryModules: string[] = [];
  /** The list's folders, then each folder in which a header was found only beside the file that includes it. */
  readonly includeDirs: string[];
  private readonly visited = new Map<string, { scan: VerilogScan; conditional: boolean }>();
  private readonly headers: Array<{ where: string; name: string; path: string }> = [];

  constructor(
    private readonly list: FileList,
    private readonly context: Context,
  ) {
    this.includeDirs = [...new Set(list.includeDirs)];
    for (const file of list.files) this.visit(file, false);
    for (const file of list.libraryFiles) this.visit(file, true);
    // A Map's iterator also reaches the entries that are added on the way.
    for (const [file, { scan }] of this.visited) {
      for (const macro of scan.includedMacros) this.includeByMacro(file, macro);
      this.findModules(scan);
    }
    this.checkHeaders();
  }

  /** Declares the files that `$readmem` may open, and returns the names by which it opens them. */
  dataFiles(overrides: readonly string[], missingIsError: boolean): string[] {
    const found = new Set<string>();
    const entries = [...this.visited];
    const readers = entries.filter(([, { scan }]) => scan.indirectMemory).map(([file]) => file);
    const declare = (name: string, where: string, near: readonly string[]): boolean => {
      if (posix.isAbsolute(name)) throw absolute(where, name);
      const folders = near.flatMap((file) => [...workingFolders(file, this.context), posix.dirname(file)]);
      const [path, ...others] = findIn(folders, name, 'file', this.context);
      if (path === undefined) return false;
      if (others.some((other) => this.differ(path, other))) throw ambiguous(where, name, [path, ...others]);
      // Simulators look in the working folder alone.
      const opened = posix.normalize(name);
      this.context.files.add(path === opened ? path : { from: path, as: opened });
      found.add(opened);
      return true;
    };

    for (const [file, { scan, conditional }] of entries) {
      for (const memory of scan.memories) {
        const [where, optional] = [`${file}:${memory.line}`, conditional || memory.conditional || !missingIsError];
        if (optional && posix.isAbsolute(memory.name)) continue;
        if (!declare(memory.name, where, [file]) && !optional) {
          throw new StageFailure('setup-failure', `${where}: there is no file "${memory.name}" for $readmem`);
        }
      }
      if (readers.length === 0) continue;
      for (const name of scan.strings) if (!posix.isAbsolute(name)) declare(name, file, [file, ...readers]);
    }
    if (readers.length > 0) for (const name of overrides) declare(name, 'set or defines', readers);
    return [...found];
  }

  private visit(file: string, conditional: boolean): void {
    const known = this.visited.get(file);
    if (known && (conditional || !known.conditional)) return;
    const scan = scanVerilog(this.context.files.text(file));
    this.visited.set(file, { scan, conditional });
    for (const include of scan.includes) {
      this.include(file, { ...include, conditional: conditional || include.conditional });
    }
  }

  private include(file: string, { name, line, conditional }: Reference): void {
    const where = line ? `${file}:${line}` : file;
    if (posix.isAbsolute(name)) {
      if (conditional) return;
      throw absolute(where, name);
    }
    const { context, list } = this;
    const near = [posix.dirname(file), ...workingFolders(file, context)];
    const [listed] = findIn(list.includeDirs, name, 'file', context);
    const [path, ...others] = [...(listed ? [listed] : []), ...findIn(near, name, 'file', context)];
    if (path === undefined) {
      if (conditional) return;
      const advice = 'name its folder in `includes` or with +incdir+';
      throw new StageFailure('setup-failure', `${where}: cannot find the included file "${name}"; ${advice}`);
    }
    const other = others.find((candidate) => this.differ(path, candidate));
    if (other) throw ambiguous(where, name, [path, other]);
    const folder = listed ? undefined : near.find((candidate) => findIn([candidate], name, 'file', context).length > 0);
    if (folder && !this.includeDirs.includes(folder)) this.includeDirs.push(folder);
    this.headers.push({ where, name, path });
    this.included.add(path);
    this.visit(path, conditional);
  }

  private includeByMacro(file: string, macro: string): void {
    const written = [...this.visited.values()].flatMap(({ scan }) => scan.macros);
    const names = written.filter(([name]) => name === macro).map(([, text]) => text);
    const given = this.list.defines[macro]?.replaceAll('"', '');
    for (const name of given ? [given, ...names] : names) this.include(file, { name, line: 0, conditional: true });
  }

  private findModules({ identifiers }: VerilogScan): void {
    const { libraryDirs, libraryExtensions } = this.list;
    for (const folder of libraryDirs) {
      const names = this.context.files.list(folder);
      for (const extension of libraryExtensions) {
        for (const name of names) {
          const module = name.slice(0, -extension.length);
          if (!name.endsWith(extension) || !identifiers.has(module)) continue;
          const path = posix.join(folder, name);
          if (this.visited.has(path) || [...this.visited.values()].some(({ scan }) => scan.modules.has(module)))
            continue;
          this.libraryModules.push(path);
          this.visit(path, true);
        }
      }
    }
  }

  /** A tool that searches only the include folders must come to the same header as one that looks beside the file. */
  private checkHeaders(): void {
    for (const { where, name, path } of this.headers) {
      const first = this.includeDirs.map((folder) => posix.join(folder, name)).find((at) => this.visited.has(at));
      if (first && this.differ(path, first)) throw ambiguous(where, name, [path, first]);
    }
  }

  private differ(one: string, other: string): boolean {
    return one !== other && this.context.files.text(one) !== this.context.files.text(other);
  }
}

function absolute(where: string, name: string): StageFailure {
  const advice = 'use a relative name, and place the file with `inputs: [{ from, as }]`';
  return new StageFailure('invalid-request', `${where}: a tool cannot open the absolute path "${name}"; ${advice}`);
}
