import fc from 'fast-check';
import { expect, it } from 'vitest';
import { seeded } from '../../study/random.js';
import { byImprovement } from './improvement.js';
import { Surrogate } from './surrogate.js';

const features = [
  { name: 'x', isLabel: false },
  { name: 'kind', isLabel: true },
];
const certain = (values: number[], chance = 1) => ({
  chance,
  outlooks: values.map((value) => ({ likely: value, hoped: value, atMost: (level) => Number(value <= level) })),
});

it('predicts a smooth function between its observations, and is less sure away from them', () => {
  const truth = ([x, kind]: number[]) => Math.sin(6 * x) + kind;
  const rows = Array.from({ length: 24 }, (_, index) => [index / 40, index % 2]);
  const [near, far] = new Surrogate().predict(
    features,
    rows,
    rows.map(truth),
    [
      [0.31, 1],
      [1, 1],
    ],
    rows.length,
  );
  expect(near.mean).toBeCloseTo(truth([0.31, 1]), 1);
  expect(far.deviation).toBeGreaterThan(3 * near.deviation);
});

it('gives finite beliefs for any observations, repeated and contradictory ones too', () => {
  const row = fc.tuple(fc.constantFrom(0, 0.5, 1), fc.nat(1));
  const observations = fc.array(fc.tuple(row, fc.integer()), { minLength: 1, maxLength: 12 });
  const property = fc.property(observations, row, (seen, wanted) => {
    const [rows, values] = [seen.map(([one]) => one), seen.map(([, value]) => value)];
    const [{ mean, deviation }] = new Surrogate().predict(features, rows, values, [wanted], seen.length);
    expect([mean, deviation].every(Number.isFinite)).toBe(true);
  });
  fc.assert(property, { seed: 1, numRuns: 50 });
});

it('chooses what adds most to the front, and not the same gain twice', () => {
  const front = [
    [0, 10],
    [10, 0],
  ];
  const prospects = [certain([11, 11]), certain([1, 6]), certain([4, 3]), certain([4, 3]), certain([0, 0], 0.01)];
  expect(byImprovement(front, prospects, [], 2, seeded(1)).slice(0, 2)).toEqual([2, 1]);
  expect(byImprovement(front, prospects, [certain([4, 3])], 1, seeded(1))[0]).toBe(1);
});
