import fc from 'fast-check';
import { expect, test } from 'vitest';
import { madeUpRun } from '../../../test/support/report.js';
import { nonDominated, paretoFront } from './front.js';

const ascending = (indices: number[]) => indices.toSorted((a, b) => a - b);

function byDefinition(points: number[][]) {
  const beats = (a: number[], b: number[]) => a.every((x, at) => x <= b[at]!) && a.some((x, at) => x < b[at]!);
  return [...points.keys()].filter((index) => !points.some((other) => beats(other, points[index]!)));
}

test('keeps exactly the points that no other beats, in any number of dimensions and with ties', () => {
  const clouds = fc.tuple(fc.integer({ min: 1, max: 5 }), fc.integer({ min: 1, max: 30 })).chain(([length, max]) => {
    const point = fc.array(fc.integer({ min: 0, max }), { minLength: length, maxLength: length });
    // Near a plane, so that the front is large enough to be divided.
    const flattened = point.map(([first, ...rest]) => [...rest, (first! % 3) - rest.reduce((a, b) => a + b, 0)]);
    return fc.array(flattened, { maxLength: 400, size: 'max' });
  });
  fc.assert(
    fc.property(clouds, (points) => void expect(ascending(nonDominated(points))).toEqual(byDefinition(points))),
    { seed: 1, numRuns: 80 },
  );
});

test('copes with 40,000 points that are all on the front', () => {
  const points = Array.from({ length: 40_000 }, (_, at) => [
    at % 400,
    Math.floor(at / 400),
    -(at % 400) - Math.floor(at / 400),
  ]);
  expect(nonDominated(points).length).toBe(40_000);
});

test('trades a minimum against a maximum, best first objective first', () => {
  expect(paretoFront(madeUpRun(16).summary).map(({ id }) => id)).toEqual(['c0', 'c2', 'c9', 'c8']);
});

test('never ranks a candidate with a violation, a failure, a shut gate or an unreported objective', () => {
  const { summary } = madeUpRun(8);
  const unbeatable = { 'synth.area': { value: 1 }, 'min(sta.fmax)': { value: 1e6 } };
  for (const index of [3, 5, 7]) summary.candidates[index]!.objectives = unbeatable;
  summary.candidates[4]!.objectives = { ...unbeatable, 'synth.area': { value: 'unreported' } };
  summary.candidates[1]!.objectives = unbeatable;
  summary.candidates[1]!.stages.synth = { outcome: 'formal', metrics: { violations: { value: 1 } } };
  expect(paretoFront(summary).map(({ id }) => id)).toEqual(['c0', 'c2']);
});

test('tells apart whole numbers beyond 2^53', () => {
  const { summary } = madeUpRun(2, 2);
  summary.objectives = { minimize: [], maximize: ['sim.cycles'] };
  summary.candidates[0]!.objectives = { 'sim.cycles': { value: '9007199254740992' } };
  summary.candidates[1]!.objectives = { 'sim.cycles': { value: '9007199254740993' } };
  expect(paretoFront(summary).map(({ id }) => id)).toEqual(['c1']);
});

test('has no front without objectives', () => {
  expect(paretoFront({ ...madeUpRun(4).summary, objectives: { minimize: [], maximize: [] } })).toEqual([]);
});
