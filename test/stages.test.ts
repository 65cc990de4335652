import { beforeEach, expect, test } from 'vitest';
import { requires } from './support/system.js';
import { study } from './support/workspace.js';

beforeEach((context) => requires(context, 'bwrap'));

const outcomes = ({ summary }, index = 0) =>
  Object.fromEntries(Object.entries(summary.candidates[index].stages).map(([name, { outcome }]) => [name, outcome]));

test('tools receive exact values, as data', async () => {
  const ws = study(`parameters:
  wide: [18446744073709551615]
  hex: [0x10]
  power: [1e3]
  tiny: [1e-7]
  buffer: { unit: KiB, values: [3MiB] }
  text: ["it's \\"x\\"; touch pwned $(id) *"]
derived: { next: wide + 1, bytes: { value: buffer, unit: B } }
stages:
  show:
    tool: command
    run: printf '%s\\n' "$wide" "$hex" "$power" "$tiny" "$buffer" "$text" "$next" "$bytes" > out; echo sum=$wide
    outputs: [out]
    metrics: { sum: { regex: 'sum=(\\d+)' } }
    limits: [sum == wide, sum != wide - 1]`);
  const run = await ws.screen();
  expect(run.artifact('show', 'out').split('\n')).toEqual([
    '18446744073709551615',
    '16',
    '1000',
    '0.0000001',
    '3072',
    'it\'s "x"; touch pwned $(id) *',
    '18446744073709551616',
    '3145728',
    '',
  ]);
  expect(run.stage('show')).toMatchObject({ outcome: 'complete', metrics: { sum: { value: '18446744073709551615' } } });
});

test('members pair by axis name, aggregate, and fan in', async () => {
  const ws = study(`parameters: { n: [2, 1] }
baseline: { n: 1 }
stages:
  build: { tool: command, each: { workload: [crc, gemm] }, run: 'echo \${#workload} > size', outputs: [size] }
  sim:
    tool: command
    needs: [build]
    each: { seed: { range: [1, 2] }, workload: [gemm, crc] }
    run: printf 'workload,cycles\\n%s,%s\\n' $workload $(( $(cat build/size) * seed * n )) > m.csv
    outputs: [m.csv]
    metrics: { cycles: { file: m.csv } }
  worst: { tool: formula, each: { workload: [crc, gemm] }, metrics: { cycles: max(sim.cycles) } }
  score:
    tool: formula
    metrics:
      total: sum(sim.cycles)
      speedup: geomean(baseline.sim.cycles / sim.cycles)
      mixed: "weighted(worst.cycles, workload == 'crc' ? 3 : 1)"
      half: total / 2
  gather: { tool: command, needs: [sim], run: ls sim > out, outputs: [out] }`);
  const run = await ws.screen();
  expect(run.summary.candidates.map(({ name }) => name)).toEqual(['n-1', 'n-2']);
  expect(
    run.stage('sim', 1).members.map(({ each, metrics }) => [each.seed, each.workload, metrics.cycles.value]),
  ).toEqual([
    [1, 'gemm', 8],
    [1, 'crc', 6],
    [2, 'gemm', 16],
    [2, 'crc', 12],
  ]);
  expect(run.stage('score', 1).metrics).toMatchObject({
    total: { value: 42 },
    speedup: { value: 0.5 },
    mixed: { value: 13 },
    half: { value: 21 },
  });
  expect(run.artifact('gather', 'out')).toBe(
    'seed-1_workload-crc\nseed-1_workload-gemm\nseed-2_workload-crc\nseed-2_workload-gemm\n',
  );
  expect(run.counts.executed).toBe(2 + 8 + 2);
  const narrowed = await ws.screen('s', '--candidate=n=2', '--stage=score');
  expect(narrowed.stage('score', 1).metrics.speedup.value).toBe(0.5);
});

test('a violation satisfies needs, a failure blocks, and a gate on an unreported metric stays shut', async () => {
  const ws = study(`stages:
  lint: { tool: command, run: exit 2, exit: { 2: violation }, expect: CLEAN }
  after_lint: { tool: command, needs: [lint], run: echo 1 }
  strict: { tool: command, when: [lint.violations == 0], run: echo 2 }
  after_strict: { tool: command, needs: [strict], run: echo 3 }
  sim: { tool: command, each: { k: [0, 1] }, run: '[ $k = 0 ] && echo c=5', metrics: { c: { regex: 'c=(.*)' } } }
  after_sim: { tool: command, needs: [sim], run: echo 4 }
  total: { tool: formula, metrics: { c: sum(sim.c) } }
  hopeful: { tool: command, when: [min(sim.c) < 100], run: echo 5 }
  silent: { tool: command, run: echo 6, metrics: { power: { regex: 'p=(.*)', unit: W, optional: true } }, limits: [power < 3W] }`);
  const run = await ws.screen();
  expect(outcomes(run)).toEqual({
    lint: 'violation',
    after_lint: 'complete',
    strict: 'gated',
    after_strict: 'gated',
    sim: 'tool-failure',
    after_sim: 'blocked',
    total: 'blocked',
    hopeful: 'gated',
    silent: 'incomplete',
  });
  expect(run.stage('total').metrics.c.value).toBe('unreported');
  expect(
    Object.values(run.summary.candidates[0].stages).filter(({ outcome, reason }) => outcome !== 'complete' && !reason),
  ).toEqual([]);
  expect(run.exitCode).toBe(1);
});

