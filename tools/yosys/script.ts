import { StageFailure, type Invocation } from '../tool.js';

/** Some lines of a Yosys script, with the files that they read and write. */
export interface Script {
  lines: readonly string[];
  files?: Readonly<Record<string, string>>;
  reports?: readonly string[];
}

const SCRIPT = 'script.ys';

export function joinScripts(...parts: readonly Script[]): Required<Script> {
  return {
    lines: parts.flatMap(({ lines }) => lines),
    files: Object.fromEntries(parts.flatMap(({ files = {} }) => Object.entries(files))),
    reports: parts.flatMap(({ reports = [] }) => reports),
  };
}

/** The request that runs a script. */
export function runScript(...parts: readonly Script[]): Pick<Invocation, 'command' | 'files' | 'reports'> {
  const { lines, files, reports } = joinScripts(...parts);
  return { command: ['yosys', '-s', SCRIPT], files: { ...files, [SCRIPT]: `${lines.join('\n')}\n` }, reports };
}

/** Native Yosys starts ABC through a shell. Debian's calls it by another name. */
export const ABC_PROGRAMS = ['sh', 'yosys-abc', 'berkeley-abc'];

/** Yosys takes such a word as it stands. Some of its options accept no other kind. */
export function isPlainWord(text: string): boolean {
  return /^[\w./@+,=\P{ASCII}-]+$/u.test(text);
}

/** A file's name as one argument. Scripts have quotes but no escapes, and Yosys expands globs itself. */
export function quotePath(path: string): string {
  if (/["\\*?\p{Cc}]/u.test(path)) {
    const reason = `Yosys cannot open ${JSON.stringify(path)}: rename it without quotes, backslashes, * and ?`;
    throw new StageFailure('invalid-request', reason);
  }
  // At the start of a word, these would mean an option, the data folder or the home folder.
  const unmistakable = /^[-+~<]/.test(path) ? `./${path}` : path;
  return isPlainWord(unmistakable) ? unmistakable : `"${unmistakable}"`;
}
