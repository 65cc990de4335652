import { excerpt, FormatError, LONGEST_TOKEN, type Chunks } from './cells.js';

export interface Group {
  kind: string;
  names: string[];
  line: number;
  /** The values of a simple or complex attribute are joined by spaces. */
  attributes: Map<string, { value: string; line: number }>;
  groups: Group[];
}

export interface Visitor {
  /** Whether the content of a group matters. If not, the group is passed over and arrives empty. */
  enters(kind: string): boolean;
  /** Gets each group at its end, and says whether to keep it in its parent. */
  keeps(group: Group, parent: Group): boolean;
}

const [WORD, SPACE, NEWLINE, QUOTE, SLASH, BACKSLASH, OPEN, CLOSE, MARK] = [0, 1, 2, 3, 4, 5, 6, 7, 8];
const CLASSES = new Uint8Array(256).fill(SPACE, 0, 33);
const SPECIAL = { '\n': NEWLINE, '"': QUOTE, '/': SLASH, '\\': BACKSLASH, '{': OPEN, '}': CLOSE };
for (const [character, kind] of Object.entries(SPECIAL)) CLASSES[character.charCodeAt(0)] = kind;
for (const character of '():;,') CLASSES[character.charCodeAt(0)] = MARK;
const [LF, STAR, COLON] = [10, 42, 58];

function emptyGroup(kind: string, names: string[], line: number): Group {
  return { kind, names, line, attributes: new Map(), groups: [] };
}

class Scanner {
  readonly root = emptyGroup('file', [], 1);
  private readonly open = [this.root];
  private line = 1;
  /** The depth of braces within a group that is being passed over. */
  private skipping = 0;
  private state: 'name' | 'mark' | 'value' | 'arguments' | 'body' = 'name';
  private statement = { name: '', line: 1, values: [] as string[] };

  constructor(private readonly visitor: Visitor) {}

  /** Returns how many bytes it used. The rest begin a token that ends in a later chunk. */
  scan(bytes: Buffer): number {
    let at = 0;
    while (at < bytes.length) {
      if (this.skipping > 0) at = this.skip(bytes, at);
      if (at === bytes.length) break;
      const end = this.token(bytes, at);
      if (end < 0) break;
      at = end;
    }
    if (bytes.length - at > LONGEST_TOKEN) throw new FormatError(this.line, 'a string or comment does not end');
    return at;
  }

  finish(unused: number): void {
    const { kind, names, line } = this.open.at(-1) as Group;
    const inside = this.open.length > 1 ? `${kind} (${names.join(', ')}) of line ${line}` : 'a statement';
    if (unused === 0 && this.open.length === 1 && this.state === 'name') return;
    throw new FormatError(this.line, `the file is cut short: it ends inside ${inside}`);
  }

  /** Nearly all of a library is tables, and this loop passes over them. It stops at whatever needs more thought. */
  private skip(bytes: Buffer, from: number): number {
    let at = from;
    while (at < bytes.length) {
      const kind = CLASSES[bytes[at] as number] as number;
      if (kind > SPACE) {
        if (kind === NEWLINE) this.line++;
        else if (kind === OPEN) this.skipping++;
        else if (kind === CLOSE && this.skipping > 1) this.skipping--;
        else if (kind !== MARK && kind !== BACKSLASH) break;
      }
      at++;
    }
    return at;
  }

  /** Returns where the token at `at` ends, or -1 if not within these bytes. */
  private token(bytes: Buffer, at: number): number {
    const kind = CLASSES[bytes[at] as number];
    if (kind === SPACE) return at + 1;
    if (kind === QUOTE) return this.string(bytes, at);
    if (kind === NEWLINE) {
      if (this.state === 'value' && this.statement.values.length > 0) this.endAttribute();
      this.line++;
      return at + 1;
    }
    if (kind === OPEN || kind === CLOSE || kind === MARK) {
      this.mark(String.fromCharCode(bytes[at] as number));
      return at + 1;
    }
    if (kind === SLASH) {
      if (at + 1 === bytes.length) return -1;
      if (bytes[at + 1] === bytes[at]) return bytes.indexOf(LF, at);
      if (bytes[at + 1] === STAR) return this.comment(bytes, at);
      if (this.skipping > 0) return at + 1;
    }
    let end = at + 1;
    if (kind === BACKSLASH) {
      while (end < bytes.length && CLASSES[bytes[end] as number] === SPACE) end++;
      if (end === bytes.length) return -1;
      if (bytes[end] === LF) {
        this.line++;
        return end + 1;
      }
      end = at + 1;
    }
    while (end + 1 < bytes.length && this.continuesWord(bytes[end] as number, bytes[end + 1] as number)) end++;
    if (end + 1 >= bytes.length) return -1;
    // Trimming removes a byte-order mark.
    const word = bytes.toString('utf8', at, end).trim();
    if (word) this.word(word);
    return end;
  }