test('only the upstream file that a stage takes enters its key', async () => {
  const ws = study(`parameters: { n: [1, 2] }
stages:
  generate: { tool: command, run: mkdir rtl; echo same > rtl/a.v; echo $n > config.h, outputs: [rtl/, config.h] }
  take: { tool: command, inputs: [{ stage: generate, path: rtl/a.v }], run: find generate -type f > out, outputs: [out] }
  place: { tool: command, inputs: [{ stage: generate, path: rtl, as: src, writable: true }], run: echo more >> src/a.v, outputs: [src/a.v] }
  absent: { tool: command, inputs: [{ stage: generate, path: rtl/b.v }], run: 'true' }`);
  const run = await ws.screen();
  expect(run.counts.executed).toBe(4);
  expect([run.artifact('take', 'out'), run.artifact('place', 'src/a.v')]).toEqual([
    'generate/rtl/a.v\n',
    'same\nmore\n',
  ]);
  expect(run.stage('absent')).toMatchObject({
    outcome: 'setup-failure',
    reason: expect.stringContaining('no output rtl/b.v'),
  });
  expect(run.record('absent').status.scheduling).toBe('refused');
});

test('a candidate moves on while another is still in an earlier stage', async () => {
  const ws = study(`parameters: { slow: [1, 0] }
stages:
  first: { tool: command, run: 'while [ $slow = 1 ] && [ ! -e "$MEET/done" ]; do sleep 0.05; done; echo $slow > out', env: [MEET], outputs: [out], timeout: 1min }
  second: { tool: command, needs: [first], run: touch "$MEET/done", env: [MEET] }`);
  ws.env.MEET = ws.root;
  const run = await ws.screen('s', '--jobs=2', '--isolation=none');
  expect([outcomes(run, 0), outcomes(run, 1)]).toEqual([0, 1].map(() => ({ first: 'complete', second: 'complete' })));
});

test('an edit in mid-run reaches no request of that run', async () => {
  const ws = study(
    `parameters: { n: [1, 2, 3] }
stages:
  read: { tool: command, run: 'echo edited > "$SOURCE"; echo $n; cat a.v > out', env: [SOURCE], inputs: [a.v], outputs: [out] }`,
    { 'a.v': 'original\n' },
  );
  ws.env.SOURCE = ws.path('studies/s/a.v');
  const run = await ws.screen('s', '--jobs=1', '--isolation=none');
  expect([0, 1, 2].map((index) => run.artifact('read', 'out', index))).toEqual(Array(3).fill('original\n'));
});

test.for([
  ['a violation under pass: all', '', 'n < 2', 1],
  ['a violation beside a clean candidate under pass: any', 'objectives: { minimize: [f.v] }', 'n < 2', 0],
  ['a violation in the baseline', 'objectives: { minimize: [f.v] }\nbaseline: { n: 2 }', 'n < 2', 1],
  ['no clean candidate', 'pass: any', 'n < 0', 1],
])('%s', async ([, extra, limit, code]) => {
  const ws = study(
    `parameters: { n: [1, 2] }\n${extra}\nstages: { f: { tool: formula, metrics: { v: n }, limits: [${limit}] } }`,
  );
  expect((await ws.screen()).exitCode).toBe(code);
});

test('a swept parameter that changes nothing is warned of', async () => {
  const ws = study(`parameters: { used: [1, 2], ignored: [1, 2] }
stages: { make: { tool: command, run: echo $used > out, params: [ignored], outputs: [out] } }`);
  expect((await ws.screen()).summary.warnings).toEqual([
    expect.stringMatching(/^Sweeping ignored changes no output .* make/),
  ]);
});

test('a script that reads a parameter that it is not given, and a warning in a log, are told', async () => {
  const ws = study(
    `parameters: { ways: [1, 2] }
stages:
  size: { tool: formula, metrics: { ways: ways } }
  sim: { tool: command, run: bash sim.sh, inputs: [sim.sh] }`,
    { 'sim.sh': 'echo "Warning: ${ways:-1} ways"' },
  );
  expect((await ws.screen()).summary.warnings).toEqual([
    expect.stringMatching(/^sim printed warnings .* "Warning: 1 ways"/),
    'sim.sh reads the variable ways, which sim does not get. List it in `params`.',
  ]);
});

