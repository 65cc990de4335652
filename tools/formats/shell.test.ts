import { expect, test } from 'vitest';
import { shebangOf } from './shebang.js';
import { readShell } from './shell.js';

test.for([
  ['a | b && c; x=$(d `e`) f <(g)', 'a b c d e f g'],
  ['go() { a; }; if b; then go; fi; echo c', 'a b'],
  ['env -u X Y=1 timeout -s KILL 5 nice -n 3 a b', 'a env nice timeout'],
  ['time a; exec b; command c; xargs -n 1 -I{} d', 'a b c d xargs'],
  [`sh -ec 'a | b'; bash <<'END'\nc\nEND`, 'a b bash c sh'],
  ['find . -exec a {} \\; ; trap b EXIT', 'a b find'],
  ['"$CC" a.c; ./gen.py; "/opt/my tool"', './gen.py /opt/my tool'],
])('finds the programs of %s', ([script = '', programs]) => {
  expect(readShell(script).programs.join(' ')).toBe(programs);
});

test.for([
  ['echo $a "${b:-$c}" ${#d} $1 $? \'$no\' \\$no # $no', 'a b c d'],
  ['echo $(( a * $b + 0x1f + 16#ff )); (( c > 1 )); for ((i = 0; i < d; i++)); do :; done', 'a b c d i'],
  ['echo ${a[b]} ${c:d:e}; [[ f -gt 1 ]]', 'a b c d e f'],
  [`cat <<END\n$a $((b))\nEND\ncat <<'END'\n$no\nEND`, 'a b'],
  [`timeout 5 bash -c 'echo $a $((b))'; awk '{ print $no }'`, 'a b'],
])('finds the variables of %s', ([script = '', variables]) => {
  expect(readShell(script).variables.join(' ')).toBe(variables);
});

test.for(['true\necho "open', 'true\nif true; then a', 'true\necho $(a |)'])(
  'gives the line of the error in %s',
  (script) => {
    expect(readShell(script).error).toMatch(/^line 2: /);
  },
);

test.for([
  ['#! /usr/bin/perl -w\r\n', { interpreter: '/usr/bin/perl' }],
  ['#!/usr/bin/env -S A=1 python3 -u\n', { interpreter: '/usr/bin/env', program: 'python3' }],
  [`#!/bin/sh\n'''exec' "/a b/python" "$0" "$@"\n`, { interpreter: '/bin/sh', program: '/a b/python' }],
  ['print(1)\n', undefined],
] as const)('reads the interpreter of %j', ([text, shebang]) => {
  expect(shebangOf(text)).toEqual(shebang);
});
