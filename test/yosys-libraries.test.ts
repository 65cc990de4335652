import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { conda, corpus, repository, requires } from './support/system.js';
import { teachingLibrary, yosysStudy } from './support/yosys.js';

const site = { images: { current: { folders: [conda] } } };
const rtl = (name) => readFileSync(join(repository, 'studies/study/rtl', name), 'utf8');
const mac = { tool: 'yosys', top: 'mac', sources: 'mac.v', set: { WIDTH: 3, SUM: 6 } };
const macro = (name, area, pins) => `library (${name}) {
  cell (${name}) { area : ${area}; pin (D) { direction : input; } pin (G) { direction : input; } pin (Q) { direction : output; } ${pins} }
}`;

test('macros, latches and barred cells map as the view sets say', async () => {
  const stage = { tool: 'yosys', top: 't', views: ['cells', 'macro'] };
  const run = await yosysStudy(
    {
      views: {
        macro: { liberty: 'ram.lib' },
        no_nand: { liberty: 'teaching.lib', dont_use: ['NAND*'] },
        loaded: { liberty: 'teaching.lib', driver: 'BUF_X4', load: '190fF' },
      },
      stages: {
        macro: { ...stage, sources: ['macro.v', 'model.v'] },
        latch: { ...stage, sources: 'latch.v', techmap: 'latch-map.v' },
        barred: { ...stage, sources: 'nand.v', views: ['no_nand'] },
        loaded: { ...stage, sources: 'nand.v', views: ['loaded'] },
        no_cells: { ...stage, sources: 'nand.v', views: ['macro'] },
      },
    },
    {
      'ram.lib': macro('ram', 1000.25, ''),
      'macro.v': 'module t (input a, b, output y); ram r (.D(!a), .G(b), .Q(y)); endmodule',
      'model.v': 'module ram (input D, G, output reg Q); always @(posedge G) Q <= D; endmodule',
      'latch.v': 'module t (input a, b, output reg y); always @* if (a) y = b; endmodule',
      'latch-map.v': 'module \\$_DLATCH_P_ (input E, D, output Q); ram held (.D(D), .G(E), .Q(Q)); endmodule',
      'nand.v': 'module t (input a, b, output y); assign y = !(a && b); endmodule',
    },
  ).screen();

  expect(run.stage('macro').metrics).toMatchObject({ area: { value: 1006.25, unit: 'um2' }, cells: { value: 2 } });
  expect(run.stage('latch').metrics.area.value).toBe(1000.25);
  expect(run.stage('barred').metrics.cells.value).toBeGreaterThan(1);
  expect(run.artifact('barred', 'netlist.v')).not.toContain('NAND');
  expect(run.artifact('loaded', 'netlist.v')).toContain('_X4');
  expect(run.stage('no_cells')).toMatchObject({
    outcome: 'setup-failure',
    reason: expect.stringContaining('inverter'),
  });
});

test('native Yosys gives a netlist that equals its RTL, and iCE40 output that comments do not change', async (context) => {
  requires(context, 'yosys', 'bwrap', `${conda}/bin/yosys`);
  const stages = {};
  for (const image of ['path', 'current']) {
    Object.assign(stages, {
      [`synth_${image}`]: { ...mac, image, views: ['cells'], period: '1ns' },
      [`same_${image}`]: { ...mac, image, mode: 'equiv', needs: [`synth_${image}`] },
      [`other_${image}`]: { ...mac, image, mode: 'equiv', needs: [`synth_${image}`], sources: 'subtract.v' },
      [`ice40_${image}`]: { ...mac, image, mode: 'ice40' },
      [`commented_${image}`]: { ...mac, image, mode: 'ice40', sources: 'commented.v' },
    });
  }
  const files = {
    'mac.v': rtl('mac.v'),
    'commented.v': `${'// a comment\n'.repeat(90)}${rtl('mac.v')}`,
    'subtract.v': rtl('mac.v').replace('so_far + product', 'so_far - product'),
  };
  const run = await yosysStudy({ stages }, files, site).screen();

  for (const image of ['path', 'current']) {
    expect(run.stage(`same_${image}`).formal).toEqual({ result: 'proof' });
    expect(run.stage(`other_${image}`).formal).toEqual({ result: 'counterexample', bound: 2 });
    expect(run.stage(`ice40_${image}`).metrics).toMatchObject({ flip_flops: { value: 6 }, rams: { value: 0 } });
    expect(run.artifact(`commented_${image}`, 'netlist.json')).toBe(run.artifact(`ice40_${image}`, 'netlist.json'));
  }
});

