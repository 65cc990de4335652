import { chmodSync } from 'node:fs';
import { parse } from 'csv-parse/sync';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { mixedStudy } from './support/report.js';
import { requires } from './support/system.js';
import { command, study } from './support/workspace.js';

test('a run ends with its candidates, its failures by cause and its exports; the next says what reuse saved', async (context) => {
  requires(context, 'bwrap');
  const workspace = mixedStudy();
  // Nx sets FORCE_COLOR whatever the user asked for.
  workspace.env = { NO_COLOR: '1', FORCE_COLOR: '1' };
  const { stdout, exitCode } = await workspace.cli('screen', 's');
  expect(exitCode).toBe(1);
  expect(stdout).not.toContain('\u001b');
  expect(stdout).toMatch(
    /guess\.area +max\(sim\.cycles\).*\n +um2\n\*b size-1 +10 +604 +603 .*clean\n +size-2 +20 +- +- .*failed at sim/,
  );
  expect(stdout).toMatch(
    /tool-failure in size-2 and 1 other\n {2}the tool exited with code 1: Error: \\u001b\[2Jbank 2 overflows\n {2}Next: nx-eda log \w+/,
  );
  expect(stdout).toMatch(/tool-failure in size-4\n {2}the tool exited with code 1: Error: no such trace\n/);
  expect(stdout).toMatch(/violation in size-5\n.*cycles > 200.*\n {2}Next: nx-eda explain \w+/);
  expect(stdout).toContain('Budget: attempts 10 of 50.\nResults are in results/s');

  expect(parse(workspace.read('results/s/results.csv'), { columns: true })).toMatchObject([
    { 'size (KiB)': '1', 'on front': 'true', 'sim[load=crc].cycles': '603', 'sim[load=gemm].cycles': '604' },
    { 'sim.outcome': 'tool-failure', 'sim[load=crc].cycles': 'unreported' },
    { 'overall standing': 'failed' },
    { 'overall standing': 'failed' },
    { 'sim.outcome': 'violation', 'max(sim.cycles)': '124', 'on front': 'false' },
    { 'sim.outcome': 'gated', 'guess.area (um2)': '60', 'sim[load=crc].cycles': '' },
  ]);
  expect(workspace.read('results/s/junit.xml')).toContain(
    '<testsuites name="s" tests="18" failures="2" errors="6" skipped="2">',
  );
  expect(workspace.read('results/s/summary.md')).toContain('| `size-1` (baseline) | **best trade-off** | 10 | 604 |');

  const again = await workspace.cli('screen', 's');
  expect(again.stdout).toMatch(/4 reused.*Reuse saved [\d.]+ m?s of tool time/);
});

test('results that their owner may not read or replace are written all the same', async (context) => {
  requires(context, 'bwrap');
  const yaml = 'stages: { a: { tool: command, run: cp in out, inputs: [in], outputs: [out] } }';
  const ws = study(yaml, { in: 'old' }, { isolation: 'none' });
  await ws.screen();
  ws.write({ 'studies/s/in': 'new' });
  chmodSync(ws.path('results/s/artifacts/default/a/out'), 0o000);
  chmodSync(ws.path('results/s/artifacts/default/a'), 0o555);
  // Root is held to permissions only without its capabilities.
  const plainUser = ['--unshare-user', '--uid', '1000', '--cap-drop', 'ALL', '--dev-bind', '/', '/'];
  await execa('bwrap', [...plainUser, process.execPath, command, 'screen', 's'], { cwd: ws.root });
  expect(ws.read('results/s/artifacts/default/a/out')).toBe('new');
});
