import { expect, test } from 'vitest';
import { expectRefusals, osu, valueOf } from './support/physical.js';
import { requires } from './support/system.js';
import { study } from './support/workspace.js';

// Its ports repeat each other, a constant and an input, and one is unused.
const design = `
module mac (input clk, rst, unused, input [3:0] a, b, output reg [7:0] sum, output one, through, output [5:4] twice);
  always @(posedge clk or posedge rst) if (rst) sum <= 0; else sum <= sum + a * b;
  assign {one, through, twice} = {1'b1, a[0], sum[0], sum[0]};
endmodule
`;

const chain = (length: number) => `module chain (input a, output y);
  wire [${length}:0] w;
  assign {w[0], y} = {a, w[${length}]};
  ${Array.from({ length }, (_, at) => `INVX1 g${at} (.A(w[${at}]), .Y(w[${at + 1}]));`).join(' ')}
endmodule
`;

test('qflow lays out a netlist whose wires cost slack, and open nets are a violation with no timing', async (context) => {
  requires(context, 'bwrap', 'yosys', 'sta', 'graywolf', 'qrouter', '/usr/lib/qflow/scripts', `${osu}.lef`);
  const timing = 'tool: opensta, clock: { port: clk, period: 5ns }';
  const run = await study(
    `
views:
  cells: { liberty: ${osu}.lib, lef: ${osu}.lef }
  timing_only: { liberty: ${osu}.lib }
stages:
  synth: { tool: yosys, image: path, top: mac, sources: mac.v, views: [cells] }
  route: { tool: qflow, needs: [synth] }
  again: { tool: qflow, needs: [synth], inputs: [mac.v] }
  sparse: { tool: qflow, needs: [synth], density: 0.6, seed: 2 }
  crowded: { tool: qflow, needs: [synth], layers: 2 }
  same: { tool: yosys, image: path, mode: equiv, top: mac, sources: mac.v, needs: [route], depth: 2 }
  wired: { ${timing}, needs: [route] }
  ideal: { ${timing}, needs: [route], spef: false }
  open: { ${timing}, needs: [crowded] }
  other: { ${timing}, needs: [synth], spef: { stage: route, path: routed.spef } }
  no_lef: { tool: qflow, needs: [synth], views: [timing_only] }
  no_cell: { tool: qflow, netlist: foreign.v, top: foreign, views: [cells] }
  small: { tool: qflow, netlist: small.v, top: chain, views: [cells] }
  tiny: { tool: qflow, netlist: tiny.v, top: chain, views: [cells] }
  unmapped: { tool: qflow, netlist: mac.v, top: mac, views: [cells] }
`,
    {
      'mac.v': design,
      'small.v': chain(8),
      'tiny.v': chain(1),
      'foreign.v': 'module foreign (input a, output y); SLOWGATE g (.A(a), .Y(y)); endmodule\n',
    },
  ).screen();

  expect(run.stage('route')).toMatchObject({ outcome: 'complete', metrics: { unrouted: { value: 0 } } });
  expect(run.record('route').warnings).toEqual([]);
  const area = valueOf(run, 'synth', 'area');
  expect(valueOf(run, 'route', 'die_area')).toSatisfy((die) => die > area && die < 2 * area);
  expect(valueOf(run, 'sparse', 'die_area')).toBeGreaterThan(1.3 * valueOf(run, 'route', 'die_area'));
  expect(run.stage('same').formal.result).toMatch(/proof|bounded/);

  // Each micron of the library's wires adds between 0.03 and 0.1 fF.
  const wires = [...run.artifact('route', 'routed.spef').matchAll(/^\*D_NET \S+ (\S+)/gm)];
  const femtofarads = wires.reduce((sum, [, picofarads]) => sum + 1000 * Number(picofarads), 0);
  expect(femtofarads / valueOf(run, 'route', 'wirelength')).toSatisfy((each) => each > 0.03 && each < 0.1);
  expect(valueOf(run, 'wired', 'slack')).toBeLessThan(valueOf(run, 'ideal', 'slack'));

  expect(run.stage('again').key).not.toBe(run.stage('route').key);
  for (const file of ['layout.def', 'routed.v', 'routed.spef']) {
    expect(run.artifact('again', file), file).toBe(run.artifact('route', file));
  }

  expect(run.stage('small').outcome).toBe('complete');
  expect(run.stage('crowded').outcome).toBe('violation');
  expect(run.artifact('crowded', 'tool.log')).toContain(
    `Final: Failed net routes: ${valueOf(run, 'crowded', 'unrouted')}`,
  );
  expect(valueOf(run, 'crowded', 'wirelength')).toBe('unreported');
  expectRefusals(run, {
    open: ['setup-failure', /no wire for net/],
    other: ['setup-failure', /SPEF file does not match the netlist/],
    no_lef: ['invalid-request', /Liberty and LEF files of osu018/],
    no_cell: ['setup-failure', /has the cell SLOWGATE/],
    tiny: ['setup-failure', /8 standard cells or more/],
    unmapped: ['setup-failure', /not mapped to cells/],
  });
});
