import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { repository } from './support/system.js';
import { workspace } from './support/workspace.js';
import { yosysStudy } from './support/yosys.js';

function shipped(folders) {
  const created = workspace();
  for (const [to, from] of Object.entries(folders))
    cpSync(join(repository, from), created.path(to), { recursive: true });
  // As in CI, where a missing or stale views.lock is refused.
  created.env.CI = 'true';
  return created;
}

test('the main study runs, then executes nothing, and its proof notices a broken FIFO', async () => {
  const space = shipped({ 'studies/study': 'studies/study' });
  const first = await space.screen('study');
  expect(first.exitCode).toBe(0);
  expect(first.summary.candidates).toHaveLength(12);
  expect(first.counts).toMatchObject({ executed: 10, gated: 4, failed: 0 });
  for (const { stages } of first.summary.candidates) {
    expect(stages.prove.formal).toEqual({ result: 'proof' });
    if (stages.synth.outcome === 'gated') continue;
    expect(Math.abs(stages.estimate.metrics.area.value / stages.synth.metrics.area.value - 1)).toBeLessThan(0.15);
  }
  expect(first.records.flatMap(({ warnings }) => warnings)).toEqual([]);
  expect((await space.screen('study')).counts).toMatchObject({ executed: 0, reused: 10 });

  space.edit('studies/study/rtl/fifo.v', 'if (push) slots', 'if (in_valid) slots');
  const broken = await space.screen('study', '--stage=prove');
  expect(broken.stage('prove').formal.result).toBe('counterexample');
});

test('the template runs as it is', async () => {
  const space = shipped({ 'studies/s': 'plugins/eda/nx/template', 'studies/s/lib': 'studies/study/lib' });
  const { exitCode, counts } = await space.screen();
  expect({ exitCode, ...counts }).toMatchObject({ exitCode: 0, executed: 4, failed: 0 });
});

test('a comment reruns synthesis and nothing after it; an included or $readmem file reruns it too', async () => {
  const design = { tool: 'yosys', top: 't', sources: 'rtl/*.v' };
  const space = yosysStudy(
    {
      stages: {
        synth: { ...design, views: ['cells'] },
        after: { tool: 'yosys', top: 't', sources: { stage: 'synth', path: 'netlist.v' }, views: ['cells'] },
      },
    },
    {
      'rtl/t.v': `\`include "width.vh"
        module t (input clk, input [1:0] at, output reg [\`WIDTH-1:0] sum);
          function [3:0] plus(input [3:0] a, b); plus = a + b; endfunction
          reg [3:0] rom[0:3];
          initial $readmemh("rom.hex", rom);
          always @(posedge clk) sum <= plus(sum, rom[at]);
        endmodule`,
      'rtl/width.vh': '`define WIDTH 4\n',
      'rtl/unused.vh': '',
      'rtl/rom.hex': '1 7 c 5\n',
    },
  );
  const after = async (file, from, to) => {
    space.edit(`studies/s/rtl/${file}`, from, to);
    const { stage } = await space.screen();
    return [stage('synth').source, stage('after').source, stage('synth').metrics.flip_flops.value];
  };
  expect((await space.screen()).counts).toMatchObject({ executed: 2, failed: 0 });
  expect(await after('t.v', 'module t', `${'// a comment\n'.repeat(95)}module t`)).toEqual(['executed', 'local', 4]);
  expect(await after('unused.vh', '', '`define OTHER\n')).toEqual(['local', 'local', 4]);
  expect(await after('width.vh', '4', '3')).toEqual(['executed', 'executed', 3]);
  expect(await after('rom.hex', '7', '2')).toEqual(['executed', 'executed', 3]);
});

test("a proof reads the files that a macro's model includes or loads", async () => {
  const space = yosysStudy(
    {
      views: { rom: { verilog: 'ip/rom.v' } },
      stages: { prove: { tool: 'yosys', mode: 'prove', top: 't', sources: 't.v', views: ['rom'] } },
    },
    {
      'ip/rom.v': `\`include "width.vh"
        module rom (input at, output [\`WIDTH-1:0] word);
          reg [\`WIDTH-1:0] words[0:1];
          initial $readmemh("rom.hex", words);
          assign word = words[at];
        endmodule`,
      'ip/width.vh': '`define WIDTH 4\n',
      'ip/rom.hex': '1 7\n',
      't.v': 'module t (input at); wire [3:0] word; rom r (at, word); always @* assert (word[0]); endmodule',
    },
  );
  expect((await space.screen()).stage('prove')).toMatchObject({ formal: { result: 'proof' } });
  space.edit('studies/s/ip/rom.hex', '7', '6');
  expect((await space.screen()).stage('prove').formal.result).toBe('counterexample');
});
