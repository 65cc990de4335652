import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { osu, valueOf } from './support/physical.js';
import { repository, requires } from './support/system.js';
import { workspace } from './support/workspace.js';

const STUDY = 'studies/npu-signoff/study.yaml';
const STAGES = ['lint', 'sim', 'prove', 'synth', 'sta', 'route', 'signoff'];

test('npu-signoff passes, and a new period reruns synthesis only when it is its target', async (context) => {
  requires(context, 'bwrap', 'verilator', 'iverilog', 'yosys', 'z3', 'sta', 'graywolf', 'qrouter', `${osu}.lib`);
  const space = workspace();
  for (const folder of ['studies/npu-signoff', 'studies/study/rtl']) {
    cpSync(join(repository, folder), space.path(folder), { recursive: true });
  }
  // In CI a missing or stale views.lock is refused.
  space.env.CI = 'true';

  const first = await space.screen('npu-signoff');
  const outcomes = STAGES.map((name) => first.stage(name).outcome);
  expect(outcomes).toEqual(['complete', 'complete', 'formal', 'complete', 'complete', 'complete', 'complete']);
  expect(first.exitCode).toBe(0);
  expect(first.stage('prove').formal.result).toBe('proof');
  expect(first.records.flatMap(({ warnings }) => warnings)).toEqual([]);
  expect(first.artifact('route', 'layout.def')).toMatch(/^- event_counter_1 event_counter \+ PLACED/m);
  expect(valueOf(first, 'signoff', 'slack')).toBeLessThan(valueOf(first, 'sta', 'slack'));
  expect(valueOf(first, 'signoff', 'slack', 1) - valueOf(first, 'signoff', 'slack', 0)).toBeCloseTo(1, 4);
  // Five stages that both candidates share, and two timing stages for each.
  expect(first.counts.executed).toBe(9);

  const executed = (run, index: number) => STAGES.filter((name) => run.stage(name, index)?.source === 'executed');
  space.edit(STUDY, '[4ns, 5ns]', '[4ns, 6ns, 2ns]');
  const swept = await space.screen('npu-signoff');
  expect([0, 1, 2].map((index) => executed(swept, index))).toEqual([[], ['sta', 'signoff'], ['sta']]);
  expect([swept.stage('sta', 2).outcome, swept.stage('route', 2).outcome]).toEqual(['violation', 'gated']);

  space.edit(STUDY, '[4ns, 6ns, 2ns]', '[4ns, 6ns]');
  space.edit(STUDY, '    upf: tile.upf', '    upf: tile.upf\n    period: $period');
  const targeted = await space.screen('npu-signoff', '--stage=synth');
  expect([0, 1].map((index) => executed(targeted, index))).toEqual([['synth'], ['synth']]);
  expect(targeted.stage('synth', 0).key).not.toBe(targeted.stage('synth', 1).key);
});
