import { excerpt } from './cells.js';
import { wholeNumber } from './verilog-literal.js';

/** Something that a reader cannot work out. It is reported as unchecked, and never guessed. */
export class Unknown extends Error {
  override readonly name = 'Unknown';
}

const LARGEST = 2n ** 256n;
const DEEPEST = 100;

function small(exponent: bigint): bigint {
  if (exponent < 0n || exponent > 256n) throw new Unknown(`the exponent ${exponent} is out of range`);
  return exponent;
}

function divisor(value: bigint): bigint {
  if (value === 0n) throw new Unknown('it divides by zero');
  return value;
}

type Operator = (left: bigint, right: bigint) => bigint | boolean;

/** From the loosest to the tightest. Verilog and Tcl agree on these. */
const LEVELS: Array<Record<string, Operator>> = [
  { '||': (a, b) => a !== 0n || b !== 0n },
  { '&&': (a, b) => a !== 0n && b !== 0n },
  { '|': (a, b) => a | b },
  { '^': (a, b) => a ^ b },
  { '&': (a, b) => a & b },
  { '==': (a, b) => a === b, '!=': (a, b) => a !== b },
  { '<': (a, b) => a < b, '<=': (a, b) => a <= b, '>': (a, b) => a > b, '>=': (a, b) => a >= b },
  { '<<': (a, b) => a << small(b), '<<<': (a, b) => a << small(b), '>>': (a, b) => a >> small(b) },
  { '+': (a, b) => a + b, '-': (a, b) => a - b },
  { '*': (a, b) => a * b, '/': (a, b) => a / divisor(b), '%': (a, b) => a % divisor(b) },
  { '**': (a, b) => a ** small(b) },
];
const OPERATORS = new Map(
  LEVELS.flatMap((operators, level) => Object.entries(operators).map(([name, apply]) => [name, { level, apply }])),
);

export interface Names {
  value(name: string): bigint;
  /** The width of a type, for `$bits`. */
  bits?(type: string): bigint;
}

function literal(token: string): bigint | undefined {
  if (/^\d[\d_]*$/.test(token)) return BigInt(token.replaceAll('_', ''));
  const compact = token.replace(/\s/g, '');
  return wholeNumber(compact.startsWith("'") ? `32${compact}` : compact);
}

/** The value of a constant expression over whole numbers. Throws `Unknown`. */
export function evaluate(tokens: readonly string[], names: Names): bigint {
  let at = 0;
  const unreadable = (): Unknown => new Unknown(`${excerpt(tokens.join(' '))} cannot be evaluated`);
  const expect = (token: string): void => {
    if (tokens[at++] !== token) throw unreadable();
  };
  const operand = (depth: number): bigint => {
    const token = tokens[at++];
    if (token === undefined || depth > DEEPEST) throw unreadable();
    if (token === '-' || token === '+') return operand(depth + 1) * (token === '-' ? -1n : 1n);
    if (token === '!') return BigInt(operand(depth + 1) === 0n);
    if (token === '(') {
      const value = conditional(depth + 1);
      expect(')');
      return value;
    }
    if (token === '$clog2') {
      const value = operand(depth + 1);
      return BigInt(value > 1n ? (value - 1n).toString(2).length : 0);
    }
    if (token === '$bits' && names.bits && tokens[at + 2] === ')') return names.bits(tokens[(at += 3) - 2] ?? '');
    const value = /^[A-Za-z_`]/.test(token) && tokens[at] !== '(' ? names.value(token) : literal(token);
    if (value === undefined) throw unreadable();
    return value;
  };
  const binary = (least: number, depth: number): bigint => {
    let value = operand(depth);
    for (let operator; (operator = OPERATORS.get(tokens[at] ?? '')) && operator.level >= least;) {
      at++;
      value = BigInt(operator.apply(value, binary(operator.level + 1, depth + 1)));
      if (value > LARGEST || value < -LARGEST) throw unreadable();
    }
    return value;
  };
  const conditional = (depth: number): bigint => {
    const condition = binary(0, depth);
    if (tokens[at] !== '?') return condition;
    at++;
    const ifTrue = conditional(depth + 1);
    expect(':');
    const ifFalse = conditional(depth + 1);
    return condition === 0n ? ifFalse : ifTrue;
  };
  const value = conditional(0);
  if (at < tokens.length) throw unreadable();
  return value;
}
