import { expect, test } from 'vitest';
import { readMetric } from './metric-source.js';

const json = { file: 'm.json' };
const csv = { file: 'm.csv' };

test.for([
  [json, '{"m": 9007199254740993}', 9007199254740993n],
  [json, '{"m": "1.5e-3", "other": NaN}', 0.0015],
  [{ ...json, unit: 'W' }, '{"m": "30 mW"}', 0.03],
  [{ ...json, key: 'a.1.b' }, '{"a": [{"b": 1}, {"b": 2}]}', 2],
  [{ ...json, take: 'last' }, '{"m": 1, "m": 2}', 2],
  [json, '{"m": null}', { missing: 'm.json gives "null"' }],
  [json, '{"m": NaN}', { missing: 'm.json gives "null"' }],
  [json, '{"inner": {"m": 1}}', { missing: 'm.json has no key "m"' }],
  [csv, 'x, m ,\r\n1, 7 ,\r\n\r\n', 7],
  [{ ...csv, take: 'sum' }, 'x;m\n1;0.1\n2;0.2\n', 0.3],
  [{ regex: '^m = (\\S+)$' }, 'm = 4\r\nm = 4.0\r\n', 4],
])('reads %j from %j', ([source, text, value]) => {
  expect(readMetric('m', source, text)).toEqual(value);
});

test.for([
  [json, '{"m": 1, "m": 2}', 'parser-failure', /several values \(1 and 2\)/],
  [json, '{"m": 12', 'incomplete', /cut short/],
  [json, '{"m": 1, "n": "ab', 'incomplete', /cut short/],
  [json, '', 'incomplete', /empty/],
  [json, 'm = 1', 'parser-failure', /not JSON/],
  [json, '{"m": "3 ns"}', 'parser-failure', /not a plain number/],
  [csv, 'm,x\n1', 'incomplete', /cut short/],
  [csv, 'm,x\n1,234,5\n', 'parser-failure', /more cells/],
  [{ regex: 'm=(.*)' }, 'm=1,234', 'parser-failure', /"1,234"/],
])('refuses %j from %j', ([source, text, outcome, message]) => {
  expect(() => readMetric('m', source, text)).toThrow(
    expect.objectContaining({ outcome, message: expect.stringMatching(message) }),
  );
});
