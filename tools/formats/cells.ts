export type Direction = 'input' | 'output' | 'inout';

/** One declaration of a pin, in any view. A bus may be declared whole, bit by bit, or both. */
export interface Pin {
  name: string;
  line: number;
  /** Where it is declared in another file than its cell. */
  path?: string;
  /** The first and last bit. A scalar has none. */
  range?: [number, number];
  direction?: Direction;
  /** Power or ground. Views may leave out a `bias` pin, which is a well or an internal rail. */
  supply?: 'rail' | 'bias';
  /** A node inside the cell, which other views need not have. */
  internal?: true;
  /** The bond pad of an I/O cell. */
  pad?: true;
  /** Why its width is not known. */
  unsized?: string;
  /** How the declaration contradicts itself. */
  flaw?: string;
}

/** A Liberty cell, a LEF macro or a Verilog module. */
export interface Cell {
  name: string;
  line: number;
  pins: Pin[];
}

/** A file that is damaged, cut short or of another format. */
export class FormatError extends Error {
  override readonly name = 'FormatError';

  constructor(
    readonly line: number,
    reason: string,
    /** Where a reader has several files. */
    readonly path?: string,
  ) {
    super(reason);
  }
}

export type Chunks = AsyncIterable<Buffer> | Iterable<Buffer>;

export const WIDEST_BUS = 65_536;
/** The streaming readers hold one word, string or comment at a time, of at most this many bytes. */
export const LONGEST_TOKEN = 4 << 20;

export function widthOf([first, last]: readonly [number, number]): number {
  return Math.abs(first - last) + 1;
}

/** Splits `d[3]` or `d[7:0]`. Square brackets always count, beside the pair that a file declares. */
export function splitPinName(text: string, line: number, brackets = '[]'): Pick<Pin, 'name' | 'line' | 'range'> {
  const name = text.replaceAll('\\', '');
  const pair = name.endsWith(']') ? '[]' : brackets;
  const open = name.endsWith(pair.charAt(1)) ? name.lastIndexOf(pair.charAt(0), name.length - 2) : -1;
  const [, first, last = first] = /^(-?\d{1,9})(?::(-?\d{1,9}))?$/.exec(name.slice(open + 1, -1)) ?? [];
  if (open < 1 || first === undefined) return { name, line };
  return { name: name.slice(0, open), line, range: checkedRange(Number(first), Number(last), line) };
}

export function checkedRange(first: number, last: number, line: number): [number, number] {
  if (Number.isSafeInteger(first) && Number.isSafeInteger(last) && widthOf([first, last]) <= WIDEST_BUS) {
    return [first, last];
  }
  throw new FormatError(line, `[${first}:${last}] is not a range of at most ${WIDEST_BUS} bits`);
}

/** Text from a file, fit for one line of a message. */
export function excerpt(text: string): string {
  return JSON.stringify(text.length > 40 ? `${text.slice(0, 40)}…` : text);
}

/** `*` matches any text and `?` any character. Nothing else is special, because names have brackets and slashes. */
export function wildcard(pattern: string): (name: string) => boolean {
  return (name) => {
    let [at, own, star, resume] = [0, 0, -1, 0];
    while (at < name.length) {
      if (pattern[own] === '*') [star, resume] = [own++, at];
      else if (pattern[own] === '?' || pattern[own] === name[at]) [at, own] = [at + 1, own + 1];
      else if (star < 0) return false;
      else [at, own] = [++resume, star + 1];
    }
    return /^\**$/.test(pattern.slice(own));
  };
}
