import { once } from 'node:events';
import { cpSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import glob from 'fast-glob';
import Libsql from 'libsql';
import { expect, test } from 'vitest';
import { requires, temporaryFolder } from './support/system.js';
import { cleanEnv, command, study, Workspace } from './support/workspace.js';

const BARE = { isolation: 'none' };
const CHAIN = `
parameters: { n: [1, 2] }
stages:
  gen:
    tool: command
    run: echo $((n * $(cat k.txt))) > size.txt; echo "area $(cat size.txt)"
    inputs: [k.txt]
    outputs: [size.txt]
    metrics: { area: { regex: 'area (\\d+)', unit: um2 } }
  sim:
    tool: command
    needs: [gen]
    each: { seed: [1, 2] }
    run: size=$(cat gen/size.txt); echo "cycles $((size + seed))"; [ "$size" -lt 100 ]
    metrics: { cycles: { regex: 'cycles (\\d+)' } }
  score:
    tool: formula
    metrics: { cost: max(sim.cycles) * n }
objectives: { minimize: [gen.area] }
tolerances: { gen.area: 10% }
`;

async function ask(ws: Workspace, ...args: string[]) {
  const { exitCode, stdout } = await ws.cli(...args, '--json');
  return { exitCode, ...JSON.parse(stdout) };
}

function stored(ws: Workspace) {
  const database = new Libsql(ws.path('.nx-eda/store.db'));
  const rows = ['history', 'records'].map((table) => database.prepare(`SELECT * FROM ${table}`).all());
  database.close();
  return { rows, blobs: glob.sync('.nx-eda/blobs/*/*', { cwd: ws.root }).sort() };
}

function textsBelow(folder: string) {
  return glob
    .sync('**', { cwd: folder, dot: true })
    .map((name) => readFileSync(join(folder, name), 'utf8'))
    .join('\n');
}

test('explain says afterwards why a stage reran, and what a number came from', async () => {
  const ws = study(CHAIN, { 'k.txt': '10\n' }, BARE);
  const first = await ws.screen();
  const before = stored(ws);
  await ws.screen();
  expect(stored(ws)).toEqual(before);
  cpSync(ws.path('results/s'), ws.path('theirs'), { recursive: true });
  ws.write({ 'studies/s/k.txt': '11\n' });
  const second = await ws.screen();
  const forced = await ws.screen('s', '--rerun=gen', '--candidate=n=1');
  rmSync(ws.path('studies'), { recursive: true });

  const { attempts } = await ask(ws, 'explain', second.stage('gen').attempt.slice(0, 8), '--against=theirs');
  const differences = [{ kind: 'input', name: 'k.txt', change: 'changed' }];
  expect(attempts).toMatchObject([
    {
      experiment: second.summary.experiment,
      why: { since: first.stage('gen').attempt, differences },
      against: { reason: 'it has another key', differences },
    },
  ]);
  const rerun = await ws.cli('explain', 's', '--stage=gen', '--candidate=n=1');
  expect(rerun.stdout).toContain(`Attempt ${forced.stage('gen').attempt}`);
  expect(rerun.stdout).toContain('Why: asked for with --rerun');

  const number = await ask(ws, 'explain', 's', '--metric=score.cost', '--candidate=n=2');
  const members = second.stage('sim', 1).members;
  expect(number.results).toMatchObject([
    {
      metrics: { cost: { value: 48 } },
      formula: {
        text: 'max(sim.cycles) * n',
        parameters: { n: 2 },
        operands: [23, 24].map((value, index) => ({ metrics: { cycles: { value } }, record: members[index].attempt })),
      },
    },
  ]);
  expect(number.attempts[0].inputs).toMatchObject([{ path: 'gen/size.txt', from: second.stage('gen', 1).attempt }]);
  expect(number.attempts.map(({ record }) => record.stage)).toEqual(['sim', 'sim', 'gen']);

  expect((await ask(ws, 'log', 's', '--stage=sim', '--candidate=n-2,seed=2')).text).toBe('cycles 24\n');
  const vague = await ask(ws, 'log', 's', '--stage=sim', '--candidate=n=2');
  expect(vague).toMatchObject({ exitCode: 2, error: expect.stringContaining(members[1].attempt) });
});

test('diff names changed inputs and fails only past a tolerance, also between files outside a workspace', async () => {
  const ws = study(CHAIN, { 'k.txt': '10\n' }, BARE);
  const outside = new Workspace(temporaryFolder());
  await ws.screen();
  // As an editor or a download on Windows may leave it.
  outside.write({
    'main.json': `\uFEFF${ws.read('results/s/summary.json').replaceAll('\n', '\r\n')}`,
    'cut.json': '{"format": 1,',
  });
  ws.write({ 'studies/s/k.txt': '11\n' });
  ws.edit('studies/s/study.yaml', '[1, 2] }\nstages', '[1, 2, 3] }\nstages');
  await ws.screen();
  const atLimit = await ask(ws, 'diff', 's');
  expect(atLimit).toMatchObject({
    exitCode: 0,
    inputs: [
      { kind: 'setting', name: 'parameters.n', to: '[1,2,3]' },
      { kind: 'input', name: 'k.txt' },
    ],
    candidates: { common: 2, added: ['n-3'] },
  });
  expect(atLimit.metrics[0]).toMatchObject({
    metric: 'gen.area',
    from: { value: 10 },
    to: { value: 11 },
    trend: 'worse',
  });

  const past = await outside.cli('diff', 'main.json', ws.path('results/s'), '--tolerance=gen.area=0.000001mm2');
  expect(past.exitCode).toBe(1);
  expect(past.stdout).toMatch(
    /Regressions\n {2}gen.area of n-2: 20 um2 → 22 um2 \(\+10%, worse, tolerance 0.000001mm2\)\n\n/,
  );
  expect((await outside.cli('diff', ws.path('results/s'), 'main.json', '--tolerance=0')).exitCode).toBe(0);
  expect((await ask(ws, 'diff', 's', '--tolerance=gen.are=1%')).error).toContain('Did you mean "gen.area"?');
  expect((await ask(outside, 'diff', 'main.json', 'cut.json')).error).toContain('cut.json is not JSON');

  ws.write({ 'studies/s/k.txt': '60\n' });
  await ws.screen();
  const lost = await ask(ws, 'diff', 's~2', 's', '--tolerance=1000%', '--tolerance=sim.cycles=1000%');
  expect(lost.standings).toEqual([{ candidate: 'n-2', from: 'clean', to: 'failed at sim' }]);
  expect(lost.metrics.filter(({ regression }) => regression).map(({ metric }) => metric)).toEqual([
    'sim[seed=1].cycles',
    'sim[seed=2].cycles',
  ]);

  ws.edit('studies/s/study.yaml', '10%', '10ns');
  expect((await ask(ws, 'plan', 's')).error).toMatch(/study.yaml:\d+:\d+: "10ns" does not convert to um2/);
});

test('replay runs from the record alone, tells whether bytes agree, and never supersedes', async (context) => {
  requires(context, 'bwrap');
  const many = Object.fromEntries(Array.from({ length: 501 }, (_, index) => [`pdk/${index}.txt`, `${index}\n`]));
  const ws = study(
    `
stages:
  steady: { tool: command, run: './copy.sh; date +%N', inputs: [copy.sh, a.txt], outputs: [b.txt] }
  random: { tool: command, run: 'head -c 16 /dev/urandom > r.bin', outputs: [r.bin] }
  live: { tool: command, run: 'cat pdk/7.txt > c.txt', inputs: [pdk], outputs: [c.txt] }
  own: { tool: command, run: 'mytool > d.txt', outputs: [d.txt] }
`,
    { 'a.txt': 'first\n', 'copy.sh': '#!/bin/sh\ncp a.txt b.txt\n', ...many },
  );
  ws.write({ 'bin/mytool': '#!/bin/sh\necho 1\n' });
  ws.env.PATH = `${ws.path('bin')}:${process.env.PATH}`;
  const first = await ws.screen();
  const again = (stage: string) => ask(ws, 'replay', first.stage(stage).attempt);

  const random = await again('random');
  expect(random).toMatchObject({ exitCode: 1, verdict: 'differs', differs: ['r.bin'] });
  expect(await again('live')).toMatchObject({ exitCode: 0, verdict: 'agrees' });
  expect((await ws.screen()).stage('random')).toMatchObject({
    source: 'local',
    attempt: first.stage('random').attempt,
  });
  expect((await ask(ws, 'explain', random.attempt)).attempts[0].record).toMatchObject({
    kind: 'replay',
    parent: random.original,
  });

  ws.write({ 'studies/s/pdk/7.txt': 'other\n', 'bin/mytool': '#!/bin/sh\necho 2\n' });
  expect(await again('live')).toMatchObject({ exitCode: 2, obstacles: [{ kind: 'input', name: 'pdk/7.txt' }] });
  expect(await again('own')).toMatchObject({
    exitCode: 2,
    obstacles: [{ kind: 'tool', name: '/eda/workspace/bin/mytool' }],
  });
  rmSync(ws.path('studies'), { recursive: true });
  expect(await again('steady')).toMatchObject({ exitCode: 0, verdict: 'agrees', outputs: 1, alsoDiffers: ['the log'] });
  expect(await ask(ws, 'verify')).toMatchObject({ passed: true, records: 9 });
});

test('an exported attempt reproduces by its script, with values as data and without secrets', async () => {
  const value = `it's "$(touch pwned)"; \`touch pwned\`\n# x`;
  const ws = study(
    `
parameters: { word: [${JSON.stringify(value)}] }
stages:
  say: { tool: command, run: 'printf %s "$word" | cat ../../top.txt - > out.txt; exit 3', inputs: [../../top.txt], outputs: [out.txt] }
  fetch: { tool: command, run: 'echo "$TOKEN" | tee got.txt', secrets: [TOKEN], outputs: [got.txt] }
  use: { tool: command, needs: [fetch], run: 'cat fetch/got.txt; cat fetch/got.txt >&2; exit 1' }
`,
    {},
    BARE,
  );
  ws.write({ 'top.txt': 'top\n' });
  ws.env.TOKEN = 'hunter2-hunter2';
  await ws.screen();
  const out = temporaryFolder();
  for (const stage of ['say', 'fetch', 'use'])
    await ask(ws, 'export', 's', `--stage=${stage}`, `--out=${out}/${stage} 1`);
  const whole = await ask(ws, 'export', 's', `--out=${out}/study`);
  expect(whole.leftOut.map(({ name }) => name.slice(17)).sort()).toEqual(['got.txt', 'tool.log']);
  expect((await ask(ws, 'export', 's', `--out=${out}/study`)).error).toContain('exists already');
  expect(textsBelow(out)).not.toContain('hunter2');
  rmSync(ws.root, { recursive: true });

  const run = (stage: string, env = {}) => execa('sh', [`${stage} 1/run.sh`], { cwd: out, env, reject: false });
  expect((await run('say')).exitCode).toBe(3);
  expect(readFileSync(`${out}/say 1/work/studies/s/out.txt`, 'utf8')).toBe(`top\n${value}`);
  expect(readFileSync(`${out}/say 1/returned/out.txt`, 'utf8')).toBe(`top\n${value}`);
  expect(glob.sync('**/pwned', { cwd: out })).toEqual([]);
  expect((await run('fetch', { TOKEN: 'mine' })).stdout).toBe('mine');
  expect(await run('use')).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('inputs/studies/s/fetch/got.txt'),
  });
});

