import { posix } from 'node:path';
import { z } from 'zod';
import { macrosOption } from '../formats/sources.js';
import { listOf, pathOption, scalarText, sortedEntries, type PathOption, type Scalar } from '../options.js';
import { StageFailure, type Context, type Files, type Reading, type Returned, type Upstream } from '../tool.js';
import { firstError, lastLine } from './log.js';
import { operand } from './script.js';
import { endTime, failedExit, flagsOption, TEST_EXITS, unfinished } from './simulation.js';

const SOURCE = /\.(?:c|cc|cpp|cxx|C|s|S)$/;
const HEADER = /\.(?:h|hh|hpp|hxx|inc|tpp)$/;
const ABORTED = 134;

export const COMPILER_ERROR = /\berror: |: Error: |undefined reference|multiple definition|cannot find/;
export const COMPILER_WARNING = /: [Ww]arning: /;

export const pathsOption = listOf(pathOption).default([]);

export const codeOptions = {
  sources: listOf(pathOption),
  includes: pathsOption,
  defines: macrosOption,
  flags: flagsOption,
};

/** Text is a string literal, so a value never becomes code. `false` leaves the macro undefined. */
export function macroFlags(macros: Readonly<Record<string, Scalar>>): string[] {
  return sortedEntries(macros).flatMap(([name, value]) => {
    if (typeof value === 'boolean') return value ? [`-D${name}=1`] : [];
    if (typeof value === 'string') return [`-D${name}=${JSON.stringify(value)}`];
    const text = scalarText(value);
    return [`-D${name}=${text}${typeof value === 'bigint' && value >= 2n ** 63n ? 'u' : ''}`];
  });
}

/**
 * Declares C, C++ and assembly files, and the headers that they include from beside them or from `includes`.
 * Returns the files to compile, and the folders to search.
 */
export function readCode(
  sources: readonly PathOption[],
  includes: readonly PathOption[],
  files: Files,
): { compiled: string[]; folders: string[] } {
  const folders = includes.map((folder) => {
    if (files.kind(folder) === 'folder') return files.place(folder);
    throw new StageFailure('setup-failure', `there is no folder "${files.place(folder)}" to include from`);
  });
  const listed = [...new Set(sources.flatMap((source) => files.add(source)))];
  const unknown = listed.find((path) => !SOURCE.test(path) && !HEADER.test(path));
  if (unknown) throw new StageFailure('invalid-request', `"${unknown}" is neither a source file nor a header`);

  // A Set's iterator also reaches the entries that are added on the way.
  const reached = new Set(listed);
  for (const path of reached) {
    for (const [, quote, name = ''] of files.text(path).matchAll(/^\s*[#.]\s*include\s*(["<])([^">\n]+)/gm)) {
      const searched = quote === '"' ? [posix.dirname(path), ...folders] : folders;
      const found = searched.map((folder) => posix.join(folder, name)).find((at) => files.kind(at) === 'file');
      if (found) reached.add(found);
    }
  }
  return { compiled: listed.filter((path) => SOURCE.test(path)), folders };
}

/** GCC's arguments for `codeOptions`. The flags come last, so that they can name libraries. */
export function compilerWords(options: z.infer<z.ZodObject<typeof codeOptions>>, files: Files): string[] {
  const { compiled, folders } = readCode(options.sources, options.includes, files);
  if (compiled.length === 0) throw new StageFailure('setup-failure', '`sources` names no file to compile');
  const includes = folders.map((folder) => `-I${operand(folder)}`);
  return ['-fmax-errors=10', ...includes, ...macroFlags(options.defines), ...compiled.map(operand), ...options.flags];
}

/** The one needed stage that built a program with this tool, and the path of that program, which is declared. */
export function builtProgram(tool: string, { needs, files }: Context): { build: Upstream; path: string } {
  const [build, ...others] = needs.filter((need) => need.tool === tool && need.provides.program !== undefined);
  if (!build || others.length > 0) {
    const reason = `\`needs\` must name one ${tool} stage with \`mode: build\`, not ${build ? others.length + 1 : 0}`;
    throw new StageFailure('invalid-request', reason);
  }
  const path = posix.join(build.folder, String(build.provides.program));
  files.add(path);
  return { build, path: `./${path}` };
}

/** A failed check may abort a simulation model. */
export const MODEL_EXITS = [...TEST_EXITS, ABORTED];

/** Judges the run of a simulation model. `lacks` names the ending that it had to come to, and did not. */
export function readModelRun(returned: Returned, readLog: (log: string) => Reading, lacks: string | false): Reading {
  const { log, exitCode } = returned;
  const unloaded = firstError(log, /error while loading shared libraries/);
  if (unloaded) throw new StageFailure('setup-failure', `${unloaded}; give this stage the image of its build`);
  const reading = { ...failedExit(returned), ...readLog(log) };
  if (!reading.violations && exitCode === ABORTED) {
    throw new StageFailure('tool-failure', firstError(log, /Assertion .* failed|what\(\)/) ?? lastLine(log));
  }
  if (!reading.violations && exitCode === 0 && lacks) throw unfinished(lacks);
  return { ...reading, metrics: { sim_time: endTime(log) } };
}
