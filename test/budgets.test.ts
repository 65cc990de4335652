import { expect, test } from 'vitest';
import { status } from '../plugins/eda/library/upkeep.js';
import { ask, commands, launchers, openStudy, query, start, storedRecords, Witness } from './support/faults.js';
import { until } from './support/processes.js';

const upTo = (last: number) => ({ parameters: { n: { range: [1, last] } } });

test('each quota binds alone, whatever the outcomes, and is never overdrawn', async () => {
  const workspace = openStudy(
    {
      attempts: { run: 'exit $n' },
      wall: { run: 'sleep 200.$n' },
      cpu: { run: 'while :; do : $n; done' },
      storage: { run: 'head -c 60$n /dev/zero >out', outputs: ['out'] },
      seats: { run: 'sleep 201.$n', licenses: { sim: 2 } },
      free: { run: 'echo $n' },
    },
    {
      ...upTo(3),
      budget: {
        stages: {
          attempts: { attempts: 2 },
          wall: { wall: '300ms' },
          cpu: { cpu: '200ms' },
          storage: { storage: '1000B' },
          seats: { seats: '600ms' },
          free: { wall: '1h', seats: '0s' },
        },
      },
    },
    { seats: { sim: 10 }, jobs: 1 },
  );
  const { stage, record, summary } = await workspace.screen();
  const outcomes = (name: string) => [0, 1, 2].map((index) => stage(name, index).outcome);
  expect(outcomes('attempts')).toEqual(['tool-failure', 'tool-failure', 'over-budget']);
  for (const name of ['wall', 'cpu', 'seats']) {
    expect(outcomes(name)).toEqual(['timed-out', 'over-budget', 'over-budget']);
    expect(record(name).status.limit).toBe(`budget-${name}`);
    expect(stage(name, 1).reason).toBe(`the ${name} budget of ${name} is spent`);
  }
  expect(outcomes('storage')).toEqual(['complete', 'cancelled', 'over-budget']);
  expect(record('storage', 1)).toMatchObject({ status: { limit: 'budget-storage' }, cost: { storageBytes: 0 } });
  expect(outcomes('free')).toEqual(['complete', 'complete', 'complete']);

  for (const { quota, spent } of summary.budget.filter((line) => line.stage !== 'free')) expect(spent).toBe(quota);
  const used = [0, 1, 2].reduce((sum, index) => sum + record('free', index).cost.wallMs, 0);
  expect(summary.budget.find((line) => line.stage === 'free').spent).toBe(used);
  expect(
    query(workspace, "SELECT DISTINCT kind FROM ledger WHERE stage = 'free' AND resource = 'wall' ORDER BY 1"),
  ).toEqual(['debit', 'refund', 'reserve'].map((kind) => ({ kind })));
  expect(query(workspace, 'SELECT * FROM balances WHERE held != 0')).toEqual([]);
});

test('an attempt does not start on the sliver of time that others have left unreserved', async () => {
  const workspace = openStudy({ nap: { run: ': $n; sleep 0.15' } }, { ...upTo(2), budget: { wall: '2010ms' } });
  const { records } = await workspace.screen();
  expect(records[1].times.started >= records[0].times.ended).toBe(true);
  expect(records.map(({ outcome }) => outcome)).toEqual(['complete', 'complete']);
});

test('scarce attempts go in candidate order, reuse is free, and only a named ledger lasts', async () => {
  const witness = new Witness();
  const workspace = openStudy(
    {
      // The first candidates are the last to be ready.
      prepare: {
        run: `if [ $n -le 2 ]; then ${witness.waitFor('4')}; ${witness.waitFor('5')}; sleep 0.3; else ${witness.gives('$n')}; fi`,
      },
      scarce: { run: 'echo $n', needs: ['prepare'] },
    },
    { ...upTo(5), budget: { stages: { scarce: { attempts: 2 } } } },
  );
  const run = async () => {
    const { summary } = await workspace.screen();
    return [
      ...summary.candidates.map(({ stages }) => stages.scarce.source ?? stages.scarce.outcome),
      summary.budget[0].spent,
    ].join(' ');
  };
  expect(await run()).toBe('executed executed over-budget over-budget over-budget 2');
  workspace.edit('studies/s/study.yaml', '"budget":{', '"budget":{"ledger":"lasting",');
  expect(await run()).toBe('local local executed executed over-budget 2');
  workspace.edit('studies/s/study.yaml', '"echo $n"', '"echo $n","timeout":"1h"');
  expect(await run()).toBe('local local local local over-budget 2');
  workspace.edit('studies/s/study.yaml', '"ledger":"lasting",', '');
  expect(await run()).toBe('local local local local executed 1');
});

