import fc from 'fast-check';
import { expect, test } from 'vitest';
import { pairedMembers } from './members.js';
import { combinations } from './values.js';

test('members pair exactly where they agree on every axis that both have', () => {
  const axis = fc.constantFrom('a', 'b', 'c', 'd');
  const value = fc.constantFrom(1, 2, '1', 'x', true, 2n ** 60n);
  const sweeps = fc.dictionary(axis, fc.uniqueArray(value, { minLength: 1 }));
  fc.assert(
    fc.property(sweeps, fc.dictionary(axis, value), (given, member) => {
      const axes = new Map(Object.entries(given).map(([name, values]) => [name, { values }]));
      const members = [...combinations(axes)];
      const agrees = (at) => [...axes.keys()].every((name) => !(name in member) || members[at][name] === member[name]);
      expect(pairedMembers({ axes, members }, member)).toEqual([...members.keys()].filter(agrees));
    }),
    { seed: 1 },
  );
});
