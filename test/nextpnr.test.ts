import { expect, test } from 'vitest';
import { expectRefusals, valueOf } from './support/physical.js';
import { requires } from './support/system.js';
import { study } from './support/workspace.js';

const design = `
module count (input clk, output high);
  reg [15:0] n;
  always @(posedge clk) n <= n + 1;
  assign high = n[15];
endmodule
module gate (input a, b, output y);
  assign y = a ^ b;
endmodule
`;

test('nextpnr routes an iCE40 netlist, and missed timing is a violation in a complete return', async (context) => {
  requires(context, 'bwrap', 'yosys', 'nextpnr-ice40');
  const route = 'tool: nextpnr, device: hx1k, package: tq144';
  const pins = 'set_io clk 21\nset_io high 99\nset_io unused_led 98\n';
  const run = await study(
    `
stages:
  count: { tool: yosys, image: path, mode: ice40, top: count, sources: design.v }
  gate: { tool: yosys, image: path, mode: ice40, top: gate, sources: design.v }
  met: { ${route}, needs: [count], frequency: 50MHz }
  again: { ${route}, needs: [count], frequency: 50MHz, inputs: [board.pcf] }
  missed: { ${route}, needs: [count], period: 1ns, pcf: board.pcf }
  free: { ${route}, needs: [gate] }
  no_path: { ${route}, needs: [gate], frequency: 50MHz }
  no_pin: { ${route}, needs: [count], pcf: short.pcf }
  no_net: { ${route}, needs: [count], pcf: clock.pcf }
  own:
    tool: command
    needs: [count]
    run: nextpnr-ice40 --hx1k --package tq144 --json count/netlist.json --pcf board.pcf --freq 1000 --seed 1 || test $? = 1
    inputs: [board.pcf]
    parse: { tool: nextpnr }
`,
    {
      'design.v': design,
      'board.pcf': pins,
      'short.pcf': 'set_io clk 21\n',
      'clock.pcf': `${pins}set_frequency clock 900\n`,
    },
  ).screen();

  expect(run.stage('met')).toMatchObject({ outcome: 'complete', metrics: { ios: { value: 2 }, rams: { value: 0 } } });
  expect(valueOf(run, 'met', 'logic_cells')).toSatisfy((cells) => cells >= 16 && cells < 24);
  expect(valueOf(run, 'met', 'slack')).toBeCloseTo(20 - 1000 / valueOf(run, 'met', 'fmax'), 2);
  expect(run.record('met').versions.tool).toMatch(/\d\.\d/);
  expect(run.stage('again').key).not.toBe(run.stage('met').key);
  expect(run.artifact('again', 'design.asc')).toBe(run.artifact('met', 'design.asc'));

  expect(run.stage('missed').outcome).toBe('violation');
  expect(valueOf(run, 'missed', 'slack')).toBeLessThan(0);
  expect(run.artifact('missed', 'design.asc')).toContain('.device 1k');
  for (const name of ['met', 'missed', 'free']) expect(run.record(name).warnings).toEqual([]);
  expect(run.stage('own').outcome).toBe('violation');
  expect(valueOf(run, 'own', 'fmax')).toBeCloseTo(valueOf(run, 'missed', 'fmax'), 1);

  expect(run.stage('free').outcome).toBe('complete');
  expect(valueOf(run, 'free', 'fmax')).toBe('unreported');
  expectRefusals(run, {
    no_path: ['setup-failure', /covers no path/],
    no_pin: ['tool-failure', /'high' is unconstrained/],
    no_net: ['setup-failure', /'clock' does not exist/],
  });
});
