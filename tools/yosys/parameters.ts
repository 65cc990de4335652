import { verilogLiteral, wholeNumber } from '../formats/verilog-literal.js';
import { scalarText, sortedEntries, type Scalar } from '../options.js';
import { StageFailure } from '../tool.js';

/** A value that a parameter must have: as the study wrote it, and as a number in decimal digits unless it is a real. */
export interface Expected {
  name: string;
  shown: string;
  number?: string;
}

const bytesAsNumber = (bytes: Buffer): bigint => BigInt(`0x0${bytes.toString('hex')}`);

/** The `#(…)` of an instance. Unlike `chparam`, it keeps a value's sign and takes any string. */
export function overrides(set: Readonly<Record<string, Scalar>>): string {
  const assignments = sortedEntries(set).map(([name, value]) => `.${name}(${verilogLiteral(value)})`);
  return assignments.length > 0 ? `#(${assignments.join(', ')}) ` : '';
}

export function expectedParameters(set: Readonly<Record<string, Scalar>>): Expected[] {
  return sortedEntries(set).map(([name, value]) => {
    const number = wholeNumber(value) ?? (typeof value === 'string' ? bytesAsNumber(Buffer.from(value)) : undefined);
    return { name, shown: scalarText(value), ...(number === undefined ? {} : { number: String(number) }) };
  });
}

/** A constant of RTLIL. Old versions do not mark signed ones, so a negative value is read as it was meant. */
function readConstant(text: string, meantNegative: boolean): bigint | undefined {
  if (/^-?\d+$/.test(text)) return BigInt(text);
  if (text.startsWith('"')) {
    const escapes: Record<string, string> = { n: '\n', t: '\t' };
    const bytes = text
      .slice(1, -1)
      .replace(/\\(?:([0-7]{3})|(.))/g, (_all, octal: string | undefined, plain: string) => {
        return octal ? String.fromCharCode(parseInt(octal, 8)) : (escapes[plain] ?? plain);
      });
    return bytesAsNumber(Buffer.from(bytes, 'latin1'));
  }
  const [, width, signed, bits] = /^(\d+)'(s?)([01]*)$/.exec(text) ?? [];
  if (bits === undefined) return undefined;
  const unsigned = BigInt(`0b0${bits}`);
  return signed || meantNegative ? BigInt.asIntN(Number(width), unsigned) : unsigned;
}

/** Yosys cuts a value to its parameter's width without a word, so each is compared with the top module's `dump`. */
export function checkParameters(dump: string, top: string, expected: readonly Expected[]): void {
  const values = new Map([...dump.matchAll(/^ {2}parameter \\(\S+) ?(.*)$/gm)].map(([, name, text]) => [name, text]));
  for (const { name, shown, number } of expected) {
    const text = values.get(name);
    if (text === undefined)
      throw new StageFailure('setup-failure', `${top} has no parameter "${name}" that can be set`);
    // A real is listed without its value.
    if (text === '') continue;
    const found = readConstant(text, number?.startsWith('-') ?? false);
    if (number !== undefined && found === BigInt(number)) continue;
    const reason = `${shown} does not fit the parameter ${name} of ${top}, which became ${found ?? text}`;
    throw new StageFailure('setup-failure', reason);
  }
}
