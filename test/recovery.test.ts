import { expect, test } from 'vitest';
import { openStudy, storedRecords, Witness } from './support/faults.js';

test('a retry is a new, linked attempt from a clean folder, after a back-off and at a charge', async () => {
  const witness = new Witness();
  const denial = 'echo "Cannot connect to license server"; exit 1';
  const { stage, records, summary } = await openStudy(
    {
      outage: {
        run: `[ ! -e dirt ]; [ ! -e ~/dirt ]; touch dirt ~/dirt; if ${witness.first('a')} || ${witness.first('b')}; then ${denial}; fi`,
        retries: { backoff: '150ms' },
      },
      declared: { run: `if ${witness.first('c')}; then exit 1; fi`, retries: { on: ['tool-failure'], backoff: '1ms' } },
      undeclared: { run: `if ${witness.first('d')}; then exit 1; fi`, retries: 5 },
      hung: { run: 'sleep 200', timeout: '50ms', retries: { max: 1, on: ['timed-out'], backoff: '1ms' } },
      scarce: { run: denial, retries: { max: 5, backoff: '1ms' } },
      late: { run: `${denial} # late`, retries: { backoff: '1h' }, deadline: '3s' },
    },
    { budget: { stages: { outage: { attempts: 10 }, scarce: { attempts: 2 } } } },
  ).screen();
  const of = (name: string) => records.filter((record) => record.stage === name);
  const story = (name: string) => of(name).map(({ kind, outcome }) => `${kind} ${outcome}`);

  expect(story('outage')).toEqual(['initial infrastructure-failure', 'retry infrastructure-failure', 'retry complete']);
  const [first, second, third] = of('outage');
  expect([second.parent, third.parent, stage('outage').attempt]).toEqual([first.id, second.id, third.id]);
  // A timer may fire a millisecond before the clock says so.
  expect(Date.parse(second.times.queued) - Date.parse(first.times.ended)).toBeGreaterThan(140);
  expect(Date.parse(third.times.queued) - Date.parse(second.times.ended)).toBeGreaterThan(290);
  expect(story('declared')).toEqual(['initial tool-failure', 'retry complete']);
  expect(story('undeclared')).toEqual(['initial tool-failure']);
  expect(story('hung')).toEqual(['initial timed-out', 'retry timed-out']);
  expect(story('scarce').at(-1)).toBe('retry over-budget');
  expect(stage('scarce')).toMatchObject({
    outcome: 'infrastructure-failure',
    reason: expect.stringContaining('not retried'),
  });
  expect(of('late').at(-1).status.limit).toBe('deadline');
  expect(summary.budget.map(({ spent }) => spent)).toEqual([3, 2]);
});

test('a checkpoint is resumed under the same key only, by a retry or by a later run', async () => {
  const count = (name: string) => ({
    run: `: ${name}; echo step >>steps; wc -l <steps; [ $(wc -l <steps) = 3 ]`,
    checkpoint: ['steps'],
  });
  const workspace = openStudy(
    {
      retried: { ...count('retried'), retries: { on: ['tool-failure'], backoff: '1ms' } },
      later: count('later'),
      edited: count('edited'),
      scarce: { ...count('scarce'), retries: { on: ['tool-failure'], backoff: '1ms' } },
    },
    { budget: { stages: { scarce: { attempts: 1 } } } },
  );
  const first = await workspace.screen();
  const attempts = first.records.filter(({ stage }) => stage === 'retried');
  expect(attempts.map(({ resumedFrom }) => resumedFrom)).toEqual([undefined, attempts[0].id, attempts[1].id]);
  expect(first.stage('retried').outcome).toBe('complete');

  workspace.edit('studies/s/study.yaml', ': edited', ': changed');
  const { artifact, record } = await workspace.screen();
  expect(['later', 'edited', 'scarce'].map((name) => artifact(name, 'tool.log'))).toEqual(['2\n', '1\n', '2\n']);
  expect(record('later').resumedFrom).toBe(first.record('later').id);
  expect(record('edited').resumedFrom).toBeUndefined();
});

test('planned repeats are attempts of their own, and those that differ are reported', async () => {
  const workspace = openStudy(
    {
      steady: { run: 'echo $n >out', outputs: ['out'], repeats: 2 },
      varying: {
        run: 'echo $n$(date +%N) >out',
        outputs: ['out'],
        metrics: { value: { file: 'out', regex: '(\\d+)' } },
        repeats: { count: 1, when: 'n == 2' },
      },
    },
    { parameters: { n: [1, 2] }, budget: { attempts: 100 } },
  );
  const { stage, records, summary, exitCode } = await workspace.screen();
  const same = { attempt: expect.any(String), outcome: 'complete', differs: [] };
  for (const index of [0, 1]) expect(stage('steady', index).repeats).toEqual([same, same]);
  expect(stage('varying', 0).repeats).toBeUndefined();
  const { attempt, repeats } = stage('varying', 1);
  expect(repeats).toEqual([{ ...same, differs: ['value', 'out'] }]);
  expect(records.find(({ id }) => id === repeats[0].attempt)).toMatchObject({
    kind: 'repeat',
    repeat: 1,
    parent: attempt,
  });
  expect(summary.warnings).toEqual([expect.stringContaining('Repeats of varying differ')]);
  expect([exitCode, records.length, summary.budget[0].spent]).toEqual([0, 9, 9]);

  const again = await workspace.screen();
  expect(again.counts.executed).toBe(0);
  expect(again.stage('varying', 1)).toMatchObject({ attempt, repeats });
});

test("a prover's unknown is reused only under the same limit, and a mended parser runs no tool", async () => {
  const witness = new Witness();
  const prover = (says: string) => ({ tool: './prover.mjs', says, timeout: '1min' });
  const workspace = openStudy({ hard: prover('unknown'), easy: prover('proof'), odd: prover('QED') });
  workspace.write({
    'studies/s/prover.mjs': `import { z } from 'nx-eda';
const WORDS = { unknown: 'unknown', proof: 'proof' };
export default {
  name: 'prover',
  options: z.object({ says: z.string() }),
  translate: ({ says }) => ({ command: ['sh', '-c', 'echo $0; ${witness.note('$0')}', says] }),
  parse({ log }) {
    const result = WORDS[log.trim()];
    if (!result) throw new Error('unknown word');
    return { formal: { result } };
  },
};`,
  });
  const failed = (await workspace.screen()).record('odd');
  expect(failed.outcome).toBe('parser-failure');

  workspace.edit('studies/s/prover.mjs', "proof: 'proof'", "proof: 'proof', QED: 'proof'");
  const mended = await workspace.screen();
  expect(mended.record('odd')).toMatchObject({
    kind: 'reparse',
    parent: failed.id,
    attempt: failed.id,
    outcome: 'formal',
  });
  expect(mended.stage('hard')).toMatchObject({ source: 'local', formal: { result: 'unknown' } });
  expect(witness.notes().sort()).toEqual(['QED', 'proof', 'unknown']);
  expect(storedRecords(workspace).find(({ id }) => id === failed.id)).toEqual(failed);

  workspace.write({ 'studies/s/study.yaml': workspace.read('studies/s/study.yaml').replaceAll('1min', '2min') });
  await workspace.screen();
  expect(witness.notes().slice(3)).toEqual(['unknown']);
  expect((await workspace.cli('verify')).exitCode).toBe(0);
});
