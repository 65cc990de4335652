import fc from 'fast-check';
import { expect, test } from 'vitest';
import { convert, formatExact, parseQuantity, readNumber, toExact, toFraction } from './units.js';

test.for([
  ['3', 'MiB', 'KiB', 3072],
  ['1', 'MB', 'KiB', 976.5625],
  ['1.1', 'ns', 'ps', 1100],
  ['78509', 'µm²', 'mm2', 0.078509],
  ['1.5', 'h', 'min', 90],
  ['8', 'Gbit/s', 'GB/s', 1],
  ['1', 'ns', 'Hz', undefined],
  ['nan', 'W', 'mW', undefined],
])('%s %s in %s is %s', ([text, from, to, value]) => {
  expect(readNumber(text, from, to)).toBe(value);
});

test('every number survives being written for a tool, and a conversion there and back', () => {
  const numbers = fc.oneof(
    fc.double({ noNaN: true, min: -1e15, max: 1e15 }),
    fc.bigInt({ min: 2n ** 53n, max: 2n ** 70n }),
  );
  fc.assert(
    fc.property(numbers, (value) => {
      const text = formatExact(value);
      expect(text).toMatch(/^-?\d+(\.\d+)?$/);
      expect(toExact(parseQuantity(text).magnitude)).toBe(value || 0);
      expect(convert(convert(toFraction(value), 'MiB', 'kB'), 'kB', 'MiB').equals(toFraction(value))).toBe(true);
    }),
    { seed: 1, numRuns: 300 },
  );
});
