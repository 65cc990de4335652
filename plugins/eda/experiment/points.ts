import { digestOf } from '../../../cache/hash.js';
import { scalarText, type Scalar } from '../../../tools/options.js';
import type { Value } from '../store/record.js';
import type { Candidate } from '../study/space.js';
import type { Study } from '../study/study.js';
import { fromText, inUnit, type Fail, type Parameter, type Point } from '../study/values.js';
import type { Context } from './dossier.js';
import { Refusal, some } from './refusal.js';

type Allowed = Context['parameters'][string];

/** The parameters that a candidate gives. Those that only a list of candidates defines have the values in that list. */
export function parametersOf({ points }: Study): Map<string, Parameter & { values: readonly Scalar[] }> {
  const listed = points.isProduct ? [] : points.list();
  return new Map(
    [...points.space.parameters].map(([name, { unit, values }]) => [
      name,
      { unit, values: values ?? [...new Set(listed.map((candidate) => candidate.values[name] as Scalar))] },
    ]),
  );
}

/** Clients that have only text give `4` as "4". */
export function scalarOf(value: Value, parameter: Parameter, fail: Fail): Scalar {
  return typeof value === 'string' ? fromText(value, parameter, fail) : inUnit(value, parameter.unit, fail);
}

function describeValues({ unit, values = [], range, step }: Allowed): string {
  return `${range ? `${range[0]} to ${range[1]} in steps of ${step}` : some(values)}${unit ? ` (${unit})` : ''}`;
}

/** Tells the points that an experiment accepts. */
export class Points {
  private readonly parameters: Map<string, Parameter>;
  private readonly listed?: ReadonlySet<string>;
  private readonly sets = new Map<string, ReadonlySet<string>>();

  constructor(
    private readonly study: Study,
    private readonly context: Pick<Context, 'parameters' | 'baseline' | 'exclude'>,
  ) {
    this.parameters = parametersOf(study);
    if (!study.points.isProduct) this.listed = new Set(study.points.list().map(({ id }) => id));
  }

  /** Fills in the baseline's values, and refuses what lies outside the capabilities. */
  accept(given: Record<string, Value>): Candidate {
    const { baseline = {}, parameters: allowed } = this.context;
    const varied = (): string => `the parameters ${some(Object.keys(allowed))}`;
    for (const [name, value] of Object.entries(given)) {
      const [parameter, values] = [this.parameters.get(name), Object.hasOwn(allowed, name) ? allowed[name] : undefined];
      if (!parameter) throw new Refusal('capability', `there is no parameter "${name}" to set`, varied());
      const fail: Fail = (message) =>
        new Refusal('capability', `${name}: ${message}`, values ? `${name} = ${describeValues(values)}` : varied());
      const scalar = scalarOf(value, parameter, fail);
      const fixed = baseline[name] === undefined ? parameter.values?.[0] : scalarOf(baseline[name], parameter, fail);
      if (scalar === fixed && (baseline[name] !== undefined || !values)) continue;
      if (!values) throw fail(`it is fixed at ${scalarText(fixed ?? '')}`);
      if (!this.allows(name, values, scalar)) throw fail(`${value} is not permitted`);
    }
    const candidate = this.restore({ ...baseline, ...given });
    if (!this.listed || this.listed.has(candidate.id)) return candidate;
    const names = this.study.points.first(13).map(({ name }) => name);
    throw new Refusal(
      'capability',
      `${candidate.name} is not in the study's list`,
      `those listed, such as ${names.join(', ')}`,
    );
  }

  /** The candidate at a point in JSON. */
  restore(given: Record<string, Value>): Candidate {
    const { space } = this.study.points;
    const fail: Fail = (message) =>
      new Refusal('invalid', message, `a value for each of ${some([...this.parameters.keys()])}`);
    const point = Object.entries(given).map(([name, value]) => [
      name,
      scalarOf(value, this.parameters.get(name) ?? {}, fail),
    ]);
    const candidate = space.candidate(space.complete(Object.fromEntries(point) as Point, fail));
    if ('id' in candidate) return candidate;
    const accepted = `a point at which none of these holds: ${this.context.exclude.join('; ')}`;
    throw new Refusal('capability', `the point is excluded by ${candidate.excludedBy}`, accepted);
  }

  private allows(name: string, { values, range: [first, last] = [0, 0], step = 1 }: Allowed, value: Scalar): boolean {
    if (!values) return typeof value === 'number' && value >= first && value <= last && (value - first) % step === 0;
    if (!this.sets.has(name)) this.sets.set(name, new Set(values.map((one) => JSON.stringify(one))));
    return this.sets.get(name)?.has(JSON.stringify(typeof value === 'bigint' ? String(value) : value)) ?? false;
  }
}

/** An unchanged candidate of the start is the study's own, and keeps that id. */
export function identify(candidate: Candidate, changes: object, head: string | undefined): Candidate {
  if (Object.keys(changes).length === 0 && head === undefined) return candidate;
  const id = digestOf([candidate.id, changes, head]).slice(0, 16);
  return { ...candidate, id, name: `${candidate.name}_${id.slice(0, 8)}` };
}
