import {
  appendFileSync,
  cpSync,
  mkdirSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeEach, describe, expect, test } from 'vitest';
import { requires, temporaryFolder, writeFiles } from './support/system.js';
import { study, workspace } from './support/workspace.js';

beforeEach((context) => requires(context, 'bwrap'));

/** The stages of a run that executed for some candidate. */
function executed({ summary }) {
  const ran = summary.candidates.flatMap(({ stages }) =>
    Object.keys(stages).filter((name) => stages[name].source === 'executed'),
  );
  return [...new Set(ran)].sort();
}

const copying = (input, name = input) =>
  `{ tool: command, run: cat ${name} > out, inputs: [${input}], outputs: [out] }`;

describe('reruns exactly the affected requests', () => {
  test('after an edit to any kind of input', async () => {
    const elsewhere = temporaryFolder({ 'trace.bin': 'one' });
    const ws = study(
      `stages:
  source: ${copying('a.v')}
  ignored: ${copying('generated.v')}
  shared: ${copying('../../rtl/x.v')}
  above: ${copying('../../../ip/y.v')}
  placed: ${copying('{ from: $env.TRACES/trace.bin, as: t.bin }', 't.bin')}
  linked: ${copying('link.v')}
  globbed: ${copying('"lib/*.v"', 'lib/*.v')}
  folder: ${copying('data/', 'data/*/*')}
  bystander: ${copying('b.v')}`,
      {
        'a.v': 'one',
        'b.v': 'one',
        'generated.v': 'one',
        'one.v': 'one',
        'two.v': 'two',
        'lib/1.v': 'one',
        'data/d/1': 'one',
      },
    );
    ws.write({ '.gitignore': 'generated.v\n', 'rtl/x.v': 'one', '../ip/y.v': 'one' });
    ws.env.TRACES = elsewhere;
    symlinkSync('one.v', ws.path('studies/s/link.v'));
    expect((await ws.screen()).counts).toMatchObject({ executed: 9, failed: 0 });

    ws.write({ 'studies/s/a.v': 'two', 'studies/s/generated.v': 'two', 'rtl/x.v': 'two', 'studies/s/lib/2.v': 'two' });
    let run = await ws.screen();
    expect(executed(run)).toEqual(['globbed', 'ignored', 'shared', 'source']);
    expect(run.artifact('globbed', 'out')).toBe('onetwo');

    ws.write({ '../ip/y.v': 'two', 'studies/s/one.v': 'edited', 'studies/s/data/d/2': 'two' });
    writeFiles(elsewhere, { 'trace.bin': 'two' });
    run = await ws.screen();
    expect(executed(run)).toEqual(['above', 'folder', 'linked', 'placed']);
    expect(['above', 'linked', 'placed'].map((stage) => run.artifact(stage, 'out'))).toEqual(['two', 'edited', 'two']);

    rmSync(ws.path('studies/s/link.v'));
    symlinkSync('two.v', ws.path('studies/s/link.v'));
    run = await ws.screen();
    expect(executed(run)).toEqual(['linked']);
    expect(run.artifact('linked', 'out')).toBe('two');
  });

  test('after an edit that keeps size and mtime, of a file whose digest is remembered and of a folder bound live', async () => {
    const many = Object.fromEntries(Array.from({ length: 600 }, (_, index) => [`many/${index}`, 'a']));
    const ws = study(
      `stages:
  small: ${copying('small')}
  large: { tool: command, run: head -c 1 large > out, inputs: [large], outputs: [out] }
  live: ${copying('many/', 'many/7')}`,
      { small: 'a', large: 'a'.repeat(3 << 20), ...many },
    );
    const paths = ['small', 'large', 'many/7'].map((name) => ws.path('studies/s', name));
    for (const path of paths) utimesSync(path, 1e9, 1e9);
    // Younger stamps are not remembered at all.
    await sleep(2_100);
    await ws.screen();
    for (const path of paths) {
      writeFileSync(path, 'b', { flag: 'r+' });
      utimesSync(path, 1e9, 1e9);
    }
    const run = await ws.screen();
    expect(['small', 'large', 'live'].map((stage) => run.artifact(stage, 'out'))).toEqual(['b', 'b', 'b']);
  });

  test('after an edit behind a link out of a large folder, which shows nothing that its key lacks', async () => {
    const many = Object.fromEntries(Array.from({ length: 600 }, (_, index) => [`kit/cells/${index}`, 'a']));
    const ws = study(
      'stages: { read: { tool: command, run: ls -A kit > out; cat kit/tech kit/cells/7 >> out, inputs: [kit], outputs: [out] } }',
      {
        ...many,
        'kit/.git/HEAD': '',
        tech: 'one',
      },
    );
    symlinkSync('../tech', ws.path('studies/s/kit/tech'));
    expect(Object.keys((await ws.screen()).record('read').request.inputs).sort()).toEqual(['kit/cells', 'kit/tech']);
    ws.write({ 'studies/s/tech': 'two' });
    expect((await ws.screen()).artifact('read', 'out')).toBe('cells\ntech\ntwoa');
  });

  test('after a changed parameter, only where it is used, and once for identical requests', async () => {
    const ws = study(`parameters: { rows: [1, 2], depth: [4, 8] }
stages:
  array: { tool: command, run: echo $rows > out, outputs: [out] }
  fifo: { tool: command, run: echo $depth > out, outputs: [out] }
  both: { tool: command, run: cat array/out fifo/out > out, needs: [array, fifo], outputs: [out] }`);
    expect((await ws.screen()).counts).toEqual({ executed: 8, reused: 0, gated: 0, failed: 0 });
    ws.edit('studies/s/study.yaml', '[4, 8]', '[4, 16]');
    const run = await ws.screen();
    expect(run.counts).toMatchObject({ executed: 3, reused: 5 });
    expect(run.artifact('both', 'out', 3)).toBe('2\n16\n');
  });

  test('after another tool binary with the same path and version string', async () => {
    const tool = (answer) => `#!/bin/sh\n[ "$1" = --version ] && echo "mytool 1.0" || echo ${answer}\n`;
    const bin = temporaryFolder({ mytool: tool(1) });
    const ws = study(`stages:
  uses: { tool: command, run: mytool go > out, outputs: [out] }
  other: { tool: command, run: echo > out, outputs: [out] }`);
    ws.env.PATH = `${bin}:${process.env.PATH}`;
    await ws.screen();
    writeFiles(bin, { mytool: tool(2) });
    expect((await ws.cli('plan', 's')).stdout).toMatch(/tool file \S*mytool changed/);
    const run = await ws.screen();
    expect(executed(run)).toEqual(['uses']);
    expect(run.artifact('uses', 'out')).toBe('2\n');
  });

  test('after a blob is corrupted or deleted', async () => {
    const writing = (text) => `{ tool: command, run: printf ${text} > out, outputs: [out] }`;
    const ws = study(`stages: { one: ${writing('one')}, two: ${writing('two')}, three: ${writing('three')} }`);
    const first = await ws.screen();
    const blob = (text) => {
      const digest = createHash('sha256').update(text).digest('hex');
      return ws.path('.nx-eda/blobs', digest.slice(0, 2), digest);
    };
    writeFileSync(blob('one'), 'eno');
    rmSync(blob('two'));
    const run = await ws.screen();
    expect(executed(run)).toEqual(['one', 'two']);
    expect(run.artifact('one', 'out')).toBe('one');
    expect(run.record('one')).toMatchObject({ kind: 'rerun', parent: first.stage('one').attempt });
    expect((await ws.screen()).counts.executed).toBe(0);
  });

  test('when --rerun supersedes a return, which then stands', async () => {
    const ws = study(`stages:
  varies: { tool: command, run: head -c 16 /dev/urandom | base64 > out, outputs: [out] }
  next: { tool: command, run: cp varies/out out, needs: [varies], outputs: [out] }`);
    const first = await ws.screen();
    const before = first.artifact('next', 'out');
    const again = await ws.screen('s', '--rerun=varies');
    expect(again.record('varies')).toMatchObject({ kind: 'rerun', parent: first.stage('varies').attempt });
    expect(again.artifact('next', 'out')).not.toBe(before);
    expect((await ws.screen()).stage('varies')).toMatchObject({
      source: 'local',
      attempt: again.stage('varies').attempt,
    });
  });
});

