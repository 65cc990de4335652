import { cpSync } from 'node:fs';
import { expect, test } from 'vitest';
import { storedRecords, Witness } from './support/faults.js';
import { repository, requires, temporaryFolder } from './support/system.js';
import { workspace } from './support/workspace.js';

function xrSoc() {
  const created = workspace();
  cpSync(`${repository}/studies/xr-soc`, created.path('studies/xr-soc'), { recursive: true });
  return created;
}

test('the gates stop 4 MiB, and the larger of the other two caches misses less', async (context) => {
  requires(context, 'bwrap', 'python3');
  const { exitCode, stage } = await xrSoc().screen('xr-soc');
  const rounded = (name: string) => [0, 1, 2].map((index) => stage('estimate', index).metrics[name].value.toFixed(1));
  expect([exitCode, rounded('area'), rounded('access')]).toEqual([0, ['1.2', '1.4', '1.7'], ['2.1', '2.4', '2.8']]);
  expect([0, 1, 2].map((index) => stage('cycle', index).outcome)).toEqual(['complete', 'complete', 'gated']);
  expect(stage('cycle', 1).metrics.miss_rate.value).toBeLessThan(stage('cycle', 0).metrics.miss_rate.value);
});

test('a setup failure at 3 MiB is retried and the return repeated, and then a fifth attempt is refused', async (context) => {
  requires(context, '/usr/bin/python3');
  const created = xrSoc();
  const python = `#!/bin/sh
if [ "$1 $2" = "models/cache.py 3072" ] && ${new Witness().first('stale')}; then : >cache.state; fi
exec /usr/bin/python3 "$@"`;
  created.env = { PATH: `${temporaryFolder({ python3: python })}:${process.env.PATH}`, NX_EDA_ISOLATION: 'none' };
  const { exitCode, stage, records, summary } = await created.screen('xr-soc');

  const attempts = (l2: number) => records.filter((one) => one.stage === 'cycle' && one.candidate.parameters.l2 === l2);
  expect(attempts(2048)).toMatchObject([{ kind: 'initial', outcome: 'complete', candidate: { id: summary.baseline } }]);
  const [failure, retry] = attempts(3072);
  expect(attempts(3072)).toMatchObject([
    { kind: 'initial', outcome: 'setup-failure', reason: expect.stringContaining('stale state') },
    { kind: 'retry', outcome: 'complete', parent: failure.id, upstream: [stage('estimate', 1).attempt] },
    { kind: 'repeat', outcome: 'complete', parent: retry.id, metrics: retry.metrics },
  ]);
  expect([attempts(4096), exitCode]).toEqual([[], 0]);
  expect(summary.budget).toEqual([{ stage: 'cycle', resource: 'attempts', quota: 4, spent: 4 }]);

  const fifth = await created.screen('xr-soc', '--rerun=cycle', '--candidate=l2=2MiB');
  expect([fifth.exitCode, fifth.stage('cycle').outcome, fifth.counts.executed]).toEqual([1, 'over-budget', 0]);
  expect(storedRecords(created).at(-1)).toMatchObject({ outcome: 'over-budget', status: { scheduling: 'refused' } });
});
