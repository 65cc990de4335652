import { FormatError } from './cells.js';

/** Text, a variable, or commands in brackets. */
export type Part = string | { variable: string } | { script: Command[] };

export interface Word {
  parts: Part[];
  line: number;
}

export type Command = [Word, ...Word[]];

const DEEPEST = 50;
const BETWEEN_WORDS = /(?:[^\S\n]|\\\r?\n)+/y;
const COMMENT = /#(?:\\\r?[^]|[^\n])*/y;
/** UPF tools take `data[3]` for a bit, where Tcl would run the command `3`. */
const BIT_SELECT = /\[(?:\d+(?::\d+)?|\*)\]/y;
const VARIABLE = /\$(?:\{[^}]*\}|(?:\w|::)+(?:\([^)\n]*\))?)/y;

/** Splits Tcl into commands and words, by the rules of Tcl(n). */
class Splitter {
  private at = 0;

  constructor(
    private readonly text: string,
    private line: number,
  ) {}

  script(depth: number): Command[] {
    const [commands, opened]: [Command[], number] = [[], this.line];
    if (depth > DEEPEST) throw new FormatError(this.line, 'brackets are nested too deeply');
    for (let words: Word[] = []; ;) {
      if (this.take(BETWEEN_WORDS) || (words.length === 0 && this.take(COMMENT))) continue;
      const ending = this.at === this.text.length ? 'end' : this.take(depth > 0 ? /[\n;\]]/y : /[\n;]/y);
      if (!ending) {
        words.push(this.word(depth));
        continue;
      }
      if (words.length > 0) commands.push(words as Command);
      words = [];
      if (ending === 'end' && depth > 0) this.unclosed('[', opened);
      if (ending === 'end' || ending === ']') return commands;
    }
  }

  /** The items of a list, in which nothing is substituted. */
  list(): string[] {
    const items = [];
    for (this.take(/\s+/y); this.at < this.text.length; this.take(/\s+/y)) {
      if (this.text[this.at] === '{') items.push(this.braced());
      else items.push((this.take(/"[^"]*"/y)?.slice(1, -1) ?? this.take(/\S+/y) ?? '').replace(/\\(.)/g, '$1'));
    }
    return items;
  }

  /** Reads up to `end`, or to the end of the text. */
  parts(end: RegExp, depth: number): Part[] {
    const parts: Part[] = [];
    while (this.at < this.text.length && !this.sees(end)) {
      const variable = this.take(VARIABLE);
      const literal = variable ? undefined : this.take(BIT_SELECT);
      if (variable) parts.push({ variable: variable.replace(/^\$\{(.*)\}$|^\$/, '$1').replace(/^::/, '') });
      else if (literal) parts.push(literal);
      else if (this.take(/\[/y)) parts.push({ script: this.script(depth + 1) });
      else if (this.take(/\\\r?\n[ \t]*/y)) parts.push(' ');
      else if (this.take(/\\$/y)) throw new FormatError(this.line, 'the file is cut short after a backslash');
      else parts.push(this.take(/\\[^]/y)?.slice(1) ?? this.take(/\w+|[^]/y) ?? '');
    }
    return parts;
  }

  private word(depth: number): Word {
    const { line } = this;
    if (this.text[this.at] === '{') return { parts: [this.braced()], line };
    if (!this.take(/"/y)) return { parts: this.parts(depth > 0 ? /[\s;\]]|\\\r?\n/y : /[\s;]|\\\r?\n/y, depth), line };
    const parts = this.parts(/"/y, depth);
    return this.take(/"/y) ? { parts, line } : this.unclosed('"', line);
  }

  /** Continued lines stay as they are, so that a body keeps its line numbers. */
  private braced(): string {
    const { at, line } = this;
    let depth = 0;
    do {
      const piece = this.take(/\\[^]|[^{}\\]+|[^]/y) ?? this.unclosed('{', line);
      if (piece === '{' || piece === '}') depth += piece === '{' ? 1 : -1;
    } while (depth > 0);
    return this.text.slice(at + 1, this.at - 1);
  }

  private sees(pattern: RegExp): boolean {
    pattern.lastIndex = this.at;
    return pattern.test(this.text);
  }

  private take(pattern: RegExp): string | undefined {
    if (!this.sees(pattern)) return undefined;
    const taken = this.text.slice(this.at, pattern.lastIndex);
    this.at = pattern.lastIndex;
    this.line += taken.split('\n').length - 1;
    return taken;
  }

  private unclosed(opener: string, line: number): never {
    throw new FormatError(line, `the ${opener} on this line is never closed`);
  }
}

/** Throws `FormatError`. */
export function splitScript(text: string, line = 1): Command[] {
  if (/\\\r?\n$/.test(text) && line === 1) {
    throw new FormatError(text.split('\n').length - 1, 'the file is cut short after a backslash');
  }
  return new Splitter(text, line).script(0);
}

/** Throws `FormatError`. */
export function splitList(text: string, line: number): string[] {
  return new Splitter(text.replace(/\\\r?\n/g, ' '), line).list();
}

/** The text, variables and commands of an expression. Throws `FormatError`. */
export function splitExpression(text: string, line: number): Part[] {
  return new Splitter(text, line).parts(/$/y, 0);
}
