import { FormatError } from './cells.js';

export interface SourceText {
  path: string;
  text: string;
}

export interface Token {
  text: string;
  path: string;
  line: number;
}

export interface PreprocessorOptions {
  defines?: Readonly<Record<string, string>>;
  include?(from: string, name: string): SourceText | undefined;
}

const TOKEN = new RegExp(
  [
    String.raw`\s+|//.*|/\*[^]*?(?:\*/|$)|\(\*(?!\s*\))[^]*?(?:\*\)|$)|"(?:[^"\\\n]|\\\r?[^])*"?|\\\S+`,
    String.raw`[\x60$]?[A-Za-z_][\w$]*(?:::[A-Za-z_*][\w$]*)?`,
    String.raw`(?:\d[\d_]*[ \t]*)?'[sS]?[bodhBODH][ \t]*[\w?]+|\d[\w.]*|<<<|\*\*|<<|>>|[<>=!]=|&&|\|\||[^]`,
  ].join('|'),
  'y',
);
const REST_OF_LINE = /(?:\\\r?\n|\/\*[^]*?\*\/|[^\n])*/y;
const END_OF_ENVELOPE = /[^]*?(?:`endprotected\w*|end_protected)/y;
const WHOLE_LINE = /^`(timescale|default_\w+|line|pragma|begin_keywords|unconnected_drive|uselib)$/;
const NO_EFFECT = /^`((end)?(celldefine|protect)|resetall|end_keywords|nounconnected_drive|delay_mode_\w+|\w+faults)$/;
const DEEPEST = 64;
/** Macros and includes may expand to this many characters, and to 20 times the size of the files, in all. */
const EXPANSION = 4_000_000;

/** A file, or the expansion of a macro, whose tokens all have the line of its use. */
class Cursor {
  private at = 0;

  constructor(
    readonly source: SourceText,
    public line = 1,
    private readonly isFile = true,
  ) {}

  match(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.at;
    const text = pattern.exec(this.source.text)?.[0];
    if (text === undefined) return undefined;
    this.at += text.length;
    for (let at = -1; this.isFile && (at = text.indexOf('\n', at + 1)) >= 0;) this.line++;
    return text;
  }

  /** Passes over space, comments and attributes. */
  next(): string | undefined {
    for (;;) {
      const { line } = this;
      const text = this.match(TOKEN);
      const closer = text?.startsWith('/*') ? '*/' : text?.startsWith('(*') ? '*)' : undefined;
      if (closer && !text?.endsWith(closer)) this.fail(`the file is cut short: no ${closer} follows line ${line}`);
      if (text === undefined || !(closer || /^(\s|\/\/)/.test(text))) return text;
    }
  }

  fail(reason: string): never {
    throw new FormatError(this.line, reason, this.source.path);
  }
}

interface Macro {
  parameters?: Array<{ name: string; fallback: string }>;
  body: string;
}

/** Applies `define`, `ifdef` and `include`. An undefined macro, a missing include and encrypted text stay as a token. */
export class Preprocessor {
  readonly unchecked: string[] = [];
  private readonly macros = new Map<string, Macro>();
  private allowance = EXPANSION;

  constructor(private readonly options: PreprocessorOptions) {
    for (const [name, body] of Object.entries(options.defines ?? {})) this.macros.set(name, { body });
  }

  *tokens(file: SourceText): Generator<Token> {
    this.allowance += EXPANSION / 40 + 20 * file.text.length;
    const cursors = [new Cursor(file)];
    const conditions: Array<{ state: 'taken' | 'waiting' | 'done'; line: number }> = [];
    let last = cursors[0] as Cursor;
    for (let cursor; (cursor = cursors.at(-1)); last = cursor) {
      const text = cursor.next();
      const active = (conditions.at(-1)?.state ?? 'taken') === 'taken';
      const { line } = cursor;
      if (text === undefined) cursors.pop();
      else if (text === '`ifdef' || text === '`ifndef') {
        const holds = this.macros.has(cursor.next() ?? '') === (text === '`ifdef');
        conditions.push({ state: active ? (holds ? 'taken' : 'waiting') : 'done', line });
      } else if (text === '`elsif' || text === '`else' || text === '`endif') {
        const condition = conditions.at(-1) ?? cursor.fail(`${text} has no \`ifdef`);
        const holds = text !== '`elsif' || this.macros.has(cursor.next() ?? '');
        condition.state = condition.state === 'waiting' ? (holds ? 'taken' : 'waiting') : 'done';
        if (text === '`endif') conditions.pop();
      } else if (text === '`define') this.define(cursor, active);
      else if (active) {
        const result = text.startsWith('`') ? this.directive(text, cursor) : text;
        if (typeof result === 'string') yield { text: result, path: cursor.source.path, line };
        else if (result) {
          this.allowance -= result.source.text.length + 20;
          if (cursors.push(result) > DEEPEST || this.allowance < 0) cursor.fail(`${text} expands without end`);
        }
      }
    }
    if (conditions[0]) last.fail(`the file is cut short: the \`ifdef of line ${conditions[0].line} has no \`endif`);
  }

  private define(cursor: Cursor, active: boolean): void {
    const name = cursor.next() ?? '';
    const list = cursor.match(/\([^)]*\)/y);
    const body = (cursor.match(REST_OF_LINE) ?? '').replace(/\\\r?\n/g, '\n');
    const parameters = list
      ?.slice(1, -1)
      .split(',')
      .map((parameter) => parameter.split('='))
      .map(([formal = '', fallback = '']) => ({ name: formal.trim(), fallback }));
    if (active) this.macros.set(name, { parameters, body });
  }

  /** Returns text to read next, a token, or nothing. */
  private directive(text: string, cursor: Cursor): Cursor | string | undefined {
    const where = `${cursor.source.path}:${cursor.line}`;
    const macro = this.macros.get(text.slice(1));
    if (macro) return new Cursor({ path: cursor.source.path, text: expand(macro, cursor) }, cursor.line, false);
    const rest = WHOLE_LINE.test(text) ? cursor.match(/.*/y) : undefined;
    if (/^`protected\d*$/.test(text) || rest?.includes('begin_protected')) {
      if (cursor.match(END_OF_ENVELOPE) === undefined) cursor.fail('the file is cut short inside encrypted text');
      this.unchecked.push(`${where}: encrypted text`);
      return '`protected';
    }
    if (text === '`include') {
      const name = cursor.next() ?? '';
      const file = this.options.include?.(cursor.source.path, name.slice(1, -1));
      if (!file) this.unchecked.push(`${where}: the included file ${name} was not found`);
      return file ? new Cursor(file) : text;
    }
    if (text === '`undef') this.macros.delete(cursor.next() ?? '');
    else if (text === '`undefineall') this.macros.clear();
    else if (rest === undefined && !NO_EFFECT.test(text)) return text;
    return undefined;
  }
}