test('what a version of Yosys cannot do is refused, and a solver that gives up says unknown', async (context) => {
  requires(context, 'yosys', 'bwrap', `${conda}/bin/yosys`);
  const hard = { tool: 'yosys', mode: 'prove', top: 't', sources: 'hard.v', depth: 1, solver_timeout: '1s' };
  const run = await yosysStudy(
    {
      views: { no_nand: { liberty: 'teaching.lib', dont_use: ['NAND*'] } },
      stages: {
        old: { ...mac, image: 'path', views: ['no_nand'] },
        embedded: hard,
        native: { ...hard, image: 'path' },
        signed: { ...mac, image: 'current', views: ['cells'], top: 't', sources: 'signed.v', set: { N: 200 } },
      },
    },
    {
      'mac.v': rtl('mac.v'),
      'hard.v': 'module t (input [31:0] a, b, c); always @* assert (a * (b + c) == a * b + a * c); endmodule',
      'signed.v': 'module t #(parameter signed [7:0] N = 1) (input a, output y); assign y = !a; endmodule',
    },
    site,
  ).screen();

  expect(run.stage('old')).toMatchObject({ outcome: 'setup-failure', reason: expect.stringContaining('not 0.23') });
  expect(run.stage('embedded').outcome).toBe('invalid-request');
  expect(run.stage('native').formal.result).toBe('unknown');
  expect(run.stage('signed').reason).toContain('which became -56');
});

test('gzipped foundry libraries synthesise without warnings', async (context) => {
  requires(context, corpus, 'bwrap', `${conda}/bin/yosys`);
  const asap7 = (name) => `${corpus}/liberty/asap7/asap7sc7p5t_${name}.lib.gz`;
  const run = await yosysStudy(
    {
      views: {
        ihp: { liberty: `${corpus}/liberty/ihp-sg13g2/sg13g2_stdcell_typ_1p20V_25C.lib.gz`, dont_use: ['*_nand*'] },
        // These two files have no two-input gates, so the teaching library lends its own.
        asap7: { liberty: [asap7('INVBUF_RVT_TT_nldm_220122'), asap7('SEQ_RVT_TT_nldm_220123')] },
        gates: { liberty: 'gates.lib', dont_use: ['INV*', 'BUF*'] },
      },
      stages: {
        ihp: { ...mac, image: 'current', views: ['ihp'] },
        asap7: { ...mac, image: 'current', views: ['asap7', 'gates'] },
      },
    },
    { 'mac.v': rtl('mac.v'), 'gates.lib': `${teachingLibrary.split('cell (DFF_X1)')[0]}}\n` },
    site,
  ).screen();

  for (const name of ['ihp', 'asap7']) {
    expect(run.stage(name), run.stage(name).reason).toMatchObject({ metrics: { flip_flops: { value: 6 } } });
    expect(run.record(name).warnings).toEqual([]);
  }
  expect(run.artifact('ihp', 'netlist.v')).not.toContain('nand');
  for (const cell of [/DFF\w+_ASAP7/, /INV\w+_ASAP7/, /NAND2_X1/])
    expect(run.artifact('asap7', 'netlist.v')).toMatch(cell);
});

test("a design's UPF is checked against each candidate", async () => {
  const run = await yosysStudy(
    {
      parameters: { lanes: [2, 1] },
      stages: {
        synth: { tool: 'yosys', top: 't', sources: 't.v', set: { N: '$lanes' }, views: ['cells'], upf: 't.upf' },
      },
    },
    {
      't.v': `module lane #(parameter W = 1) (input a, output y); assign y = !a; endmodule
        module t #(parameter N = 1) (input [N-1:0] a, output [N-1:0] y);
          for (genvar i = 0; i < N; i++) begin : lanes lane #(.W(2)) unit (a[i], y[i]); end
        endmodule`,
      't.upf': 'set_design_top t\nload_upf domains.upf\n',
      'domains.upf': '# The second lane sleeps.\ncreate_power_domain SLEEPY -elements {lanes[1].unit}\n',
    },
  ).screen();

  expect(run.stage('synth', 0).outcome).toBe('complete');
  expect(run.record('synth', 0).warnings).toEqual([]);
  expect(run.stage('synth', 1).outcome).toBe('setup-failure');
  expect(run.stage('synth', 1).reason).toMatch(/domains.upf:2: .*lanes\[1\].unit/);
});