describe('gives fresh numbers without running a tool', () => {
  test('after a changed metric pattern, expectation or limit', async () => {
    const ws = study(`stages:
  sim:
    tool: command
    run: echo cycles=10 stalls=3 DONE
    expect: DOEN
    metrics: { count: { regex: 'cycles=(\\d+)' } }
    limits: [count < 20]`);
    const first = await ws.screen();
    expect(first.stage('sim').outcome).toBe('incomplete');
    ws.edit('studies/s/study.yaml', 'DOEN', 'DONE');
    let run = await ws.screen();
    expect(run.stage('sim')).toMatchObject({ outcome: 'complete', source: 'local', metrics: { count: { value: 10 } } });
    ws.edit('studies/s/study.yaml', 'cycles=(', 'stalls=(');
    ws.edit('studies/s/study.yaml', '< 20', '< 2');
    run = await ws.screen();
    expect(run.counts.executed).toBe(0);
    expect(run.stage('sim')).toMatchObject({
      outcome: 'violation',
      metrics: { count: { value: 3 }, violations: { value: 1 } },
    });
    expect(run.record('sim')).toMatchObject({
      kind: 'reparse',
      parent: first.stage('sim').attempt,
      outcome: 'complete',
    });
  });

  test("after an edit to a user's wrapper or to what it imports", async () => {
    const ws = study('parameters: { n: [21] }\nstages: { own: { tool: ./double.mjs, value: $n } }', {
      'double.mjs': `import { defineTool, z } from 'nx-eda';
import { scale } from './scale.mjs';
export default defineTool({
  name: 'double',
  options: z.object({ value: z.number() }),
  metrics: { result: { unit: 'ns' } },
  translate: ({ value }) => ({ command: ['expr', String(value), '*', '2'] }),
  parse: ({ log }) => ({ metrics: { result: Number(log) * scale } }),
});`,
      'scale.mjs': 'export const scale = 1;',
    });
    expect((await ws.screen()).stage('own').metrics.result).toEqual({ value: 42, unit: 'ns' });
    ws.write({ 'studies/s/scale.mjs': 'export const scale = 10;' });
    expect((await ws.screen()).stage('own')).toMatchObject({ source: 'local', metrics: { result: { value: 420 } } });
    ws.edit('studies/s/double.mjs', '* scale', '+ scale');
    expect((await ws.screen()).stage('own')).toMatchObject({ source: 'local', metrics: { result: { value: 52 } } });
  });
});

