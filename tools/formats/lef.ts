import { excerpt, FormatError, LONGEST_TOKEN, splitPinName } from './cells.js';
import type { Cell, Chunks, Direction, Pin } from './cells.js';

/** Blocks that end with `END` and their name, with `END` and their keyword, or with `END` alone. */
const NAMED = new Set(['LAYER', 'VIA', 'VIARULE', 'SITE', 'NONDEFAULTRULE', 'ARRAY']);
const KEYED = new Set(['UNITS', 'PROPERTYDEFINITIONS', 'SPACING', 'IRDROP', 'NOISETABLE', 'CORRECTIONTABLE']);
const BARE = new Set(['PORT', 'OBS', 'DENSITY']);
const DIRECTIONS = new Map<string, Direction>([
  ['INPUT', 'input'],
  ['OUTPUT', 'output'],
  ['INOUT', 'inout'],
  ['FEEDTHRU', 'inout'],
]);

interface Block {
  title: string;
  line: number;
  /** The last words of the block. */
  end: string[];
  macro?: Cell;
  pin?: Pin;
}

class Parser {
  readonly macros: Cell[] = [];
  line = 1;
  private readonly open: Block[] = [];
  private words: string[] = [];
  private previous = '';
  private brackets = '[]';
  private isLef = false;

  word(word: string): void {
    const block = this.open.at(-1);
    if (block && !block.macro && !block.pin) return this.passOver(block, word);
    if (word === ';') return this.statement(block);
    // Only the first two words matter, and a polygon may have very many. A third says that they are past.
    if (this.words.length < 3) this.words.push(word);
    if (this.words.length <= 2 && this.boundary(block)) this.words = [];
  }

  finish(unused: string): void {
    const block = this.open.at(-1);
    if (!this.isLef) throw new FormatError(1, 'this is not LEF: it has no version, layer, site or macro');
    if (!block && this.words.length === 0 && !unused) return;
    const inside = block ? `${block.title} of line ${block.line}` : 'a statement';
    throw new FormatError(this.line, `the file is cut short: it ends inside ${inside}`);
  }

  private passOver({ end }: Block, word: string): void {
    const [first, name] = end;
    const ends =
      name === undefined
        ? word.toUpperCase() === first
        : this.previous.toUpperCase() === first && word.toUpperCase() === name.toUpperCase();
    this.previous = word;
    if (ends) this.open.pop();
  }

  /** Whether the words so far begin or end a block, which takes no semicolon. */
  private boundary(block: Block | undefined): boolean {
    const [first = '', name] = this.words;
    const keyword = first.toUpperCase();
    const begin = (end: string[], content: Partial<Block> = {}): boolean => {
      this.open.push({ title: this.words.join(' '), line: this.line, end, ...content });
      this.isLef = true;
      return true;
    };
    if (name === undefined) {
      if (block ? keyword === 'TIMING' : KEYED.has(keyword)) return begin(['END', keyword]);
      if (block && BARE.has(keyword)) return begin(['END']);
      return keyword === 'BEGINEXT' && begin(['ENDEXT']);
    }
    if (keyword === 'END') {
      if (block ? name !== block.end[1] : name.toUpperCase() !== 'LIBRARY') {
        const open = block ? `${block.title} of line ${block.line}` : 'any block';
        throw new FormatError(this.line, `END ${excerpt(name)} does not end ${open}`);
      }
      this.open.pop();
      return true;
    }
    if (keyword === 'MACRO' && !block) {
      const macro = { name: name.replaceAll('\\', ''), line: this.line, pins: [] };
      this.macros.push(macro);
      return begin(['END', name], { macro });
    }
    if (keyword === 'PIN' && block?.macro) {
      const pin = splitPinName(name, this.line, this.brackets);
      block.macro.pins.push(pin);
      return begin(['END', name], { pin });
    }
    return !block && NAMED.has(keyword) && begin(['END', name]);
  }

  private statement(block: Block | undefined): void {
    const [keyword, value = ''] = this.words.map((word) => word.toUpperCase());
    this.words = [];
    if (keyword === 'VERSION') this.isLef = true;
    if (keyword === 'BUSBITCHARS' && value.length === 4) this.brackets = value.slice(1, 3);
    if (keyword === 'USE' && block?.pin && (value === 'POWER' || value === 'GROUND')) block.pin.supply = 'rail';
    if (keyword === 'DIRECTION' && block?.pin) {
      block.pin.direction = DIRECTIONS.get(value);
      if (!block.pin.direction) throw new FormatError(this.line, `${excerpt(value)} is no direction`);
    }
  }
}

/** Reads the macros of a LEF file; a technology file has none. Throws `FormatError`. */
export async function readLef(chunks: Chunks): Promise<Cell[]> {
  const parser = new Parser();
  const decoder = new TextDecoder();
  let rest = '';
  const feed = (added: string): void => {
    const text = rest + added;
    rest = '';
    for (const { 0: token, index } of text.matchAll(/\n|;|#[^\n]*|"[^"]*"?|[^\s;]+/g)) {
      if (token === '\n') parser.line++;
      else if (index + token.length === text.length) rest = token;
      else if (!token.startsWith('#')) {
        parser.word(token);
        if (token.startsWith('"')) parser.line += token.split('\n').length - 1;
      }
    }
    if (rest.length > LONGEST_TOKEN) throw new FormatError(parser.line, 'a string or comment does not end');
  };
  for await (const chunk of chunks) feed(decoder.decode(chunk, { stream: true }));
  feed('\n');
  parser.finish(rest);
  return parser.macros;
}
