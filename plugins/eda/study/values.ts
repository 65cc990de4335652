import Fraction from 'fraction.js';
import { convert, kindred, parseQuantity, parseUnit, toExact, toFraction } from '../../../tools/formats/units.js';
import { scalarText, type Scalar } from '../../../tools/options.js';
import type { UserError } from './errors.js';
import { count } from './limits.js';
import type { Sweep } from './schema.js';

/** Values by name: a candidate's parameters, or a member of `each`. */
export type Point = Readonly<Record<string, Scalar>>;

/** Makes the error for a message, at the place that the caller knows. */
export type Fail = (message: string) => UserError;

export interface Parameter {
  unit?: string;
  derived?: true;
  /** Absent where only a list of candidates gives its values. */
  values?: readonly Scalar[];
}

export function isNumeric(value: Scalar): value is number | bigint {
  return typeof value === 'number' || typeof value === 'bigint';
}

/** The same value gives the same text, and 1 differs from "1". */
export function identity(value: Scalar | undefined): string {
  return typeof value === 'string' ? JSON.stringify(value) : String(value);
}

/** A value in its parameter's unit. A bare number is in that unit already. */
export function inUnit(value: Scalar, unit: string | undefined, fail: Fail): Scalar {
  if (typeof value === 'string' && value.includes('\0')) throw fail('a value cannot hold a NUL character');
  if (unit === undefined || isNumeric(value)) return value;
  const given = parseQuantity(String(value));
  const converted = given && convert(given.magnitude, given.unit ?? unit, unit);
  if (!converted) {
    const alike = kindred(parseUnit(unit));
    throw fail(
      `"${value}" is not a quantity that converts to ${unit}${alike.length > 0 ? `, as these do: ${alike.join(', ')}` : ''}`,
    );
  }
  const exact = toExact(converted);
  if (exact === undefined) throw fail(`${value} has no exact value in ${unit}`);
  return exact;
}

/** Text from a CSV cell or a flag, read as YAML would read it. Text that is one of the declared values stays text. */
export function fromText(text: string, parameter: Parameter, fail: Fail): Scalar {
  if (parameter.values?.includes(text)) return text;
  if (/^(true|false)$/i.test(text)) return text.toLowerCase() === 'true';
  const given = parseQuantity(text);
  if (!given || given.unit) return inUnit(text, parameter.unit, fail);
  const exact = toExact(given.magnitude);
  if (exact === undefined) throw fail(`${text} cannot be kept exactly as a number`);
  return exact;
}

export function readSweep(sweep: Sweep, most: number, fail: Fail): Parameter {
  const { values, range, step, unit } = Array.isArray(sweep) || typeof sweep !== 'object' ? asValues(sweep) : sweep;
  if (values && range) throw fail('give either `values` or `range`');
  if (step !== undefined && !range) throw fail('`step` belongs to a `range`');
  if (range) return { unit, values: readRange([...range, step ?? 1], unit, most, fail) };
  const converted = values?.map((value) => inUnit(value, unit, fail));
  const seen = new Set<string>();
  for (const value of converted ?? []) {
    if (seen.has(identity(value))) throw fail(`the value ${scalarText(value)} is listed twice`);
    seen.add(identity(value));
  }
  return { unit, values: converted };
}

function asValues(sweep: Scalar | Scalar[]): Exclude<Sweep, Scalar | Scalar[]> {
  return { values: [sweep].flat() };
}

function readRange(given: Scalar[], unit: string | undefined, most: number, fail: Fail): Scalar[] {
  const [first, last, step] = given.map((value) => {
    const number = inUnit(value, unit, fail);
    if (!isNumeric(number)) throw fail(`a range takes numbers, not "${value}". Quantities need a \`unit\`.`);
    return toFraction(number);
  }) as [Fraction, Fraction, Fraction];
  if (step.lte(0)) throw fail('`step` must be more than 0');
  if (last.lt(first)) throw fail('a range runs from the smaller value to the larger');
  const steps = last.sub(first).div(step);
  if (steps.d !== 1n) throw fail(`steps of ${step} from ${first} do not land on ${last}`);
  if (steps.n >= most) throw fail(`${count(steps.n + 1n)} values are more than the limit of ${count(most)}`);
  return Array.from({ length: Number(steps.n) + 1 }, (_, index) => {
    const exact = toExact(first.add(step.mul(new Fraction(index))));
    if (exact === undefined) throw fail('a value of this range has more digits than can be kept');
    return exact;
  });
}

export function productSize(axes: Iterable<Parameter>): bigint {
  return [...axes].reduce((size, { values }) => size * BigInt(values?.length ?? 1), 1n);
}

/** Every combination, the last name varying fastest. */
export function* combinations(axes: ReadonlyMap<string, Parameter>): Generator<Point> {
  const columns = [...axes].map(([name, { values = [] }]) => ({ name, values, index: 0 }));
  for (;;) {
    const point: Record<string, Scalar> = {};
    for (const { name, values, index } of columns) point[name] = values[index] as Scalar;
    yield point;
    const advanced = columns.findLast((column) => (column.index = (column.index + 1) % column.values.length) > 0);
    if (!advanced) return;
  }
}