describe('reruns nothing', () => {
  const yaml = `parameters: { n: [1, 2] }
stages:
  size: { tool: formula, metrics: { area: n * 2 } }
  strip: { tool: command, when: [size.area < 10], run: '{ grep -v ^// ../../rtl/a.v; echo $n; } > out', inputs: [../../rtl/a.v], outputs: [out] }
  count: { tool: command, run: wc -c < strip/out > out, needs: [strip], outputs: [out] }
`;

  test('after changes that no tool can see', async () => {
    const ws = workspace({ 'studies/s/study.yaml': yaml, 'rtl/a.v': 'module a;\n' });
    const first = await ws.screen();
    ws.write({ 'rtl/a.v': 'module b;\n' });
    await ws.screen();

    ws.write({ 'rtl/a.v': 'module a;\n', '.gitignore': 'rtl/\n' });
    utimesSync(ws.path('rtl/a.v'), 1, 1);
    ws.site({ jobs: 1 });
    ws.edit('studies/s/study.yaml', '< 10', '< 11');
    ws.edit(
      'studies/s/study.yaml',
      'tool: command, run: wc -c < strip/out > out, needs: [strip], outputs: [out]',
      'outputs: out, needs: strip, run: wc -c < strip/out > out, tool: command',
    );
    appendFileSync(ws.path('studies/s/study.yaml'), '# a comment\n');
    rmSync(ws.path('results'), { recursive: true });
    const moved = `${dirname(ws.root)}/études (2) [x]/my workspace`;
    mkdirSync(dirname(moved));
    renameSync(ws.root, moved);
    ws.root = moved;
    Object.assign(ws.env, { TZ: 'Asia/Tokyo', LANG: 'tr_TR.UTF-8', HOME: moved, USER: 'another' });

    const run = await ws.screen();
    expect(run.counts).toMatchObject({ executed: 0, reused: 4 });
    expect(run.records).toEqual(first.records);
    expect(run.artifact('count', 'out')).toBe('12\n');
  });

  test('for the other candidates when one is added, or after a stage that gave the same bytes', async () => {
    const ws = workspace({ 'studies/s/study.yaml': yaml, 'rtl/a.v': 'module a;\n' });
    await ws.screen();
    ws.edit('studies/s/study.yaml', '[1, 2]', '[3, 1, 2]');
    expect((await ws.screen()).counts).toMatchObject({ executed: 2, reused: 4 });
    ws.write({ 'rtl/a.v': '// a comment\nmodule a;\n' });
    expect(executed(await ws.screen())).toEqual(['strip']);
  });

  test('when a folder that a variable names moves, and no key holds its path', async () => {
    const [here, there] = [temporaryFolder({ 'pdk/a.v': 'a' }), temporaryFolder()];
    const ws = study('stages: { own: { tool: ./cat.mjs, file: $env.PDK/a.v } }', {
      'cat.mjs': `import { defineTool, pathOption, z } from 'nx-eda';
export default defineTool({ name: 'cat', options: z.object({ file: pathOption }),
  translate: ({ file }, { files }) => ({ command: ['cat', ...files.add(file)] }), parse: () => ({}) });`,
    });
    ws.env.PDK = `${here}/pdk`;
    expect(JSON.stringify((await ws.screen()).record('own').request)).not.toContain(dirname(here));
    cpSync(`${here}/pdk`, `${there}/kit`, { recursive: true });
    ws.write({ '.env': `PDK=${there}/kit\n` });
    delete ws.env.PDK;
    expect((await ws.screen()).stage('own')).toMatchObject({ outcome: 'complete', source: 'local' });
  });
});

