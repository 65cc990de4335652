import { z } from 'zod';
import { listOf, pathOption, scalar, scalarText, sortedEntries, type PathOption, type Scalar } from '../options.js';
import { StageFailure, type Context } from '../tool.js';
import { isFileList, MACRO_NAME, readFileList, type FileList } from './file-list.js';
import { SourceWalk } from './source-walk.js';

export const verilogName = z.string().regex(/^[A-Za-z_][\w$]*$/, 'expected a Verilog name');
export const macrosOption = z.record(z.string().regex(MACRO_NAME, 'expected the name of a macro'), scalar).default({});

/** The options of every tool that reads Verilog, to spread into its schema. */
export const sourceOptions = {
  top: verilogName,
  sources: listOf(pathOption),
  includes: listOf(pathOption).default([]),
  defines: macrosOption,
  set: z.record(verilogName, scalar).default({}),
};

export interface SourceOptions {
  sources: readonly PathOption[];
  includes?: readonly PathOption[];
  defines?: Readonly<Record<string, Scalar>>;
  set?: Readonly<Record<string, Scalar>>;
}

export interface Sources extends FileList {
  /** The files in `libraryDirs` whose modules the design names. */
  libraryModules: string[];
  /** The files that `` `include `` reaches. */
  included: string[];
  /** The files that `$readmem` may open, by the names that it uses. */
  dataFiles: string[];
}

/**
 * Resolves a stage's sources, and declares every file that a tool will open.
 * With `dataLater` a missing `$readmem` file is no error, for a build whose run is another stage.
 */
export function readSources(options: SourceOptions, context: Context, { dataLater = false } = {}): Sources {
  const list = readLists(options, context);
  const walk = new SourceWalk(list, context);
  const macros = Object.values(list.defines).flatMap((text) => /^"(.+)"$/.exec(text)?.[1] ?? []);
  const parameters = Object.values(options.set ?? {}).filter((value) => typeof value === 'string');
  const overrides = [...parameters, ...macros].filter((name) => /^[^\0]{1,255}$/.test(name));
  return {
    ...list,
    includeDirs: walk.includeDirs,
    libraryModules: walk.libraryModules,
    included: [...walk.included],
    dataFiles: walk.dataFiles(overrides, !dataLater),
  };
}

function readLists({ sources, includes = [], defines = {} }: SourceOptions, context: Context): FileList {
  const { files } = context;
  const list: FileList = {
    files: [],
    includeDirs: includes.map((folder) => {
      const path = files.place(folder);
      if (files.kind(folder) !== 'folder') throw new StageFailure('setup-failure', `includes: no folder "${path}"`);
      return path;
    }),
    defines: {},
    libraryDirs: [],
    libraryFiles: [],
    libraryExtensions: [],
  };
  for (const source of sources) {
    if (files.kind(source) === 'folder') {
      const path = files.place(source);
      throw new StageFailure('invalid-request', `sources: "${path}" is a folder; name its files, as in ${path}/*.v`);
    }
    for (const path of files.add(source)) {
      if (isFileList(path)) readFileList(path, list, context);
      else list.files.push(path);
    }
  }
  if (list.files.length === 0) throw new StageFailure('setup-failure', '`sources` names no file to compile');

  for (const [name, value] of Object.entries(defines)) {
    const text = value === true ? '1' : scalarText(value);
    if (/[\r\n]|\\$/.test(text)) throw new StageFailure('invalid-request', `defines: ${name} must be one line`);
    // Only an undefined macro is false to `ifdef`.
    if (value === false) delete list.defines[name];
    else list.defines[name] = text;
  }
  const compiled = new Set(list.files);
  return {
    ...list,
    files: [...compiled],
    defines: Object.fromEntries(sortedEntries(list.defines)),
    libraryDirs: [...new Set(list.libraryDirs)],
    libraryFiles: [...new Set(list.libraryFiles)].filter((path) => !compiled.has(path)),
    libraryExtensions: list.libraryExtensions.length > 0 ? [...new Set(list.libraryExtensions)] : ['.v', '.sv'],
  };
}
