import Fraction from 'fraction.js';
import {
  NO_UNIT,
  parseUnit,
  sameKind,
  toFraction,
  toNearest,
  kindred,
  type Unit,
} from '../../../../tools/formats/units.js';
import type { Scalar } from '../../../../tools/options.js';
import type { Fail, Point } from '../values.js';

/** Undefined is an unreported value, which makes all that depends on it unreported. */
export type Result = Fraction | string | boolean | undefined;

export interface Scope {
  /** The candidate's parameters. A derived one is a fraction until it is known to be exact. */
  values: Readonly<Record<string, Scalar | Fraction | undefined>>;
  member: Point;
  metric(stage: string, name: string, member: Point, baseline: boolean): Fraction | undefined;
  /** The values of aggregates, where many members will ask for them and the metrics that they read are final. */
  aggregates?: Map<object, Map<string, Result>>;
}

/** For a constant, which reads nothing. */
export const NO_SCOPE: Scope = { values: {}, member: {}, metric: () => undefined };

/** A compiled part of an expression. Units are settled while compiling, so evaluation only computes. */
export interface Term {
  evaluate(scope: Scope): Result;
  /** Absent for a plain number. */
  unit?: Unit;
  /** The unit's name, where the term is still in a named one. */
  unitName?: string;
  /** It is a number that the expression spells out, without a unit. */
  constant?: boolean;
  /** Such a number is a factor of it. That may be a fitted coefficient, whose own unit nobody wrote down. */
  fitted?: boolean;
  /** A bare number was taken to be in its unit, which is a guess as soon as another unit comes into it. */
  assumed?: boolean;
}

/** Division by zero and the like, for one candidate. */
export class ArithmeticError extends Error {}

export function unitOf(name: string | undefined): Pick<Term, 'unit' | 'unitName'> {
  return { unit: name === undefined ? undefined : parseUnit(name), unitName: name };
}

export function asNumber(value: Fraction | string | boolean): Fraction {
  if (typeof value === 'object') return value;
  if (typeof value === 'boolean') return new Fraction(Number(value));
  throw new ArithmeticError(`"${value}" is text, not a number. A parameter of quantities needs a \`unit\`.`);
}

export function asTruth(value: Fraction | string | boolean): boolean {
  if (typeof value === 'boolean') return value;
  throw new ArithmeticError(`${String(value)} is not true or false. Write a comparison.`);
}

export function fromFloat(value: number): Fraction {
  if (!Number.isFinite(value)) throw new ArithmeticError('the result is not a finite number');
  return toFraction(value);
}

export function toFloat(value: Fraction): number {
  return Number(toNearest(value));
}

/** Applies `compute` to the terms' numbers, unless one is unreported. */
export function numeric(terms: readonly Term[], compute: (...values: Fraction[]) => Result): Term['evaluate'] {
  return (scope) => {
    const values: Fraction[] = [];
    for (const term of terms) {
      const value = term.evaluate(scope);
      if (value === undefined) return undefined;
      values.push(asNumber(value));
    }
    return compute(...values);
  };
}

export function rescale(term: Term, unit: Unit): Term {
  const factor = (term.unit ?? NO_UNIT).scale.div(unit.scale);
  return factor.equals(1) ? term : { ...term, unit, evaluate: numeric([term], (value) => value.mul(factor)) };
}

export function describeUnit({ unit, unitName }: Term): string {
  if (unitName !== undefined || !unit) return unitName ?? 'no unit';
  return kindred(unit).find((name) => parseUnit(name)?.scale.equals(unit.scale)) ?? 'a compound unit';
}

export const BARE_NUMBER =
  'a bare number meets a quantity that is then converted, so its unit is unclear. Write it, as in 0.01mm2 * lanes.';

function isZero(term: Term): boolean {
  const value = term.constant ? term.evaluate(NO_SCOPE) : undefined;
  return typeof value === 'object' && value.n === 0n;
}

/** Brings terms into the unit of the first that has one. A plain number is taken to be in it. */
export function align(
  terms: readonly Term[],
  fail: Fail,
): { terms: Term[] } & Pick<Term, 'unit' | 'unitName' | 'assumed'> {
  const lead = terms.find((term) => term.unit);
  const unit = lead?.unit;
  if (!lead || !unit) return { terms: [...terms] };
  const assumed = terms.some((term) => (term.unit ? term.assumed : !isZero(term)));
  const aligned = terms.map((term) => {
    if (!term.unit) return term;
    if (!sameKind(term.unit, unit))
      throw fail(`${describeUnit(lead)} and ${describeUnit(term)} measure different things`);
    if (assumed && !term.unit.scale.equals(unit.scale)) throw fail(BARE_NUMBER);
    return rescale(term, unit);
  });
  return { terms: aligned, unit, unitName: lead.unitName, assumed };
}