  private continuesWord(byte: number, next: number): boolean {
    const kind = CLASSES[byte];
    if (kind === SLASH) return next !== STAR && next !== byte;
    if (kind === BACKSLASH) return CLASSES[next] === WORD;
    return kind === WORD || (byte === COLON && this.state === 'arguments');
  }

  private string(bytes: Buffer, at: number): number {
    let lines = 0;
    for (let end = at + 1; end < bytes.length; end++) {
      const kind = CLASSES[bytes[end] as number] as number;
      if (kind < NEWLINE || kind > BACKSLASH) continue;
      if (kind === NEWLINE) lines++;
      else if (kind === BACKSLASH && bytes[end + 1] !== LF) end++;
      else if (kind === QUOTE) {
        if (this.skipping === 0) this.word(bytes.toString('utf8', at + 1, end));
        this.line += lines;
        return end + 1;
      }
    }
    return -1;
  }

  private comment(bytes: Buffer, at: number): number {
    const end = bytes.indexOf('*/', at + 2);
    for (let inside = at; inside < end; inside++) if (bytes[inside] === LF) this.line++;
    return end < 0 ? -1 : end + 2;
  }

  private word(text: string): void {
    if (this.state === 'body') this.endAttribute();
    if (this.state === 'mark') this.unexpected(text);
    if (this.state !== 'name') this.statement.values.push(text);
    else [this.state, this.statement] = ['mark', { name: text, line: this.line, values: [] }];
  }

  /** Vendors leave out semicolons, so a line's end or the next statement ends an attribute too. */
  private mark(mark: string): void {
    const { state } = this;
    if (state === 'mark' && (mark === ':' || mark === '(')) this.state = mark === ':' ? 'value' : 'arguments';
    else if (state === 'arguments' && mark === ')') this.state = 'body';
    else if (state === 'arguments' && (mark === ',' || mark === ':')) return;
    else if (state === 'value' && '(),'.includes(mark)) this.statement.values.push(mark);
    else if (state === 'body' && mark === '{') this.beginGroup();
    else if (state !== 'mark' && state !== 'arguments' && (mark === ';' || mark === '}')) {
      if (state !== 'name') this.endAttribute();
      if (mark === '}') this.endGroup();
    } else this.unexpected(mark);
  }

  private endAttribute(): void {
    const { name, line, values } = this.statement;
    this.open.at(-1)?.attributes.set(name, { value: values.join(' '), line });
    this.state = 'name';
  }

  private beginGroup(): void {
    const { name, line, values } = this.statement;
    this.open.push(emptyGroup(name, values, line));
    this.skipping = this.visitor.enters(name) ? 0 : 1;
    this.state = 'name';
  }

  private endGroup(): void {
    const [group, parent] = [this.open.pop() as Group, this.open.at(-1)];
    if (!parent) this.unexpected('}');
    this.skipping = 0;
    if (this.visitor.keeps(group, parent)) parent.groups.push(group);
  }

  private unexpected(text: string): never {
    throw new FormatError(this.line, `this is not Liberty: unexpected ${excerpt(text)}`);
  }
}

/** Returns the groups at the top of the file. */
export async function scanLiberty(chunks: Chunks, visitor: Visitor): Promise<Group[]> {
  const scanner = new Scanner(visitor);
  let rest: Buffer = Buffer.alloc(0);
  const feed = (chunk: Buffer): void => {
    const bytes = rest.length > 0 ? Buffer.concat([rest, chunk]) : chunk;
    rest = bytes.subarray(scanner.scan(bytes));
  };
  for await (const chunk of chunks) feed(chunk);
  feed(Buffer.from(' \n'));
  scanner.finish(rest.length);
  return scanner.root.groups;
}