function expand({ parameters, body }: Macro, cursor: Cursor): string {
  if (!parameters || cursor.match(/\s*\(/y) === undefined) return body;
  const actuals: string[][] = [[]];
  for (let depth = 0; ;) {
    const text = cursor.next() ?? cursor.fail('the file is cut short inside the arguments of a macro');
    if ('([{'.includes(text)) depth++;
    if (')]}'.includes(text) && depth-- === 0) break;
    if (text === ',' && depth === 0) actuals.push([]);
    else actuals.at(-1)?.push(text);
  }
  const values = new Map(parameters.map(({ name, fallback }, index) => [name, actuals[index]?.join(' ') || fallback]));
  return body
    .replace(/[A-Za-z_][\w$]*/g, (word) => values.get(word) ?? word)
    .replaceAll('``', '')
    .replaceAll('`"', '"');
}

/** The index after the bracket that closes the one at `open`. */
export function afterBrackets(tokens: readonly Token[], open: number): number {
  let [at, depth] = [open, 0];
  do {
    const text = tokens[at++]?.text;
    if (text === '(' || text === '[' || text === '{') depth++;
    if (text === ')' || text === ']' || text === '}') depth--;
  } while (depth > 0 && at < tokens.length);
  return at;
}

/** Splits at each separator that stands outside brackets. */
export function split(tokens: readonly Token[], separator: string): Token[][] {
  const parts: Token[][] = [];
  let start = 0;
  for (let at = 0; at < tokens.length; at = afterBrackets(tokens, at)) {
    if (tokens[at]?.text !== separator) continue;
    parts.push(tokens.slice(start, at));
    start = at + 1;
  }
  return [...parts, tokens.slice(start)];
}

/** The name that a token spells, without the backslash of an escaped one. */
export function identifier(token: Token | undefined): string | undefined {
  return token && /^[A-Za-z_\\]/.test(token.text) ? token.text.replace(/^\\/, '') : undefined;
}