test("a fault in a user's wrapper is told with its line", async () => {
  const wrapper = (body) => `import { defineTool, z } from 'nx-eda';
export default defineTool({ name: 'w', options: z.object({}), parse: () => ({}),
  translate: () => ${body} });`;
  const ws = study('stages: { own: { tool: ./w.mjs } }', { 'w.mjs': wrapper('missing.command') });
  expect((await ws.screen()).stage('own').reason).toBe('the wrapper failed: missing is not defined (at w.mjs:3)');
  ws.write({ 'studies/s/w.mjs': wrapper('({ command: ]') });
  expect((await ws.cli('screen', 's')).stderr).toContain('cannot load studies/s/w.mjs: line 3: SyntaxError');
});

test('libraries of different temperatures in one stage are told', async () => {
  const library = (degrees) =>
    `library (l${degrees}) { nom_temperature : ${degrees}; cell (c${degrees}) { area : 1; } }`;
  const ws = study(
    'views: { a: { liberty: a.lib }, z: { liberty: z.lib } }\nstages: { time: { tool: command, run: echo, views: [a, z] } }',
    { 'a.lib': library(25), 'z.lib': library(125) },
  );
  expect((await ws.screen()).summary.warnings).toEqual([expect.stringContaining('a.lib at 25 C and z.lib at 125 C')]);
});

test('bad input gets one message, no stack trace, and stores nothing', async () => {
  const ws = study('parameters: { rows: [1] }\nstages:\n  a: { tool: command, run: echo $rows, ouputs: [x] }\n');
  expect(await ws.cli('screen', 's')).toMatchObject({
    exitCode: 2,
    stderr: `studies/s/study.yaml:3:40: unknown key "ouputs". Did you mean "outputs"?
    a: { tool: command, run: echo $rows, ouputs: [x] }
                                         ~~~~~~`,
  });
  ws.edit('studies/s/study.yaml', ', ouputs: [x]', '');
  for (const [flag, message] of [
    ['--candidate=row=1', 'Did you mean "rows"?'],
    ['--candidate=rows=7', 'no candidate has these values'],
    ['--rerun=b', 'no stage "b"'],
    ['--jobs=0', '--jobs: jobs'],
  ]) {
    expect(await ws.cli('screen', 's', flag)).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(message) });
  }
  expect(() => ws.read('.nx-eda/format')).toThrow('ENOENT');
});

test('a secret that an output passes on is struck from later logs too', async () => {
  const ws = study(`stages:
  fetch: { tool: command, run: echo $TOKEN > out, secrets: [TOKEN], outputs: [out] }
  copy: { tool: command, run: cp fetch/out out, needs: [fetch], outputs: [out] }
  show: { tool: command, run: cat copy/out; exit 1, needs: [copy] }
  traced: { tool: command, run: set -x; test -n "$QUOTED", secrets: [QUOTED] }
  cut: { tool: command, run: echo 1234$TOKEN; sleep 60, secrets: [TOKEN], log: 12B }
  digit: { tool: command, run: echo 215, secrets: [PIN] }`);
  Object.assign(ws.env, { TOKEN: 'open-sesame', QUOTED: "pa'ss9word", PIN: '1' });
  const run = await ws.screen();
  expect(run.artifact('show', 'tool.log')).toBe('[secret]\n');
  expect(JSON.stringify([run.summary, run.records])).not.toContain('open-sesame');
  expect([run.artifact('traced', 'tool.log'), run.artifact('cut', 'tool.log')]).toEqual([
    "+ test -n '[secret]'\n",
    '1234[secret]',
  ]);
  expect(run.stage('digit').reason).toContain('too short');
});

test("each member's formula can aggregate over all members, of its own stage too", async () => {
  const ws = study(`stages:
  own: { tool: formula, each: { i: [1, 3] }, metrics: { y: i, share: y / sum(y) } }
  grid: { tool: formula, each: { i: [1, 3], j: [1, 10] }, metrics: { y: j * own.y } }
  rows: { tool: formula, each: { i: [1, 3] }, metrics: { y: sum(grid.y) / sum(own.y) }, limits: [y < mean(y)] }`);
  const run = await ws.screen();
  const values = (stage, metric) => run.stage(stage).members.map(({ metrics }) => metrics[metric].value);
  expect(values('own', 'share')).toEqual([0.25, 0.75]);
  expect(values('rows', 'y')).toEqual([2.75, 8.25]);
  expect(values('rows', 'violations')).toEqual([0, 1]);
});