test('concurrent runs share one ledger, and do not overdraw it', async () => {
  const witness = new Witness();
  const text = (name: string) =>
    commands(
      {
        meet: { run: `${witness.gives(name)}; ${['a', 'b', 'c'].map((other) => witness.waitFor(other)).join('; ')}` },
        work: { run: witness.note(`${name} $n`), needs: ['meet'] },
      },
      { ...upTo(10), budget: { ledger: 'team', stages: { work: { attempts: 13 } } } },
    );
  const workspace = openStudy({ unused: { run: 'true' } });
  workspace.write(Object.fromEntries(['a', 'b', 'c'].map((name) => [`studies/${name}/study.yaml`, text(name)])));
  const runs = await Promise.all(['a', 'b', 'c'].map((name) => workspace.screen(name)));
  expect(witness.notes()).toHaveLength(13);
  expect(runs.reduce((sum, { counts }) => sum + counts.failed, 0)).toBe(17);
  expect(await ask(workspace, 'verify')).toMatchObject({ passed: true, records: 33 });
});

test.for(['SIGKILL', 'SIGINT'] as const)('after %s the next run resumes the budget', async (signal) => {
  const witness = new Witness();
  const workspace = openStudy(
    { work: { run: `${witness.note('$n')}; [ $n = 1 ] || ${witness.waitFor('go')}` } },
    { ...upTo(4), budget: { attempts: 3 } },
    { jobs: 1 },
  );
  const run = start(workspace, 'screen', 's');
  await until(() => witness.notes().length === 2 && storedRecords(workspace).length === 1);
  run.kill(signal);
  await run;
  await until(() => launchers(workspace).length === 0);
  witness.give('go');
  const { summary } = await workspace.screen();
  expect(witness.notes()).toEqual(['1', '2', '2']);
  expect(summary.candidates.map(({ stages }) => stages.work.outcome)).toEqual([
    'complete',
    'complete',
    'over-budget',
    'over-budget',
  ]);
});

test('runs share seats and requests, and one that waits for a seat holds no job slot', async () => {
  const witness = new Witness();
  const licensed = (name: string) => ({
    run: `${witness.note(`take ${name}`)}; echo working; ${witness.waitFor('go')}; ${witness.note(`give ${name}`)}`,
    licenses: { sim: 1 },
  });
  const workspace = openStudy({ shared: licensed('shared') }, {}, { seats: { sim: 1, idle: 2 }, jobs: 2 });
  const first = start(workspace, 'screen', 's', '--json');
  await until(
    async () => witness.notes().length === 1 && (await status({ cwd: workspace.root })).attempts[0]?.lastOutput,
  );

  const busy = await ask(workspace, 'status');
  expect(busy).toMatchObject({
    attempts: [{ state: 'running', study: 's', stage: 'shared', seats: { sim: 1 } }],
    seats: { sim: { held: 1, total: 1 }, idle: { held: 0, total: 2 } },
  });
  expect(Date.parse(busy.attempts[0].lastOutput)).toBeGreaterThan(Date.parse(busy.attempts[0].started) - 20);
  expect((await workspace.cli('status')).stdout).toMatch(
    /running {2}s:shared .*last output .* ago\nSeats of sim: 1 of 1 held/,
  );

  // The second run reads these stages. `quick` can only start while `slow` has one slot and `wide` claims no other.
  workspace.write({
    'studies/s/study.yaml': commands({
      shared: licensed('shared'),
      wide: { ...licensed('wide'), threads: 2 },
      slow: { run: witness.waitFor('go') },
      quick: { run: witness.note('quick $copy'), each: { copy: [1, 2] } },
      greedy: { run: 'true', licenses: { sim: 2 } },
    }),
  });
  const second = start(workspace, 'screen', 's', '--json');
  await until(() => witness.notes().length === 3);
  witness.give('go');
  const [one, other] = (await Promise.all([first, second])).map(
    ({ stdout }) => JSON.parse(stdout).candidates[0].stages,
  );
  expect(witness.notes()).toEqual(['take shared', 'quick 1', 'quick 2', 'give shared', 'take wide', 'give wide']);
  expect(other.shared).toMatchObject({ source: 'local', attempt: one.shared.attempt });
  expect(other.greedy).toMatchObject({ outcome: 'setup-failure', reason: expect.stringContaining('the site has 1') });
  expect(await status({ cwd: workspace.root })).toMatchObject({ attempts: [], seats: { sim: { held: 0 } } });
});
