import { readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { beforeEach, expect, test } from 'vitest';
import { endingWorkers } from './support/agents.js';
import { create, DESIGN, evaluate, idsOf, MEASURE, open, sized, sizeStudy } from './support/experiments.js';
import { ask, commands, storedRecords } from './support/faults.js';
import { requires, temporaryFolder, writeFiles } from './support/system.js';
import { cleanEnv, command, study } from './support/workspace.js';

beforeEach((context) => requires(context, 'bwrap'));

const DIFF = '--- a/rtl/design.txt\n+++ b/rtl/design.txt\n@@ -1,2 +1,2 @@\n-10\n+4\n a\n';
const CHECK = {
  run: 'echo "speed $n"',
  metrics: { speed: { regex: 'speed (\\d+)' } },
  needs: ['measure'],
  fidelity: 'F2',
};

test('a proposal is measured against the baseline, shares returns with screen, and leaves the work tree alone', async () => {
  const workspace = sizeStudy({ baseline: { n: 2 }, budget: { attempts: 9 } });
  await workspace.screen('s', '--candidate=n=3');
  const experiment = await create(workspace);
  const proposals = [{ patch: DIFF }, { parameters: { n: 3 } }, { parameters: { n: '1' } }];
  expect(await experiment.cost(proposals)).toMatchObject({ attempts: { least: 3 }, stages: { measure: { reuse: 1 } } });
  const [patched, plain] = await evaluate(experiment, ...proposals);
  expect(patched).toMatchObject({
    state: 'evaluated',
    feasible: true,
    metrics: { 'measure.size': { value: 8, change: -12 } },
  });
  expect(plain!.objectives['measure.size']).toMatchObject({ value: 30, change: 10 });
  expect(workspace.read('studies/s/rtl/design.txt')).toBe(DESIGN);
  expect((await workspace.screen()).counts).toMatchObject({ executed: 0, reused: 3 });

  const fromTop = DIFF.replaceAll('/rtl', '/studies/s/rtl');
  const again = await experiment.submit([{ patch: sized(4) }, { patch: fromTop }]);
  const duplicate = { id: patched!.id, state: 'evaluated', duplicate: true };
  expect(again).toMatchObject({ candidates: [duplicate, duplicate], budget: [{ resource: 'attempts', left: 6 }] });
  expect((await experiment.read('rtl/design.txt', { candidate: patched!.id })).text).toBe(sized(4)['rtl/design.txt']);
  const page = await experiment.query({
    where: ['measure.size < 30'],
    sort: 'measure.size',
    descending: true,
    limit: 2,
  });
  expect([page.total, page.next, page.candidates.map(({ metrics }) => metrics['measure.size']!.value)]).toEqual([
    3,
    2,
    [20, 10],
  ]);
  expect(await experiment.select()).toMatchObject({ outcome: 'selected', candidates: [{ id: patched!.id }] });
  const { history } = await experiment.candidate(patched!.id);
  expect(history.map(({ state }) => state)).toEqual(['proposed', 'validated', 'executing', 'evaluated', 'selected']);
});

test('later edits do not reach an experiment, and a changed outside input is refused', async () => {
  const outside = temporaryFolder({ 'trace.txt': '5' });
  const wrapper = (factor: number) => `import { defineTool, z } from 'nx-eda';
    export default defineTool({ name: 'own', options: z.object({}), metrics: { v: {} },
      translate: () => ({ command: ['bash', '-c', 'true'] }), parse: () => ({ metrics: { v: ${factor} } }) });`;
  const workspace = sizeStudy(
    {},
    {
      own: { tool: './own.mjs' },
      trace: { run: 'echo "$n v $(cat t)"', inputs: [{ from: '$env.TRACES/trace.txt', as: 't' }] },
    },
  );
  workspace.env.TRACES = outside;
  workspace.write({ 'studies/s/own.mjs': wrapper(1) });
  const { id } = await create(workspace);
  workspace.write({
    'studies/s/own.mjs': wrapper(2),
    'studies/s/study.yaml': 'broken',
    'studies/s/rtl/design.txt': '99',
  });
  workspace.env.TRACES = undefined;
  const experiment = await open(workspace, id);
  const [first] = await evaluate(experiment, { parameters: { n: 1 } });
  expect(first).toMatchObject({ feasible: true, metrics: { 'measure.size': { value: 10 }, 'own.v': { value: 1 } } });
  writeFiles(outside, { 'trace.txt': '6' });
  const [second] = await evaluate(experiment, { parameters: { n: 2 } });
  expect(second).toMatchObject({ state: 'rejected', reason: expect.stringContaining('trace.txt has changed since') });
});

test('large folders, inside and outside the workspace, have the keys that screen gives them', async () => {
  const many = (folder: string) => Object.fromEntries(Array.from({ length: 501 }, (_, at) => [`${folder}/${at}`, 'x']));
  const count = { run: 'echo "$n $(cat big/* far/* | wc -c)"', inputs: ['big/', { from: '$env.FAR/far', as: 'far' }] };
  const workspace = sizeStudy({}, { count: { ...count, metrics: { bytes: { regex: '^\\d (\\d+)' } } } });
  writeFiles(workspace.path('studies/s'), many('big'));
  workspace.env.FAR = temporaryFolder(many('far'));
  const experiment = await create(workspace, { capabilities: { files: ['big/'] } });
  const parameters = { n: 1 };
  const results = await evaluate(
    experiment,
    { parameters },
    { parameters, patch: { 'big/0': null, 'big/new': 'xyz' } },
  );
  expect(results.map(({ metrics }) => metrics['count.bytes']!.value)).toEqual([1002, 1004]);
  expect((await workspace.screen('s', '--candidate=n=1')).counts.executed).toBe(0);
  writeFiles(workspace.env.FAR, { 'far/added': 'x' });
  expect((await evaluate(experiment, { parameters: { n: 2 } }))[0]!.reason).toContain('has changed since');
});

test('what lies outside the capabilities is refused, with what would be accepted', async () => {
  const workspace = sizeStudy(
    { parameters: { n: { range: [1, 9] }, m: [1, 2] }, baseline: { n: 1, m: 1 }, exclude: ['n == 5'] },
    { check: { ...CHECK, params: ['m'] } },
  );
  workspace.write({ 'secret.txt': 'secret', 'studies/s/.env': 'A=1' });
  symlinkSync(workspace.path('secret.txt'), workspace.path('studies/s/link.txt'));
  const capabilities = { stages: ['measure'], parameters: ['n'], files: ['.'] };
  const experiment = await create(workspace, { capabilities, policy: { patchBytes: 100, candidates: 1 } }, 'none');
  expect(await experiment.describe()).toMatchObject({
    parameters: { n: { range: [1, 9] } },
    files: { paths: ['rtl/design.txt'] },
  });
  const paths = [
    'study.yaml',
    'views.lock',
    '.env',
    'link.txt',
    '../../secret.txt',
    'rtl/../../x',
    '/tmp/x',
    '../../../x',
  ];
  const cases: Array<[object, string, string]> = [
    [{ parameters: { n: 10 } }, 'capability', '1 to 9'],
    [{ parameters: { n: 1.5 } }, 'capability', '1 to 9'],
    [{ parameters: { n: 5 } }, 'capability', 'n == 5'],
    [{ parameters: { m: 2 } }, 'capability', 'the parameters n'],
    [{ parameters: { rows: 2 } }, 'capability', 'the parameters n'],
    [{ fidelity: 'F2' }, 'capability', 'measure (F1)'],
    [{ params: {} }, 'invalid', 'parameters'],
    [{ patch: DIFF.replace('-10', '-11') }, 'patch', 'unified diff'],
    [{ patch: 'make it smaller' }, 'patch', 'unified diff'],
    [{ patch: { 'rtl/design.txt/x': '' } }, 'patch', 'a file'],
    [{ patch: { 'rtl/design.txt': 'x'.repeat(101) } }, 'policy', '100 bytes'],
    ...paths.map((path): [object, string, string] => [{ patch: { [path]: 'x' } }, 'capability', 'rtl/design.txt']),
  ];
  const { candidates } = await experiment.submit(cases.map(([proposal]) => proposal));
  expect(candidates).toMatchObject(
    cases.map(([, code, text]) => ({ refused: { code, accepted: expect.stringContaining(text) } })),
  );
  await expect(experiment.read('link.txt')).rejects.toMatchObject({
    refused: { code: 'capability' },
    reply: { state: 'OPEN' },
  });

  const batch = [{ parameters: { n: 2 } }, { parameters: { n: 3 } }];
  const first = await experiment.submit(batch, { idempotencyKey: 'k' });
  expect(first.candidates).toMatchObject([{ duplicate: false }, { refused: { code: 'policy' } }]);
  expect(await experiment.submit(batch, { idempotencyKey: 'k' })).toEqual(first);
  await expect(experiment.submit({}, { idempotencyKey: 'k' })).rejects.toMatchObject({
    refused: { code: 'idempotency' },
  });
});

test('a permitted path must lie in a folder that exists', async () => {
  const workspace = sizeStudy();
  const permitting = (...files: string[]) => create(workspace, { capabilities: { files } }, 'none');
  for (const path of ['studies/s/rtl/design.txt', 'studies/s/rtl/*.txt', 'studies/s/rtl/', 'rlt/**'])
    await expect(permitting('rtl/', path)).rejects.toThrow(`${path} matches no file`);
  const experiment = await permitting('rtl/new.txt', 'rtl/*.v', 'new/');
  expect((await experiment.describe()).files.paths).toEqual([]);
});

test('a diff gives the same candidate however it was saved', async () => {
  const workspace = sizeStudy();
  const windows = (text: string) => `\uFEFF${text.replaceAll('\n', '\r\n')}`;
  workspace.write({ 'studies/s/rtl/ü.txt': windows(DESIGN) });
  const experiment = await create(workspace, {}, 'none');
  const distinct = async (...patches: Array<string | Record<string, string>>) =>
    new Set(idsOf(await experiment.submit(patches.map((patch) => ({ parameters: { n: 1 }, patch }))))).size;
  const mail = `Subject: Shrink\n---\ndiff --git a/rtl/design.txt b/rtl/design.txt\n${DIFF}-- \n2.39.5\n\n`;
  const mnemonic = DIFF.replace('a/', 'i/').replace('b/', 'w/');
  expect(await distinct(sized(4), windows(DIFF), DIFF.trimEnd(), DIFF.replace(/[ab]\//g, ''), mail, mnemonic)).toBe(1);
  const quoted = DIFF.replace(/([ab])\/rtl\/design.txt/g, '"$1/rtl/\\303\\274.txt"');
  expect(await distinct({ 'rtl/ü.txt': windows(DESIGN.replace('10', '4')) }, quoted)).toBe(1);
});

test('a patch reaches no host file or variable that the frozen study lacked, whatever isolation says', async (context) => {
  requires(context, 'iverilog');
  const bench = (line: string) => `module top;\n${line}\ninitial begin $display("DONE"); $finish; end\nendmodule\n`;
  const stages = {
    sim: { tool: 'icarus', top: 'top', sources: ['rtl/all.f'], expect: 'DONE' },
    script: { run: 'bash rtl/run.sh', inputs: ['rtl/run.sh'] },
  };
  const files = { 'rtl/all.f': 'rtl/top.v\n', 'rtl/top.v': bench(''), 'rtl/run.sh': 'true', 'private.vh': 'wire w;\n' };
  const workspace = study(commands(stages), files, { isolation: 'none' });
  workspace.env.TOKEN = 'hunter2';
  const host = workspace.path('studies/s/private.vh');
  const results = await evaluate(
    await create(workspace),
    { patch: { 'rtl/top.v': bench('`include "rtl/new.vh"'), 'rtl/new.vh': 'wire w;\n' } },
    { patch: { 'rtl/top.v': bench('`include "private.vh"') } },
    { patch: { 'rtl/top.v': bench(`\`include "${host}"`) } },
    { patch: { 'rtl/all.f': `rtl/top.v\n${host}\n` } },
    { patch: { 'rtl/all.f': '+define+T=$TOKEN\nrtl/top.v\n' } },
    { patch: { 'rtl/run.sh': `cat ${host}` } },
  );
  expect(results.map(({ state }) => state)).toEqual(['evaluated', ...Array(5).fill('rejected')]);
  const records = storedRecords(workspace);
  expect(JSON.stringify(records)).not.toContain('hunter2');
  expect(records.flatMap(({ request }) => Object.keys(request?.inputs ?? {})).join()).not.toContain('private');
});

test('a file that only a generated list names is taken in if it is as it was', async (context) => {
  requires(context, 'iverilog');
  const stages = {
    list: { run: 'echo "v$n.v" >all.f', outputs: ['all.f'] },
    sim: { tool: 'icarus', top: 'top', sources: [{ stage: 'list', path: 'all.f' }], expect: 'DONE' },
  };
  const bench = 'module top; initial begin $display("DONE"); $finish; end endmodule\n';
  const workspace = study(commands(stages, { parameters: { n: [1, 2] } }), { 'v1.v': bench, 'v2.v': bench });
  const experiment = await create(workspace);
  workspace.write({ 'studies/s/v2.v': `${bench}// later\n` });
  const results = await evaluate(experiment, { parameters: { n: 1 } }, { parameters: { n: 2 } });
  expect(results.map(({ state }) => state)).toEqual(['evaluated', 'rejected']);
});

test('views and their lock are frozen, and no patch touches them', async () => {
  const workspace = sizeStudy(
    { views: { cells: { liberty: 'rtl/*.lib' } } },
    { measure: { ...MEASURE, views: ['cells'] } },
  );
  workspace.write({ 'studies/s/rtl/cells.lib': workspace.read(join('node_modules/nx-eda', 'fixtures/views/typ.lib')) });
  await workspace.screen('s', '--candidate=n=1');
  const experiment = await create(workspace);
  workspace.write({ 'studies/s/rtl/cells.lib': 'broken', 'studies/s/views.lock': 'broken' });
  expect(await evaluate(experiment, { parameters: { n: 2 }, patch: sized(1) })).toMatchObject([{ feasible: true }]);
  const { candidates } = await experiment.submit({ parameters: { n: 1 }, patch: { 'rtl/cells.lib': '' } });
  expect(candidates).toMatchObject([{ refused: { code: 'capability' } }]);
});

test('promotion, the front, and a budget that ends the experiment', async () => {
  const objectives = { minimize: ['measure.size'], maximize: ['check.speed'] };
  const limits = ['measure.size <= 2 * baseline.measure.size'];
  const workspace = sizeStudy({ objectives, baseline: { n: 1 } }, { check: { ...CHECK, limits } });
  const experiment = await create(workspace, { budget: { attempts: 7 } });
  const cheap = await evaluate(experiment, ...[2, 3].map((n) => ({ parameters: { n }, fidelity: 'F1' })));
  expect(cheap.map(({ stages }) => Object.keys(stages))).toEqual([['measure'], ['measure']]);
  expect(await experiment.select()).toMatchObject({
    outcome: 'none',
    reason: expect.stringContaining('not been sent to check'),
  });

  const [two, three] = idsOf(
    await experiment.promote(
      cheap.map(({ id }) => id),
      { fidelity: 'F2' },
    ),
  );
  expect(await experiment.wait()).toMatchObject({ state: 'OPEN', budget: [{ left: 1 }] });
  const choice = await experiment.select();
  expect([choice.outcome, choice.candidates.map(({ parameters }) => parameters.n)]).toEqual(['front', [1, 2]]);
  await expect(experiment.select(three)).rejects.toThrow('cannot be selected: check');

  const last = await evaluate(experiment, { patch: sized(11), stage: 'measure' }, { patch: sized(12) });
  expect(last.map(({ state }) => state)).toEqual(['evaluated', 'timed_out']);
  expect(last[1]!.reason).toMatch(/the attempts budget is spent$/);
  const refused = { state: 'BUDGET_EXHAUSTED', candidates: [{ refused: { code: 'budget-exhausted' } }] };
  expect(await experiment.submit({ patch: sized(1) })).toMatchObject(refused);
  expect(await experiment.select(two)).toMatchObject({ outcome: 'selected', state: 'BUDGET_EXHAUSTED' });
});

test('cancelling stops a tool once no candidate needs it, and closing leaves work for the next to open', async () => {
  const workspace = sizeStudy({}, { slow: { run: 'sleep 1000' } }, { jobs: 4 });
  const experiment = await create(workspace);
  const [one, two] = idsOf(await experiment.submit([{ parameters: { n: 1 } }, { parameters: { n: 2 } }]));
  const outcomes = (stage: string) =>
    storedRecords(workspace).flatMap((one) => (one.stage === stage ? one.outcome : []));
  await expect.poll(() => outcomes('measure'), { timeout: 60_000 }).toHaveLength(2);
  expect((await experiment.cancel([one!])).cancelled).toEqual([one]);
  expect(await experiment.wait({ timeoutMs: 300 })).toMatchObject({
    done: false,
    counts: { rejected: 1, executing: 1 },
  });
  expect(outcomes('slow')).toEqual([]);
  await experiment.close();
  expect(outcomes('slow')).toEqual(['cancelled']);

  const next = await open(workspace, experiment.id);
  await expect.poll(async () => (await ask(workspace, 'status')).attempts, { timeout: 60_000 }).toHaveLength(1);
  expect((await next.cancel()).cancelled).toEqual([two]);
  await expect.poll(() => outcomes('slow'), { timeout: 60_000 }).toEqual(['cancelled', 'cancelled']);
  expect(outcomes('measure')).toHaveLength(2);
});

test('the command creates, submits, waits and selects, and work goes on between its runs', async () => {
  const workspace = endingWorkers(sizeStudy({ baseline: { n: 1 } }));
  workspace.write({ 'smaller.diff': DIFF });
  const { experiment } = await ask(workspace, 'experiment', 'create', 's', '--file', 'rtl/*.txt', '--attempts', '5');
  const run = (name: string, ...args: string[]) => ask(workspace, 'experiment', name, experiment, ...args);
  const { candidates } = await run('submit', '--set', 'n=2', '--patch', 'smaller.diff');
  await expect.poll(() => storedRecords(workspace), { timeout: 60_000 }).toHaveLength(2);
  expect(await run('wait')).toMatchObject({ exitCode: 0, done: true, budget: [{ left: 3 }] });
  const { stdout } = await workspace.cli('experiment', 'select', experiment);
  expect(stdout).toContain(`${candidates[0].id}  selected   n=2  rtl/design.txt\n  measure.size 8 (-2)`);
  expect(await run('commit')).toMatchObject({ exitCode: 2, refused: { code: 'git' }, budget: [{ left: 3 }] });
  await expect.poll(() => run('remove'), { timeout: 60_000 }).toMatchObject({ removed: experiment });
  expect([readdirSync(workspace.path('.nx-eda/experiments')), storedRecords(workspace).length]).toEqual([[], 2]);
});

test('the command reads a diff from a pipe, promotes, and refuses in whole sentences', async () => {
  const workspace = sizeStudy({ baseline: { n: 1 } }, { check: CHECK });
  const { id } = await create(workspace, {}, 'none');
  const script = `"$@" experiment submit ${id} --stage measure --wait --json --patch <(printf %b "$DIFF")`;
  const piped = (diff: string) =>
    execa('bash', ['-c', script, 'bash', process.execPath, command], {
      cwd: workspace.root,
      env: cleanEnv({ DIFF: diff }),
      extendEnv: false,
      reject: false,
    });
  const [candidate] = JSON.parse((await piped(DIFF)).stdout).candidates;
  expect(candidate.metrics['measure.size'].value).toBe(4);
  expect((await piped(DIFF.replace('+4', '+4\\xe9'))).stderr).toContain('the diff is not UTF-8 text');

  const run = (name: string, ...args: string[]) => workspace.cli('experiment', name, id, ...args);
  expect((await run('promote', candidate.id, '--wait')).stdout).toMatch(/evaluated +n=1 +rtl\/design.txt\n/);
  expect((await run('query', '--sort', 'measure.sise')).stderr).toMatch(/"\? Accepted: .*\w\.$/);
  for (const limit of ['few', '-1'])
    expect(await run('wait', `--limit=${limit}`)).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('whole numbers from 0'),
    });
});

test('pages follow the order of proposal across states, and the most candidates holds across processes', async () => {
  const workspace = sizeStudy({ parameters: { n: { range: [1, 9] } } });
  const experiment = await create(workspace, { policy: { candidates: 6 } }, 'none');
  const submit = (...all: number[]) => experiment.submit(all.map((n) => ({ parameters: { n } })));
  const ids = idsOf(await submit(5, 4, 3, 2, 1));
  await experiment.cancel([ids[1]!, ids[3]!]);
  const page = async (query: object) => {
    const { total, next, candidates } = await experiment.query({ limit: 2, ...query });
    return [total, next, candidates.map(({ parameters }) => parameters.n)];
  };
  expect(await page({ offset: 1 })).toEqual([5, 3, [4, 3]]);
  expect(await page({ offset: 3, descending: true })).toEqual([5, undefined, [4, 5]]);
  expect(await page({ states: ['validated'] })).toEqual([3, 2, [5, 3]]);

  await workspace.cli('experiment', 'submit', experiment.id, '--set', 'n=6', '--wait');
  expect((await submit(7)).candidates).toMatchObject([{ refused: { code: 'policy' } }]);
});
