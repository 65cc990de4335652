import { posix } from 'node:path';
import { StageFailure, type Context } from '../tool.js';
import { onceForEachText } from './text-memo.js';

/** What a `.f` list can say. Paths are as the tool sees them. */
export interface FileList {
  /** In the order of compilation. */
  files: string[];
  includeDirs: string[];
  /** A macro without a value has the empty text. */
  defines: Record<string, string>;
  /** From `-y`. */
  libraryDirs: string[];
  /** From `-v`. */
  libraryFiles: string[];
  /** From `+libext+`, each with its dot. */
  libraryExtensions: string[];
}

interface Word {
  text: string;
  line: number;
}

const MOST_NESTING = 32;
const FLAGS = '-f, -F, -y, -v, -I, -D, -sv, +incdir+, +define+ and +libext+';
// A comment starts only where a word could, so `rtl//a.v` and `rtl/*.v` are paths.
const WORD = /\n|(?:\/\/|#).*|\/\*[^]*?\*\/|(?:"[^"\n]*"|\S)+/g;
const VARIABLE = /\$(?:\{(\w+)\}|\((\w+)\)|(\w+))/g;
export const MACRO_NAME = /^[A-Za-z_]\w*$/;

const wordsOf = onceForEachText((list): Word[] => {
  const words: Word[] = [];
  let line = 1;
  for (const [text] of list.matchAll(WORD)) {
    if (/^(?:\n|\/\/|#|\/\*[^]*\*\/$)/.test(text)) line += text.split('\n').length - 1;
    else if (text !== '\\') words.push({ text, line });
  }
  return words;
});

export function isFileList(path: string): boolean {
  return /\.(?:f|flist|vc)$/i.test(path);
}

/** The folders in which the author of a file may have started a tool: the study's, and that of the stage that wrote it. */
export function workingFolders(path: string, { needs }: Context): string[] {
  return ['.', ...needs.map(({ folder }) => folder).filter((folder) => path.startsWith(posix.join(folder, '/')))];
}

/** The places at which a name exists, one for each folder that has it. */
export function findIn(folders: readonly string[], name: string, kind: 'file' | 'folder', context: Context): string[] {
  const { files } = context;
  const paths = posix.isAbsolute(name) ? [name] : folders.map((folder) => posix.join(folder, name));
  return [...new Set(paths.filter((path) => files.kind(path) === kind).map((path) => files.place(path)))];
}

export function ambiguous(where: string, name: string, paths: readonly string[]): StageFailure {
  return new StageFailure('invalid-request', `${where}: "${name}" could be ${paths.join(' or ')}; rename one of them`);
}

/** Adds what a list says to `into`. Tools disagree on where a list's paths start, unless `-F` named the list. */
export function readFileList(
  list: string,
  into: FileList,
  context: Context,
  parents: readonly string[] = [],
  ownFolderOnly = false,
): void {
  const folders = [posix.dirname(list), ...(ownFolderOnly ? [] : workingFolders(list, context))];
  const content = context.files.text(list);
  if (content.includes('\0')) throw new StageFailure('invalid-request', `${list} is not UTF-8 text; save it as UTF-8`);
  const words = wordsOf(content).values();

  for (const word of words) {
    const where = `${list}:${word.line}`;
    const refuse = (reason: string): never => {
      throw new StageFailure('invalid-request', `${where}: ${reason}`);
    };
    const expand = (text: string): string =>
      text.replace(VARIABLE, (_all, braced?: string, bracketed?: string, bare?: string) => {
        const name = braced ?? bracketed ?? bare ?? '';
        const value = context.files.variable(name);
        if (value === undefined) throw new StageFailure('setup-failure', `${where}: the variable ${name} is not set`);
        return value;
      });
    const locate = (written: string, kind: 'file' | 'folder'): string => {
      const name = expand(written.replaceAll('"', ''));
      const [found, ...others] = findIn(folders, name, kind, context);
      if (found === undefined) {
        const hint = /[*?]/.test(name) ? "; a list takes no globs, but the stage's `sources` does" : '';
        const searched = posix.isAbsolute(name) ? '' : ` in ${[...new Set(folders)].join(' or ')}`;
        throw new StageFailure('setup-failure', `${where}: there is no ${kind} "${name}"${searched}${hint}`);
      }
      if (others.length === 0) return found;
      // `+incdir+.` is the one name that exists everywhere, and it is written for the list's own folder.
      if (kind === 'folder' && /^[./]+$/.test(name)) return found;
      throw ambiguous(where, name, [found, ...others]);
    };
    const define = (written: string): void => {
      const [name = '', ...value] = expand(written).split('=');
      if (!MACRO_NAME.test(name)) refuse(`"${name}" is not the name of a macro`);
      into.defines[name] = value.join('=').replaceAll('\\"', '"');
    };
    const { text } = word;
    const argument = (): string => text.slice(2) || (words.next().value?.text ?? refuse(`${text} needs a value`));
    const values = (): string[] => (text.match(/(?:"[^"]*"|[^+])+/g) ?? []).slice(1);

    if (text === '-f' || text === '-F') {
      const nested = locate(argument(), 'file');
      const chain = [...parents, list];
      if (chain.includes(nested)) refuse(`the lists include each other: ${[...chain, nested].join(' -> ')}`);
      if (chain.length >= MOST_NESTING) refuse(`lists may nest ${MOST_NESTING} deep`);
      readFileList(nested, into, context, chain, text === '-F');
    } else if (text === '-y') into.libraryDirs.push(locate(argument(), 'folder'));
    else if (text === '-v') into.libraryFiles.push(locate(argument(), 'file'));
    else if (text.startsWith('-I')) into.includeDirs.push(locate(argument(), 'folder'));
    else if (text.startsWith('-D')) define(argument());
    else if (text.startsWith('+incdir+')) into.includeDirs.push(...values().map((name) => locate(name, 'folder')));
    else if (text.startsWith('+define+')) values().forEach(define);
    else if (text.startsWith('+libext+')) into.libraryExtensions.push(...values());
    else if (text === '-sv' || text === '-sverilog') continue;
    else if (/^[-+]/.test(text)) refuse(`unknown flag ${text}; a list may use ${FLAGS}`);
    else into.files.push(locate(text, 'file'));
  }
}
