import fc from 'fast-check';
import { expect, test } from 'vitest';
import { bytesOf, fit, largestPage } from './fit.js';

test('any reply is cut to size, and says so exactly when it was cut', () => {
  const bulky = fc.oneof(
    fc.jsonValue(),
    fc.string({ unit: 'grapheme', maxLength: 1500, size: 'max' }),
    fc.array(fc.jsonValue({ maxDepth: 2 }), { maxLength: 200, size: 'max' }),
  );
  fc.assert(
    fc.property(fc.record({ one: bulky, other: fc.record({ inner: bulky }) }), (parts) => {
      const reply = { experiment: 'e1', ...parts };
      const fitted = fit(reply, 1000);
      expect(bytesOf(fitted)).toBeLessThanOrEqual(1000);
      expect(fitted.experiment).toBe('e1');
      const wasCut = bytesOf(reply) > 1000;
      expect([JSON.stringify(fitted) !== JSON.stringify(reply), 'omitted' in fitted]).toEqual([wasCut, wasCut]);
    }),
    { seed: 1, numRuns: 30 },
  );
});

test('what is omitted is counted', () => {
  const { ids, omitted } = fit({ ids: Array.from({ length: 10_000 }, (_, id) => id) }, 1000);
  expect(ids.length + omitted.ids).toBe(10_000);
});

test('a page holds as much as fits, and never nothing', () => {
  expect(largestPage(100, 12, (count) => 'x'.repeat(count))).toHaveLength(10);
  expect(largestPage(100, 1, (count) => 'x'.repeat(count))).toHaveLength(1);
  expect(largestPage(0, 12, (count) => 'x'.repeat(count))).toHaveLength(0);
});
