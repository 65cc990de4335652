import { relative, resolve } from 'node:path';
import type { Row } from './candidates-csv.js';
import type { StudyDocument } from './document.js';
import { compileExpression } from './expression/compile.js';
import { count, LIMITS } from './limits.js';
import { seeded } from './random.js';
import type { StudySpec } from './schema.js';
import { Space, type Candidate, type Located } from './space.js';
import { combinations, productSize, readSweep, type Fail, type Parameter, type Point } from './values.js';

export interface Points {
  space: Space;
  /** Derived ones included. */
  parameters: ReadonlyMap<string, Parameter>;
  /** The names that each derived value reads, and under `exclude` those that the exclusions do. */
  reads: { derived: ReadonlyMap<string, ReadonlySet<string>>; exclude: ReadonlySet<string> };
  baseline?: Candidate;
  /** An upper bound, known without listing them. */
  size: bigint;
  /** Every combination of the parameters' values is a point. Otherwise the study lists its points. */
  isProduct: boolean;
  /** The baseline first. Throws past the limit. */
  list(): Candidate[];
  /** The first candidates, found without listing them all. */
  first(most: number): Candidate[];
  /** The CSV file, if there is one. */
  file?: string;
}

export async function readPoints(
  spec: StudySpec,
  document: StudyDocument,
  workspace: string,
  folder: string,
): Promise<Points> {
  const at =
    (...path: PropertyKey[]): Fail =>
    (message) =>
      document.error(path, message);
  const given = new Map<string, Parameter>();
  for (const [name, sweep] of Object.entries(spec.parameters ?? {})) {
    const parameter = readSweep(sweep, LIMITS.candidates, at('parameters', name));
    if (!parameter.values && !spec.candidates) throw at('parameters', name)(`${name} needs \`values\` or a \`range\``);
    given.set(name, parameter);
  }

  let rows: Row[] | undefined;
  const file = typeof spec.candidates === 'string' ? resolve(folder, spec.candidates) : undefined;
  if (file) {
    const { readCandidateRows } = await import('./candidates-csv.js');
    rows = readCandidateRows(file, relative(workspace, file), given, mentionedNames(spec));
  } else if (Array.isArray(spec.candidates)) {
    rows = spec.candidates.map((values, index) => ({ values, fail: at('candidates', index) }));
  }
  for (const name of Object.keys(rows?.[0]?.values ?? {})) {
    if (!/^[A-Za-z_]\w*$/.test(name)) throw at('candidates', 0, name)(`"${name}" cannot be a parameter's name`);
    if (!given.has(name)) given.set(name, {});
  }

  const parameters = new Map(given);
  const vocabulary = { parameters, stages: new Map(), hasBaseline: false };
  const derived = new Map<string, Located>();
  for (const [name, computed] of Object.entries(spec.derived ?? {})) {
    const fail = at('derived', name);
    if (parameters.has(name)) throw fail(`${name} is already a parameter`);
    const { value, unit } = typeof computed === 'string' ? { value: computed, unit: undefined } : computed;
    const expression = compileExpression(value, vocabulary, fail, unit);
    if (expression.unit && !expression.unitName)
      throw fail(`say in which unit tools get ${name}: { value: …, unit: … }`);
    derived.set(name, { expression, fail });
    parameters.set(name, { unit: expression.unitName, derived: true });
  }
  const exclusions = (spec.exclude ?? []).map((text, index) => {
    const fail = at('exclude', index);
    return { expression: compileExpression(text, vocabulary, fail), fail };
  });
  const space = new Space(given, derived, exclusions);

  const baseline = spec.baseline && space.candidate(space.complete(spec.baseline, at('baseline')));
  if (baseline && 'excludedBy' in baseline) throw at('baseline')(`the baseline is excluded by ${baseline.excludedBy}`);
  const size = rows ? BigInt(rows.length) : productSize(given.values());

  const excluded = (): Error => at('exclude')(`the first ${count(LIMITS.candidates)} points are all excluded`);
  function* candidates(): Generator<Candidate> {
    if (baseline && 'id' in baseline) yield baseline;
    let seen = 0;
    for (const point of rows
      ? listedPoints(rows, space)
      : size > LIMITS.candidates
        ? scattered(given)
        : combinations(given)) {
      if (++seen > LIMITS.candidates) throw excluded();
      const candidate = space.candidate(point);
      if ('id' in candidate) yield candidate;
    }
  }
  const list = (): Candidate[] => {
    if (size > LIMITS.candidates) {
      throw at(rows ? 'candidates' : 'parameters')(
        `${count(size)} points are more than the limit of ${count(LIMITS.candidates)}${rows ? '' : '. `explore` can search them.'}`,
      );
    }
    return first(Infinity);
  };
  const first = (most: number): Candidate[] => {
    const distinct = new Map<string, Candidate>();
    for (const candidate of candidates()) if (distinct.set(candidate.id, candidate).size >= most) break;
    if (distinct.size === 0) throw at('exclude')('every point is excluded');
    return [...distinct.values()];
  };
  const reads = {
    derived: new Map([...derived].map(([name, { expression }]) => [name, expression.names])),
    exclude: new Set(exclusions.flatMap(({ expression }) => [...expression.names])),
  };
  return { space, parameters, reads, baseline, size, isProduct: !rows, list, first, file };
}

/** A space past the limit is only sampled. In order, one excluded value of its first parameter could hide all the rest. */
function* scattered(axes: ReadonlyMap<string, Parameter>): Generator<Point> {
  const random = seeded(0);
  for (;;) yield Object.fromEntries([...axes].map(([name, { values = [] }]) => [name, random.oneOf(values)]));
}

function* listedPoints(rows: readonly Row[], space: Space): Generator<Point> {
  for (const { values, fail } of rows) {
    const point = space.complete(values, fail);
    const outside = space.outside(point);
    if (outside) throw fail(`${outside} is not among that parameter's values`);
    yield point;
  }
}

/** The words in the study's values. A CSV column that `parameters` does not declare gets its spelling from them. */
function mentionedNames({ stages, derived, exclude }: StudySpec): Set<string> {
  const texts = (value: unknown): string[] =>
    typeof value === 'object' && value !== null ? Object.values(value).flatMap(texts) : [String(value)];
  const text = texts([stages, derived, exclude]).join(' ');
  const variables = text.match(/(?<=\$\{?)[A-Za-z_]\w*/g) ?? [];
  return new Set([...variables, ...(text.match(/\b[A-Za-z_]\w*/g) ?? [])]);
}
