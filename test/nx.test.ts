import { expect, test } from 'vitest';
import { nx, nxWorkspace } from './support/nx.js';
import { requires } from './support/system.js';

const files = {
  'studies/good/study.yaml': `parameters: { n: [1, 2], m: [1, 2] }
stages:
  lint: { tool: command, run: 'cat ../../rtl/a.v; [ $n = 1 ] || exit 2', exit: { 2: violation }, inputs: [../../rtl/a.v] }
  sim: { tool: command, needs: [lint], run: echo $n $m $WORD > out, env: [WORD], outputs: [out] }
pass: any`,
  'studies/good/.env': 'WORD=project\n',
  '.env': 'WORD=root\n',
  'studies/rtl/study.yaml': `stages:
  generate: { tool: command, run: echo > g.v, outputs: [g.v] }
  prove: { tool: yosys, mode: prove, top: a, sources: [{ stage: generate, path: g.v }, ../../rtl/all.f] }`,
  'studies/broken/study.yaml': 'stages:\n  sim: { tool: comand }\n',
  'studies/unreadable/study.yaml': 'stages: [',
  'studies/one/twin/study.yaml': 'stages: { a: { tool: command, run: echo } }',
  'studies/two/twin/study.yaml': 'stages: { a: { tool: command, run: echo } }',
  'studies/large/study.yaml': 'parameters: { n: { range: [1, 201] } }\nstages: { a: { tool: command, run: echo $n } }',
  'rtl/a.v': 'module a; endmodule\n',
  'rtl/all.f': '+incdir+inc\nb.v\n',
  'rtl/b.v': '`include "defs.vh"\n',
  'rtl/inc/defs.vh': '',
};

test('studies and candidates are projects with true inputs, and a broken study fails alone', async () => {
  const ws = nxWorkspace(files);
  const { graph } = JSON.parse((await nx(ws, 'graph', '--print')).stdout);
  expect(
    Object.keys(graph.nodes)
      .filter((name) => /^(good|large|broken|unreadable)/.test(name))
      .sort(),
  ).toEqual([
    'broken',
    'good',
    ...['1_m-1', '1_m-2', '2_m-1', '2_m-2'].map((name) => `good-n-${name}`),
    'large',
    'unreadable',
  ]);
  const targets = (project) => graph.nodes[project].data.targets;
  expect(targets('good').sim).toMatchObject({
    cache: false,
    outputs: expect.arrayContaining(['{workspaceRoot}/results/good/summary.json']),
  });
  expect(targets('good').sim.dependsOn).toBeUndefined();
  expect(targets('good-n-1_m-1').sim.dependsOn).toEqual([{ target: 'lint', params: 'forward' }]);
  expect(targets('rtl').generate.inputs).toEqual(['{workspaceRoot}/studies/rtl/study.yaml']);

  const affected = await nx(ws, 'show', 'projects', '--affected', '--files=rtl/inc/defs.vh', '--json');
  expect(JSON.parse(affected.stdout).sort()).toEqual(['rtl', 'rtl-default']);

  const broken = await nx(ws, 'run', 'broken:sim');
  expect(broken).toMatchObject({
    exitCode: 1,
    text: expect.stringContaining('studies/broken/study.yaml:2:16: unknown tool "comand"'),
  });
  expect(broken.text).not.toMatch(/^\s+at /m);
  expect((await nx(ws, 'run', 'twin:screen')).text).toContain('are both named "twin"');
});

test('nx and the command share one store, the same .env files and the same flags', async (context) => {
  requires(context, 'bwrap');
  const ws = nxWorkspace(files);
  const summary = (folder = '') => JSON.parse(ws.read(`results/good/${folder}summary.json`));

  // The violation in lint satisfies `needs`, although Nx runs lint as a task of its own.
  await nx(ws, 'run', 'good-n-2_m-1:sim', '--jobs=1');
  expect(ws.read('results/good/partial/artifacts/n-2_m-1/sim/out')).toBe('2 1 project\n');

  expect((await nx(ws, 'run', 'good:sim', '--candidate=n=1,m=2')).exitCode).toBe(0);
  expect(summary('partial/').candidates.map(({ name }) => name)).toEqual(['n-1_m-2']);
  expect((await ws.screen('good')).counts).toMatchObject({ executed: 2, reused: 4 });

  await nx(ws, 'reset');
  expect((await nx(ws, 'run', 'good:screen')).exitCode).toBe(0);
  expect(summary().counts).toMatchObject({ executed: 0, reused: 6 });
});
