import type Fraction from 'fraction.js';
import { digestOf } from '../../../cache/hash.js';
import { toExact } from '../../../tools/formats/units.js';
import { scalarText, type Scalar } from '../../../tools/options.js';
import { suggest } from './errors.js';
import { holds, type Expression } from './expression/compile.js';
import { ArithmeticError, type Scope } from './expression/term.js';
import { identity, inUnit, type Fail, type Parameter, type Point } from './values.js';

export interface Candidate {
  /** From its parameter values alone. */
  id: string;
  name: string;
  /** Derived values included. */
  values: Point;
}

export interface Located {
  expression: Expression;
  fail: Fail;
}

const LONGEST_NAME = 100;
const PLAIN_VALUE = /^[A-Za-z0-9][A-Za-z0-9.]*$/;

/** `rows-2_buffer-512`: fit for a folder and an Nx project. Where that loses anything, a digest keeps names apart. */
export function label(point: Point): string {
  let faithful = true;
  const parts = Object.entries(point).map(([name, value]) => {
    const text = scalarText(value);
    const looksLikeAnotherType = typeof value === 'string' && /^([\d.]+|true|false)$/.test(text);
    if (PLAIN_VALUE.test(text) && !looksLikeAnotherType) return `${name}-${text}`;
    faithful &&= typeof value !== 'string';
    return `${name}-${text.replace(/[^\w.-]+/g, '-')}`;
  });
  const text = parts.join('_') || 'default';
  return faithful && text.length <= LONGEST_NAME
    ? text
    : `${text.slice(0, LONGEST_NAME)}_${digestOf(point).slice(0, 8)}`;
}

/** The parameters of a study, and what makes a point of them a candidate. */
export class Space {
  private listed?: Map<string, ReadonlySet<Scalar | undefined> | undefined>;

  constructor(
    /** Those that a candidate gives. */
    readonly parameters: ReadonlyMap<string, Parameter>,
    private readonly derived: ReadonlyMap<string, Located>,
    private readonly exclusions: readonly Located[],
  ) {}

  get exclusionTexts(): string[] {
    return this.exclusions.map(({ expression }) => expression.text);
  }

  /** Converts quantities, and fills in the parameters that have one value only. Refuses all that is not declared. */
  complete(given: Point, fail: Fail): Point {
    const unknown = Object.keys(given).find((name) => !this.parameters.has(name));
    if (unknown) throw fail(`unknown parameter "${unknown}". ${suggest(unknown, this.parameters.keys())}`);
    const point: Record<string, Scalar> = {};
    for (const [name, { unit, values }] of this.parameters) {
      const value = given[name] ?? (values?.length === 1 ? values[0] : undefined);
      if (value === undefined) throw fail(`no value for ${name}`);
      point[name] = inUnit(value, unit, fail);
    }
    return point;
  }

  /** The first value of the point that its parameter does not list. */
  outside(point: Point): string | undefined {
    this.listed ??= new Map([...this.parameters].map(([name, { values }]) => [name, values && new Set(values)]));
    for (const [name, values] of this.listed) {
      if (values && !values.has(point[name])) return `${name} = ${identity(point[name])}`;
    }
    return undefined;
  }

  /** The candidate at a complete point, or the exclusion that rules it out. */
  candidate(point: Point): Candidate | { excludedBy: string } {
    const values: Record<string, Scalar | Fraction | undefined> = { ...point };
    const scope: Scope = { values, member: {}, metric: () => undefined };
    // An exclusion may be there to rule out the very points at which a derived value fails.
    let problem: Error | undefined;
    const attempt = <Value>({ fail }: Located, compute: () => Value): Value | undefined => {
      try {
        return compute();
      } catch (error) {
        if (!(error instanceof ArithmeticError)) throw error;
        problem ??= fail(`for ${label(point)}: ${error.message}`);
        return undefined;
      }
    };
    for (const [name, located] of this.derived) {
      attempt(located, () => {
        const result = (values[name] = located.expression.evaluate(scope));
        const exact = typeof result === 'object' ? toExact(result) : result;
        if (exact === undefined)
          throw new ArithmeticError(`${name} has no exact decimal value. Use round(value, digits).`);
        values[name] = exact;
      });
    }
    const exclusion = this.exclusions.find((located) => attempt(located, () => holds(located.expression, scope)));
    if (exclusion) return { excludedBy: exclusion.expression.text };
    if (problem) throw problem;
    return { id: digestOf(point).slice(0, 16), name: label(point), values: values as Point };
  }
}