test('report rebuilds every table and the page from an exported study, with no workspace and no tool', async () => {
  const ws = study(CHAIN, { 'k.txt': '60\n' }, BARE);
  const { record } = await ws.screen();
  const out = temporaryFolder();
  await ask(ws, 'export', 's', `--out=${out}`);
  const { digest } = record('gen').outputs['size.txt'];
  expect(readFileSync(`${out}/blobs/${digest.slice(0, 2)}/${digest}`, 'utf8')).toBe('60\n');
  await execa(process.execPath, [command, 'report', '.'], { cwd: out, env: cleanEnv({ PATH: '' }), extendEnv: false });
  for (const name of ['results.csv', 'junit.xml', 'summary.md', 'report.html', 'records.jsonl']) {
    expect(readFileSync(join(out, name), 'utf8') === ws.read(`results/s/${name}`), name).toBe(true);
  }
});

test('log follows a running attempt as text, and shows none of a log that may still hold a secret', async () => {
  const gates = temporaryFolder();
  const wait = `touch ${gates}/$name; until [ -e ${gates}/go ]; do sleep 0.1; done; echo end`;
  const ws = study(
    `
stages:
  open: { tool: command, env: { name: open }, timeout: 2min, run: 'printf "\\033[31mred\\033]0;title\\n"; ${wait}' }
  shut: { tool: command, env: { name: shut }, timeout: 2min, secrets: [TOKEN], run: 'echo "$TOKEN"; ${wait}' }
`,
    {},
    { ...BARE, jobs: 2 },
  );
  ws.env.TOKEN = 'hunter2-hunter2';
  const running = ws.screen();
  await expect.poll(() => existsSync(`${gates}/open`) && existsSync(`${gates}/shut`), { timeout: 60_000 }).toBe(true);
  const following = ws.cli('log', 's', '--stage=open');
  await once(following.stdout, 'data');
  expect(await ask(ws, 'log', 's', '--stage=shut', '--no-follow')).toMatchObject({ outcome: 'running', text: '' });
  new Workspace(gates).write({ go: '' });
  const { stage } = await running;
  expect((await following).stdout).toBe('red\\u001b]0;title\nend');
  expect((await ws.cli('log', stage('shut').attempt)).stdout).toBe('[secret]\nend');
});

