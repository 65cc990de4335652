import { posix } from 'node:path';
import type { Files } from '../tool.js';

/** What can be told of a makefile without running make. Both sides of every conditional count. */
export interface Makefile {
  /** Its recipes and `$(shell …)` commands, with plain variables expanded. */
  commands: string[];
  /** The variables that it expands, tests or assigns. */
  named: Set<string>;
  /** The variables that it expands. */
  expanded: Set<string>;
  /** No other makefile takes part: every `include` was found, and no recipe starts make. */
  whole: boolean;
}

const DEFAULTS = new Map(
  Object.entries({
    AR: 'ar',
    AS: 'as',
    CC: 'cc',
    CPP: 'cc -E',
    CURDIR: '.',
    CXX: 'g++',
    LD: 'ld',
    MAKE: 'make',
    RM: 'rm -f',
  }),
);
const ASSIGNMENT = /^(?:(?:export|override|private)\s+)*([^\s:#=?+!]+)\s*(::?:?=|[?+!]?=)\s*(.*)/;
const REFERENCE = /\$\$|\$\(([\w.-]+)\)|\$\{([\w.-]+)\}|\$(\w)|\$[@<^*?+|%]/g;
/** The start of a call of a function, or of a reference with a substitution. */
const CALL = /(?<!\$)\$[({]([\w.-]+)[\s:]/g;
/** Becomes a variable of the shell: a word that is known only at run time. */
const UNKNOWN = '$$unknown';
const MOST_DEPTH = 8;
const MOST_VARIANTS = 4;
const LONGEST_TEXT = 100_000;

/** Declares a makefile and those that it includes. `directory` is where make starts; `given`, in make's syntax, beats its assignments. */
export function readMakefile(
  path: string,
  directory: string,
  given: ReadonlyMap<string, string>,
  files: Files,
): Makefile {
  const values = new Map<string, string[]>();
  const [commands, texts] = [new Set<string>(), new Map<string, string>()];
  let whole = true;

  // Where a variable refers to itself, that part stays unknown.
  const expand = (text: string, variant: number, outer: readonly string[] = []): string =>
    text.replace(REFERENCE, (all, round?: string, curly?: string, letter?: string) => {
      if (all === '$$') return all;
      const name = round ?? curly ?? letter;
      if (name === undefined || outer.includes(name) || outer.length > MOST_DEPTH) return UNKNOWN;
      const assigned = values.get(name) ?? [];
      const value = assigned[variant] ?? assigned[0] ?? DEFAULTS.get(name) ?? '';
      return given.get(name) ?? expand(value, variant, [...outer, name]).slice(0, LONGEST_TEXT);
    });

  const visit = (file: string): void => {
    if (texts.has(file)) return;
    const text = files.text(file).replace(/\\\r?\n\s*/g, ' ');
    texts.set(file, text);
    let inDefine = false;
    for (const line of text.split(/\r?\n/)) {
      const code = line.startsWith('\t') ? line : line.replace(/(?<!\\)#.*/, '');
      for (const call of calls(code)) if (call.name === 'shell') commands.add(call.argument);
      const [, name, operator, value = ''] = ASSIGNMENT.exec(code.trim()) ?? [];
      const [, included] = /^ *[-s]?include\s+(.*)/.exec(code) ?? [];
      if (/^\s*(?:override\s+)?define\s/.test(code)) inDefine = true;
      else if (/^\s*endef\b/.test(code)) inDefine = false;
      else if (inDefine || line.startsWith('\t')) commands.add(code);
      else if (included !== undefined) {
        for (const word of expand(included, 0).trim().split(/\s+/)) {
          const target = posix.join(directory, word);
          if (!posix.isAbsolute(word) && files.kind(target) === 'file') visit(target);
          else if (!code.trim().startsWith('-')) whole = false;
        }
      } else if (name === undefined) commands.add(/^[^=;]*:[^=;]*;(.*)/.exec(code)?.[1] ?? '');
      if (name === undefined) continue;
      if (operator === '!=') commands.add(value);
      else if (operator !== '+=' || !values.has(name)) values.set(name, [...(values.get(name) ?? []), value]);
    }
  };
  visit(path);

  const variants = Array.from({ length: MOST_VARIANTS }, (_, variant) => variant);
  const lines = new Set([...commands].flatMap((command) => variants.map((variant) => expand(command, variant))));
  const all = [...texts.values()].join('\n').replace(/^\s*#.*/gm, '');
  const references = [...all.replaceAll('$$', '').matchAll(/\$[({]([\w.-]+)[)}:]|\$(\w)/g)];
  return {
    commands: [...lines].map(forShell).filter(Boolean),
    named: new Set(all.match(/\w+/g)),
    expanded: new Set(references.map(([, name, letter]) => name ?? letter ?? '')),
    whole: whole && ![...lines].some((line) => /(?:^|[\s@+;&(])make\b/.test(line)),
  };
}

function forShell(command: string): string {
  let text = command;
  for (let call; (call = calls(text)[0]);) text = text.slice(0, call.start) + UNKNOWN + text.slice(call.end);
  return text
    .replace(/^[\s@+-]+/, '')
    .split('$$')
    .join('$');
}

/** The calls in a line, inner ones after the one that holds them. */
function calls(line: string): Array<{ name: string; argument: string; start: number; end: number }> {
  return [...line.matchAll(CALL)].map(({ 0: opening, 1: name = '', index: start }) => {
    const [open, close] = opening[1] === '(' ? '()' : '{}';
    let end = start + opening.length;
    for (let depth = 1; depth > 0 && end < line.length; end++)
      depth += Number(line[end] === open) - Number(line[end] === close);
    return { name, argument: line.slice(start + opening.length, end - 1), start, end };
  });
}
