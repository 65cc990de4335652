import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { CORNERS, SRAM, SRAM_SET } from './support/views.js';
import { study } from './support/workspace.js';

function macroStudy(set = {}) {
  const stages = { use: { tool: 'command', run: 'echo ran', views: ['sram'], corner: 'typ' } };
  return study(JSON.stringify({ corners: CORNERS, views: { sram: { ...SRAM_SET, ...set } }, stages }), SRAM);
}

test('a first run writes the lock, and no tool starts on a stale view until it is bound again', async () => {
  const workspace = macroStudy();
  workspace.env.CI = 'true';
  expect((await workspace.screen()).stage('use')).toMatchObject({
    outcome: 'setup-failure',
    reason: expect.stringContaining('views.lock is missing'),
  });
  expect(existsSync(workspace.path('studies/s/views.lock'))).toBe(false);

  delete workspace.env.CI;
  expect((await workspace.screen()).stage('use').outcome).toBe('complete');
  expect(workspace.read('studies/s/views.lock')).toContain('verilog sram.v');

  workspace.edit('studies/s/sram.v', 'A small', 'A tiny');
  workspace.edit('studies/s/study.yaml', 'echo ran', 'echo again');
  const stale = await workspace.screen();
  expect([stale.exitCode, stale.counts.executed, stale.stage('use').outcome]).toEqual([1, 0, 'setup-failure']);
  expect(stale.stage('use').reason).toMatch(/sram.v \(verilog\) changed, but typ.lib.*nx run s:bind/s);

  expect((await workspace.cli('bind', 's')).exitCode).toBe(0);
  workspace.env.CI = 'true';
  expect((await workspace.screen()).stage('use').outcome).toBe('complete');
});

test('bind refuses an inconsistency, a waiver for it is in the record, and a run tells what is unchecked', async () => {
  const [plain, waived] = [macroStudy(), macroStudy({ waive: { 'sram/we': 'erratum 7' } })];
  for (const workspace of [plain, waived]) workspace.edit('studies/s/sram.v', 'input wire we', 'inout wire we');
  const { exitCode, stdout } = await plain.cli('bind', 's');
  expect([exitCode, stdout]).toEqual([1, expect.stringMatching(/typ.lib:14 but inout in sram.v:11 \[sram\/we]/)]);
  waived.edit('studies/s/sram.upf', 'set_isolation', 'vendor_isolation');
  const { record, summary } = await waived.screen();
  expect(record('use').views.sram.waived).toEqual([expect.stringContaining('erratum 7')]);
  expect(summary.warnings).toContainEqual(expect.stringContaining('view set sram are unchecked'));
});