test('an export leaves out confidential inputs and all that follows, marked before or after the run', async () => {
  const ws = study(
    `
confidential: [ip.txt]
stages:
  open: { tool: command, run: 'cat open.txt | tee o.txt', inputs: [open.txt], outputs: [o.txt] }
  read:
    tool: command
    run: cat x.txt open.txt | tee r.txt
    inputs: [{ from: ip.txt, as: x.txt }, open.txt]
    outputs: [r.txt]
    metrics: { area: { regex: 'classified (\\d+)' } }
  next: { tool: command, needs: [read], run: 'cat read/r.txt; exit 1' }
  score: { tool: formula, metrics: { twice: 2 * read.area } }
  late: { tool: command, run: 'cat y.txt', inputs: [{ from: late.txt, as: y.txt }] }
objectives: { minimize: [score.twice] }
`,
    { 'ip.txt': 'classified 7350913\n', 'open.txt': 'public\n', 'late.txt': 'restricted\n' },
    { ...BARE, remote: { url: temporaryFolder(), patience: '2min' } },
  );
  await ws.screen();
  const { attempts } = await ask(ws, 'explain', 's');
  const missOf = (name: string) => attempts.find(({ record }) => record.stage === name).record.remoteMiss;
  expect(missOf('open')).toContain('had no return for its key');
  expect(missOf('next')).toContain('was not asked, since the request is confidential');

  ws.edit('studies/s/study.yaml', '[ip.txt]', '[late.txt]');
  const out = temporaryFolder();
  for (const stage of ['read', 'next', 'late'])
    await ask(ws, 'export', 's', `--stage=${stage}`, `--out=${out}/${stage}`);
  await ask(ws, 'export', 's', `--out=${out}/study`);
  expect((await ws.cli('report', `${out}/study`)).exitCode).toBe(0);
  expect(/classified \d|7350913|14701826|restricted\n/.exec(textsBelow(out))).toBeNull();
  expect(Object.keys(JSON.parse(readFileSync(`${out}/study/summary.json`, 'utf8')).stages)).toEqual(['open']);
  expect(readFileSync(`${out}/read/inputs/studies/s/open.txt`, 'utf8')).toBe('public\n');

  const all = await ask(ws, 'export', 's', '--stage=next', '--everything');
  expect(textsBelow(all.folder)).toContain('classified 7350913');
});

test('explain gives each branch of formulas that share their operands once', async () => {
  const layer = (at) => `  f${at + 1}: { tool: formula, metrics: { x: f${at}.x + f${at}.y, y: f${at}.x - f${at}.y } }`;
  const layers = Array.from({ length: 40 }, (_, at) => layer(at)).join('\n');
  const ws = study(`stages:\n  f0: { tool: formula, metrics: { x: 1, y: 2 } }\n${layers}`);
  await ws.screen();
  const { results } = JSON.parse((await ws.cli('explain', 's', '--metric=f40.y', '--json')).stdout);
  const count = ({ formula }) => formula.operands.reduce((sum, operand) => sum + count(operand), 1);
  expect(count(results[0])).toBe(81);
  expect(results[0].formula.operands[1].formula).toMatchObject({ operands: [], earlier: ['f38.x', 'f38.y'] });
  expect((await ws.cli('explain', 's', '--metric=f2.y')).stdout).toContain('f0.x: as above');
});
