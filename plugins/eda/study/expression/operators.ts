import Fraction from 'fraction.js';
import { combineUnits, NO_UNIT, sameKind, type Unit } from '../../../../tools/formats/units.js';
import type { Fail } from '../values.js';
import {
  align,
  ArithmeticError,
  asNumber,
  asTruth,
  describeUnit,
  fromFloat,
  NO_SCOPE,
  numeric,
  rescale,
  toFloat,
} from './term.js';
import type { Term } from './term.js';

/** Keeps a power from taking the process's memory. */
const MOST_BITS = 1 << 16;

const ORDERINGS: Record<string, (order: number) => boolean> = {
  '<': (order) => order < 0,
  '<=': (order) => order <= 0,
  '>': (order) => order > 0,
  '>=': (order) => order >= 0,
};

export function unary(operator: string, term: Term, fail: Fail): Term {
  if (operator === '+') return term;
  if (operator === '-') return { ...term, evaluate: numeric([term], (value) => value.neg()) };
  if (operator !== '!') throw fail(`${operator} is not an operator here`);
  return {
    evaluate: (scope) => {
      const value = term.evaluate(scope);
      return value === undefined ? undefined : !asTruth(value);
    },
  };
}

export function binary(operator: string, left: Term, right: Term, fail: Fail): Term {
  if (operator === '&&' || operator === '||') return logical(operator === '||', left, right);
  if (operator === '==' || operator === '!=' || operator in ORDERINGS) return comparison(operator, left, right, fail);
  if (operator === '+' || operator === '-') return sum(operator, left, right, fail);
  if (operator === '*' || operator === '/') return product(operator, left, right);
  if (operator === '**') return power(left, right, fail);
  if (operator === '<<') return product('*', left, power({ evaluate: () => new Fraction(2) }, right, fail));
  if (operator !== '%') throw fail(`${operator} is not an operator here`);
  const { terms, ...unit } = align([left, right], fail);
  return { ...unit, evaluate: numeric(terms, (a, b) => a.mod(nonZero(b))) };
}

export function nonZero(divisor: Fraction): Fraction {
  if (divisor.n === 0n) throw new ArithmeticError('division by zero');
  return divisor;
}

function logical(decisive: boolean, left: Term, right: Term): Term {
  return {
    evaluate: (scope) => {
      const first = left.evaluate(scope);
      if (first === undefined || asTruth(first) === decisive) return first;
      const second = right.evaluate(scope);
      return second === undefined ? undefined : asTruth(second);
    },
  };
}

function comparison(operator: string, left: Term, right: Term, fail: Fail): Term {
  const plain = [left, right].find((term) => !term.unit && !term.constant);
  const measured = [left, right].find((term) => term.unit && !term.fitted);
  if (plain && measured)
    throw fail(`one side is in ${describeUnit(measured)} and the other has ${describeUnit(plain)}`);
  const [first, second] = align([left, right], fail).terms as [Term, Term];
  const ordering = ORDERINGS[operator];
  if (ordering) return { evaluate: numeric([first, second], (a, b) => ordering(a.compare(b))) };
  return {
    evaluate: (scope) => {
      const [a, b] = [first.evaluate(scope), second.evaluate(scope)];
      if (a === undefined || b === undefined) return undefined;
      const equal = typeof a === 'string' || typeof b === 'string' ? a === b : asNumber(a).equals(asNumber(b));
      return equal === (operator === '==');
    },
  };
}

function sum(operator: string, left: Term, right: Term, fail: Fail): Term {
  const compute = (a: Fraction, b: Fraction): Fraction => (operator === '+' ? a.add(b) : a.sub(b));
  if (left.unit && right.unit && left.fitted && right.fitted && !sameKind(left.unit, right.unit)) {
    return { fitted: true, evaluate: numeric([left, right], compute) };
  }
  const { terms, ...unit } = align([left, right], fail);
  const fitted = terms.every((term) => term.fitted || !term.unit) && terms.some((term) => term.fitted);
  return { ...unit, fitted, constant: left.constant && right.constant, evaluate: numeric(terms, compute) };
}

/** A ratio of like quantities is a plain number. */
function withUnit(term: Term, unit: Unit | undefined): Term {
  if (!unit || !sameKind(unit, NO_UNIT)) return { ...term, unit };
  return { ...rescale({ ...term, unit }, NO_UNIT), unit: undefined, unitName: undefined };
}

function product(operator: string, left: Term, right: Term): Term {
  const divides = operator === '/';
  const term: Term = {
    evaluate: numeric([left, right], (a, b) => (divides ? a.div(nonZero(b)) : a.mul(b))),
    constant: left.constant && right.constant,
    fitted: left.fitted || right.fitted,
    assumed: left.assumed || right.assumed,
    unitName: !right.unit ? left.unit && left.unitName : !left.unit && !divides ? right.unitName : undefined,
  };
  const measured = left.unit ?? right.unit;
  return withUnit(term, measured && combineUnits(left.unit ?? NO_UNIT, right.unit ?? NO_UNIT, divides ? -1 : 1));
}

function raise(base: Fraction, exponent: Fraction): Fraction {
  if (exponent.equals(0.5)) return fromFloat(Math.sqrt(toFloat(base)));
  if (exponent.d !== 1n) return fromFloat(toFloat(base) ** toFloat(exponent));
  const bits = (base.n > base.d ? base.n : base.d).toString(2).length - 1;
  if (BigInt(bits) * exponent.n > MOST_BITS) throw new ArithmeticError('the power is too large');
  return (exponent.s < 0 ? nonZero(base) : base).pow(exponent);
}

export function power(base: Term, exponent: Term, fail: Fail): Term {
  if (exponent.unit) throw fail('an exponent cannot have a unit');
  const { constant, fitted, assumed, unit } = base;
  const term = { evaluate: numeric([base, exponent], raise), constant: constant && exponent.constant, fitted, assumed };
  if (!unit) return term;
  const fixed = exponent.constant ? exponent.evaluate(NO_SCOPE) : undefined;
  if (typeof fixed !== 'object')
    throw fail(
      `a power of a value in ${describeUnit(base)} needs a fixed exponent. Divide the value by its unit first.`,
    );
  const dimensions = Object.entries(unit.dimensions).flatMap(([name, times]) =>
    fixed.n === 0n ? [] : [[name, times * toFloat(fixed)] as const],
  );
  const scale = unit.scale.pow(fixed) as Fraction | null;
  return withUnit(term, { scale: scale ?? raise(unit.scale, fixed), dimensions: Object.fromEntries(dimensions) });
}
