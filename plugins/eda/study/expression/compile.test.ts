import fc from 'fast-check';
import { expect, test } from 'vitest';
import { toFraction, toNearest } from '../../../../tools/formats/units.js';
import { UserError } from '../errors.js';
import { compileExpression } from './compile.js';
import { ArithmeticError } from './term.js';

const parameters = new Map([
  ['rows', {}],
  ['mode', {}],
  ['buffer', { unit: 'KiB' }],
  ['period', { unit: 'ns' }],
]);
const metrics = {
  area: { unit: 'um2' },
  fmax: { unit: 'MHz' },
  power: { unit: 'mW' },
  cycles: { unit: 'cycles' },
  lost: {},
};
const vocabulary = { parameters, hasBaseline: false, stages: new Map([['place-route', { axes: new Map(), metrics }]]) };
const numbers = { area: 1_500_000, fmax: 200, power: 30, cycles: 1000 };

function evaluate(text, unit?) {
  const value = compileExpression(
    text.replaceAll('@', 'place-route.'),
    vocabulary,
    (message) => new UserError(message),
    unit,
  ).evaluate({
    values: { rows: 4, mode: 'fast', buffer: 512, period: 2.5 },
    member: {},
    metric: (_, name) => numbers[name] && toFraction(numbers[name]),
  });
  return typeof value === 'object' ? toNearest(value) : value;
}

test.for([
  ['0.1 + 0.2 <= 0.3', undefined, true],
  ['2 ** 64 - 1', undefined, 18446744073709551615n],
  ['2 ** 3 ** 2', undefined, 512],
  ['-(2 ** 2)', undefined, -4],
  ['1 << rows', undefined, 16],
  ['0x10 + 1e3 - rows % 3', undefined, 1015],
  ['clog2(rows + 1) + log2(8) + sqrt(rows)', undefined, 8],
  ['round(10 / 3, 2)', undefined, 3.33],
  ['geomean(2, 8)', undefined, 4],
  ["mode == 'fast' && !(rows < 4) ? 1 : 2", undefined, 1],
  ['buffer < 1MiB && buffer > 0.5MB', undefined, true],
  ['@area <= 1.5mm2', undefined, true],
  ['@area < 1.5mm2', undefined, false],
  ['@area', 'mm2', 1.5],
  ['0.011 * rows + 0.0004 * buffer', 'mm2', 0.2488],
  ['0.1 * buffer + 2 * period', 'mW', 56.2],
  ['1 / period', 'MHz', 400],
  ['@fmax / @cycles', 'Hz', 200_000],
  ['@power * period * @cycles', 'nJ', 75],
  ['max(period, 3000ps)', 'ps', 3000],
  ['sqrt(@area * 6)', 'mm', 3],
  ['(@area * 6) ** 0.5', 'mm', 3],
  ['0.25 * sqrt(buffer * 2)', 'ns', 8],
  ['@area + 0.01mm2 * rows', 'mm2', 1.54],
  ['@area + 100', 'um2', 1_500_100],
  ['max(@area, 0)', 'mm2', 1.5],
  ['rows * @fmax / 1GHz', 'GOPS', 0.8],
  ['rows * 8B * @fmax', 'GB/s', 6.4],
  ['buffer / 1MiB', undefined, 0.5],
  ['@lost + 1', undefined, undefined],
  ['@lost < 1 || true', undefined, undefined],
])('%s in %s is %s', ([text, unit, value]) => {
  expect(evaluate(text, unit)).toBe(value);
});

test.for([
  ['@area + 0.01 * rows', 'mm2', /bare number/],
  ['@area + 0.01 * rows < 2mm2', undefined, /bare number/],
  ['1 / period', 'fps', /in GHz, which does not convert to fps/],
  ['rows * @fmax', 'GOPS', /in MHz, which does not convert to GOPS/],
  ['rows * 8 * @fmax', 'GB/s', /does not convert to GB\/s/],
  ['@power * period', 'W', /in pJ, which does not convert to W/],
  ['period ** rows', 'ns', /needs a fixed exponent/],
])('%s in %s is refused', ([text, unit, message]) => {
  expect(() => evaluate(text, unit)).toThrow(message);
});

test('any text evaluates, or is refused as a mistake of the user', () => {
  const words =
    'rows mode period @area 0 2 1e308 3W 1ns + - * / ** % << < == && ! ? : ( ) ( ) , min( log( round( weighted( constructor . [ ] "a" null this'.split(
      ' ',
    );
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...words), { maxLength: 7 }), (parts) => {
      try {
        evaluate(parts.join(' '));
        return true;
      } catch (error) {
        return error instanceof UserError || error instanceof ArithmeticError;
      }
    }),
    { seed: 1, numRuns: 5_000 },
  );
});
