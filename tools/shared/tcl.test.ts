import { spawnSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { requires } from '../../test/support/system.js';
import { tcl } from './tcl.js';

test('any text reaches Tcl as the same text, also in a braced body and in a list', (context) => {
  requires(context, 'tclsh');
  const unit = fc.constantFrom(...'ab {}[]$"\\;#\n\r\t\u001aé名');
  const texts = fc.sample(fc.string({ unit }), { seed: 1, numRuns: 300 });
  const script = [
    'proc show {text} { puts [binary encode hex [encoding convertto utf-8 $text]] }',
    ...texts.map((text) => tcl`if {1} { show ${text} }`),
    tcl`foreach text ${texts} { show $text }`,
  ];
  const { stdout } = spawnSync('tclsh', { input: `${script.join('\n')}\n`, encoding: 'utf8' });
  const shown = stdout.split('\n').slice(0, -1);
  expect(shown.map((hex) => Buffer.from(hex, 'hex').toString())).toEqual([...texts, ...texts]);
});

test('a number is written without an exponent', () => {
  expect(tcl`set x ${1e-7}`).toBe('set x 0.0000001');
});
