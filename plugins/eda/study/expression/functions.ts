import Fraction from 'fraction.js';
import { suggest } from '../errors.js';
import type { Fail } from '../values.js';
import { nonZero, power } from './operators.js';
import { align, ArithmeticError, fromFloat, numeric, toFloat, type Term } from './term.js';

/** In halves, since the denominator of a running sum grows with each term, and every addition reduces it anew. */
function total(values: readonly Fraction[]): Fraction {
  if (values.length <= 2) return values.reduce((a, b) => a.add(b));
  return total(values.slice(0, values.length >> 1)).add(total(values.slice(values.length >> 1)));
}

function geomean(values: readonly Fraction[]): Fraction {
  if (values.some((value) => value.lte(0))) throw new ArithmeticError('geomean takes values above 0');
  const logs = values.reduce((sum, value) => sum + Math.log(toFloat(value)), 0);
  // The last digits are the noise of log and exp: the geomean of 2 and 8 is 4.
  return fromFloat(Number(Math.exp(logs / values.length).toPrecision(13)));
}

/** With one argument these run over the members of `each`; with several, over their arguments. */
export const AGGREGATES = new Map<string, (values: readonly Fraction[]) => Fraction>([
  ['min', (values) => values.reduce((a, b) => (b.lt(a) ? b : a))],
  ['max', (values) => values.reduce((a, b) => (b.gt(a) ? b : a))],
  ['sum', total],
  ['mean', (values) => total(values).div(values.length)],
  ['geomean', geomean],
]);

export function weightedMean(values: readonly Fraction[], weights: readonly Fraction[]): Fraction {
  return total(values.map((value, index) => value.mul(weights[index] ?? 0))).div(nonZero(total(weights)));
}

const KEEP_UNIT = new Map<string, (value: Fraction, digits: number) => Fraction>([
  ['abs', (value) => value.abs()],
  ['floor', (value, digits) => value.floor(digits)],
  ['ceil', (value, digits) => value.ceil(digits)],
  ['round', (value, digits) => value.round(digits)],
]);

const floating =
  (compute: (value: number) => number) =>
  (value: Fraction): Fraction =>
    fromFloat(compute(toFloat(value)));

const PLAIN = new Map<string, (value: Fraction) => Fraction>([
  ['exp', floating(Math.exp)],
  ['log', floating(Math.log)],
  ['log2', floating(Math.log2)],
  ['log10', floating(Math.log10)],
  ['clog2', (value) => new Fraction(value.lte(1) ? 0 : (value.ceil().n - 1n).toString(2).length)],
]);

function digitCount(digits: Fraction | undefined): number {
  if (digits && (digits.d !== 1n || digits.lt(0) || digits.gt(17)))
    throw new ArithmeticError('round to 0 to 17 digits');
  return digits ? toFloat(digits) : 0;
}

/** A call that does not run over members. */
export function call(name: string, terms: readonly Term[], fail: Fail): Term {
  const [first, second] = terms;
  const [aggregate, keeping, plain] = [AGGREGATES.get(name), KEEP_UNIT.get(name), PLAIN.get(name)];
  if (aggregate && first) {
    const { terms: aligned, ...unit } = align(terms, fail);
    return {
      ...unit,
      fitted: terms.every((term) => term.fitted),
      evaluate: numeric(aligned, (...values) => aggregate(values)),
    };
  }
  if (keeping && first && terms.length <= (name === 'abs' ? 1 : 2)) {
    return { ...first, evaluate: numeric(terms, (value, digits) => keeping(value, digitCount(digits))) };
  }
  if (plain && first && !second) return { fitted: true, constant: first.constant, evaluate: numeric(terms, plain) };
  if (name === 'sqrt' && first && !second)
    return power(first, { constant: true, evaluate: () => new Fraction(1, 2) }, fail);
  if (name === 'pow' && first && second && terms.length === 2) return power(first, second, fail);
  const names = [...AGGREGATES.keys(), ...KEEP_UNIT.keys(), ...PLAIN.keys(), 'sqrt', 'pow', 'weighted'];
  if (names.includes(name)) throw fail(`${name} cannot take ${terms.length} arguments`);
  throw fail(`unknown function "${name}". ${suggest(name, names)}`);
}
