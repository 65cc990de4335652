import { expect, test } from 'vitest';
import { parseFilter } from './filter.js';

test.for([
  ['<5', [-2, 0.5]],
  ['>= 5', [5, 1200]],
  ['5', [5, 'mac5']],
  ['=5', [5]],
  ['-2..0.5', [-2, 0.5]],
  ['1,200', [1200]],
  ['>1e3', [1200]],
  ['MAC', ['mac5']],
  ['unrep', ['unreported']],
] as const)('the filter %s keeps %j', ([typed, kept]) => {
  expect([-2, 0.5, 5, 1200, 'mac5', 'unreported', null].filter(parseFilter(typed))).toEqual(kept);
});