test('results are copies, mended where they were edited and left alone where not', async () => {
  const ws = study(
    'parameters: { n: [1, 2, 3] }\nstages: { make: { tool: command, run: echo $n > out, outputs: [out] } }',
  );
  await ws.screen();
  await ws.screen();
  const identity = (path) =>
    `${statSync(ws.path('results/s', path)).ino}:${statSync(ws.path('results/s', path)).ctimeMs}`;
  const kept = ['artifacts/n-2/make/out', 'summary.json', 'records.jsonl', 'junit.xml', 'report.html'];
  const before = kept.map(identity);
  const table = ws.read('results/s/results.csv');
  ws.write({
    'results/s/artifacts/n-1/make/out': '9\n',
    'results/s/results.csv': 'edited',
    'results/s/artifacts/n-1/stray': '',
  });
  const run = await ws.screen();
  expect([run.counts.executed, run.artifact('make', 'out'), ws.read('results/s/results.csv')]).toEqual([
    0,
    '1\n',
    table,
  ]);
  expect(kept.map(identity)).toEqual(before);

  const narrowed = await ws.screen('s', '--candidate=n=2');
  expect(narrowed.summary.candidates).toHaveLength(1);
  expect(ws.read('results/s/partial/artifacts/n-2/make/out')).toBe('2\n');
  expect(kept.map(identity)).toEqual(before);

  ws.edit('studies/s/study.yaml', '[1, 2, 3]', '[1, 2]');
  await ws.screen();
  const listing = spawnSync('find', ['-type', 'f'], { cwd: ws.path('results/s/artifacts'), encoding: 'utf8' }).stdout;
  expect(listing.trim().split('\n').sort()).toEqual(['./n-1/make/out', './n-2/make/out']);
});

test('plan names the file, parameter or option that differs, and runs nothing', async () => {
  const ws = study(
    `parameters: { n: [1] }
stages:
  file: ${copying('a.v')}
  value: { tool: command, run: echo $n }
  option: { tool: command, run: echo one }
  later: { tool: command, run: cat file/out, needs: [file] }
  same: { tool: command, run: echo same }`,
    { 'a.v': 'one' },
  );
  await ws.screen();
  ws.write({ 'studies/s/a.v': 'two' });
  ws.edit('studies/s/study.yaml', '[1]', '[2]');
  ws.edit('studies/s/study.yaml', 'echo one', 'echo two');
  const plan = JSON.parse((await ws.cli('plan', 's', '--json')).stdout);
  expect(Object.fromEntries(plan.requests.map(({ stage, differences }) => [stage, differences]))).toEqual({
    file: [{ kind: 'input', name: 'a.v', change: 'changed' }],
    value: [{ kind: 'variable', name: 'n', change: 'changed', from: '1', to: '2' }],
    option: [expect.objectContaining({ kind: 'option', name: 'command', to: expect.stringContaining('echo two') })],
  });
  expect(plan.stages).toMatchObject({
    later: { run: 0, later: 1 },
    same: { reuse: 1, later: 0 },
    file: { run: 1, later: 0, wallMsEach: expect.any(Number) },
  });
  expect(executed(await ws.screen())).toEqual(['file', 'later', 'option', 'value']);
});
