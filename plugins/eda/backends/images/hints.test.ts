import { expect, test } from 'vitest';
import { temporaryFolder } from '../../../../test/support/system.js';
import { undeclaredHint } from './hints.js';

test.for([
  ['bash: line 1: sed: command not found', '`uses: [sed]`'],
  ['sh: 1: vcs: not found', 'vcs is not on PATH'],
  ['make: sed: No such file or directory', '`uses: [sed]`'],
  ["timeout: failed to run command 'sed': No such file or directory", '`uses: [sed]`'],
  ['Error: spawnSync sed ENOENT', '`uses: [sed]`'],
  ['cat: data.txt: No such file or directory', '`inputs: [data.txt]`'],
  ["head: cannot open 'data.txt' for reading: No such file or directory", '`inputs: [data.txt]`'],
  ["FileNotFoundError: [Errno 2] No such file or directory: '../../rtl/a.v'", '`inputs: [../../rtl/a.v]`'],
  ["python3: can't open file '/work/studies/s/model.py': [Errno 2] No such file or directory", '`inputs: [model.py]`'],
  ["ModuleNotFoundError: No module named 'model'", '`inputs: [model.py]`'],
  ["ModuleNotFoundError: No module named 'numpy'", 'no module numpy'],
  ["Error: ENOENT: no such file or directory, open 'data.txt'", '`inputs: [data.txt]`'],
  ['cat: /etc/passwd: No such file or directory', '{ from: /etc/passwd, as: passwd }'],
  ['bash: line 1: data.txt: Read-only file system', '{ from: data.txt, writable: true }'],
  ["touch: cannot touch '/usr/x': Read-only file system", 'outside the work folder'],
  ['bash: line 1: rows: unbound variable', '`params: [rows]`'],
  ['bash: line 1: PDK: unbound variable', "the caller's PDK"],
  ['OSError: [Errno 101] Network is unreachable', '`licenseServers:`'],
  ['cat: nowhere.txt: No such file or directory', undefined],
  ['ERROR: module top: not found', undefined],
  ['Segmentation fault', undefined],
])('%s', ([log, expected]) => {
  const root = temporaryFolder({ 'studies/s/data.txt': '', 'studies/s/model.py': '', 'rtl/a.v': '' });
  const hint = undeclaredHint(`start\n${log}\n`, {
    studyFolder: `${root}/studies/s`,
    env: { PATH: '/bin', PDK: '/pdk' },
  });
  expect(hint ?? 'no hint').toContain(expected ?? 'no hint');
});
