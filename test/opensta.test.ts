import { expect, test } from 'vitest';
import { expectRefusals, osu, valueOf } from './support/physical.js';
import { corpus, requires } from './support/system.js';
import { study } from './support/workspace.js';

/** Two registers with an inverter between them. */
const pipe = (second = 'DFFPOSX1 second (.CLK(clk), .D(b), .Q(y));', gate = 'INVX1 gate (.A(q), .Y(b));') => `
module pipe (clk, other, a, y);
  input clk, other, a;
  output y;
  wire q, b;
  DFFPOSX1 first (.CLK(clk), .D(a), .Q(q));
  ${gate}
  ${second}
endmodule
`;

const spef = (...nets: Array<[net: string, from: string, to: string]>) => `*SPEF "IEEE 1481-1998"
*DESIGN "pipe"\n*DATE ""\n*VENDOR ""\n*PROGRAM ""\n*VERSION ""\n*DESIGN_FLOW ""
*DIVIDER /\n*DELIMITER :\n*BUS_DELIMITER [ ]\n*T_UNIT 1 NS\n*C_UNIT 1 PF\n*R_UNIT 1 OHM\n*L_UNIT 1 HENRY
${nets.map(([net, from, to]) => `*D_NET ${net} 0.1\n*CAP\n1 ${to} 0.1\n*RES\n1 ${from} ${to} 10\n*END\n`).join('')}`;

const files = {
  'pipe.v': pipe(),
  'two clocks.v': pipe('DFFPOSX1 second (.CLK(other), .D(b), .Q(y));'),
  'half.v': pipe('DFFNEGX1 second (.CLK(clk), .D(b), .Q(y));'),
  'unknown.v': pipe(undefined, 'SLOWGATE gate (.A(q), .Y(b));'),
  'hollow.v': `module SLOWGATE (A, Y); input A; output Y; endmodule ${pipe(undefined, 'SLOWGATE gate (.A(q), .Y(b));')}`,
  'pin.v': pipe(undefined, 'INVX1 gate (.IN(q), .Y(b));'),
  'empty.sdc': '# nothing\n',
  'port.sdc': 'create_clock -name c -period 1 [get_ports clock]\n',
  'tcl.sdc': 'create_clock -period 1 clk\nset_clock_uncertanty 0.9 clk\n',
  'dropped.sdc': 'create_clock -period 1 clk\nset_input_delay -clock clk 0.9 [get_ports aa]\n',
  'false.sdc': 'create_clock -period 1 clk\nset_false_path -from [get_clocks clk]\n',
  'hold.sdc': 'create_clock -period 1 clk\nset_clock_uncertainty -hold 0.8 clk\n',
  'ps.sdc': '\ufeffset_units -time ps\r\ncreate_clock \\\r\n  -period 1000 clk',
  'both.sdc': 'create_clock -period 1 clk\ncreate_clock -period 2 other\n',
  'with wires.spef': spef(['q', 'first:Q', 'gate:A'], ['b', 'gate:Y', 'second:D'], ['y', 'second:Q', 'y']),
  'partial.spef': spef(['q', 'first:Q', 'gate:A']),
  'renamed.spef': spef(['q', 'DFFPOSX1_1:Q', 'gate:A'], ['b', 'gate:Y', 'second:D'], ['y', 'second:Q', 'y']),
};

const clock = (period: string, port = 'clk') => ({ clock: { port, period } });

function timing(stages: Record<string, object>) {
  const common = { tool: 'opensta', views: ['cells'], netlist: 'pipe.v', top: 'pipe' };
  const all = Object.entries(stages).map(([name, stage]) => [name, { ...common, ...stage }]);
  const views = { cells: { liberty: `${osu}.lib` }, loaded: { liberty: `${osu}.lib`, driver: 'INVX1', load: '500fF' } };
  return study(JSON.stringify({ views, stages: Object.fromEntries(all) }), files);
}

test('OpenSTA reports slack, frequency and power, and missed timing is a violation that is reused', async (context) => {
  requires(context, 'bwrap', 'sta', `${osu}.lib`);
  const space = timing({
    met: clock('1ns'),
    missed: clock('200ps'),
    half: { netlist: 'half.v', ...clock('4ns') },
    picoseconds: { sdc: 'ps.sdc' },
    hold: { sdc: 'hold.sdc' },
    clocks: { netlist: 'two clocks.v', sdc: 'both.sdc' },
    wired: { spef: 'with wires.spef', ...clock('1ns') },
    loaded: { views: ['loaded'], ...clock('1ns') },
    busy: { activity: 1, ...clock('1ns') },
  });
  const run = await space.screen();
  const slack = valueOf(run, 'met', 'slack');
  expect(run.stage('met')).toMatchObject({
    outcome: 'complete',
    metrics: { slack: { unit: 'ns' }, tns: { value: 0 }, fmax: { unit: 'MHz' }, power: { unit: 'W' } },
  });
  expect(run.record('met').warnings).toEqual([]);
  expect(run.artifact('met', 'timing.rpt')).toContain(`${slack.toFixed(4)}   slack (MET)`);
  expect(valueOf(run, 'met', 'fmax')).toBeCloseTo(1000 / (1 - slack), 0);

  expect(run.stage('missed').outcome).toBe('violation');
  expect(valueOf(run, 'missed', 'slack')).toBeCloseTo(slack - 0.8, 5);
  expect(valueOf(run, 'missed', 'tns')).toBeLessThanOrEqual(slack - 0.799);
  expect(valueOf(run, 'missed', 'fmax')).toBeCloseTo(valueOf(run, 'met', 'fmax'), 0);

  // The path has half a period, so each ns of slack is worth two of period.
  expect(valueOf(run, 'half', 'fmax')).toBeCloseTo(1000 / (4 - 2 * valueOf(run, 'half', 'slack')), 0);
  expect(valueOf(run, 'picoseconds', 'slack')).toBeCloseTo(slack, 5);
  expect(run.stage('hold').outcome).toBe('violation');
  expect(valueOf(run, 'hold', 'hold_slack')).toBeLessThan(0);
  expect(run.stage('clocks').outcome).toBe('complete');
  expect(valueOf(run, 'clocks', 'fmax')).toBe('unreported');
  expect(valueOf(run, 'wired', 'slack')).toBeLessThan(slack - 0.1);
  expect(valueOf(run, 'loaded', 'slack')).toBeLessThan(slack - 0.1);
  expect(valueOf(run, 'busy', 'power')).toBeGreaterThan(valueOf(run, 'met', 'power'));

  expect((await space.screen()).counts.executed).toBe(0);
});

test('whatever would leave a path untimed is refused, although OpenSTA exits 0', async (context) => {
  requires(context, 'bwrap', 'sta', `${osu}.lib`);
  const run = await timing({
    none: {},
    empty: { sdc: 'empty.sdc' },
    port: clock('1ns', 'clock'),
    sdc_port: { sdc: 'port.sdc' },
    second: { netlist: 'two clocks.v', ...clock('1ns') },
    tcl: { sdc: 'tcl.sdc' },
    dropped: { sdc: 'dropped.sdc' },
    no_path: { sdc: 'false.sdc' },
    cell: { netlist: 'unknown.v', ...clock('1ns') },
    hollow: { netlist: 'hollow.v', ...clock('1ns') },
    pin: { netlist: 'pin.v', ...clock('1ns') },
    top: { top: 'pipe; puts [exit]', ...clock('1ns') },
    partial: { spef: 'partial.spef', ...clock('1ns') },
    renamed: { spef: 'renamed.spef', ...clock('1ns') },
  }).screen();
  expectRefusals(run, {
    none: ['invalid-request', /no clock/],
    empty: ['setup-failure', /define no clock/],
    port: ['setup-failure', /clock port clock is not/],
    sdc_port: ['setup-failure', /'clock' not found/],
    second: ['setup-failure', /registers have no clock/],
    tcl: ['setup-failure', /tcl\.sdc, 2 .*set_clock_uncertanty/],
    dropped: ['setup-failure', /'aa' not found/],
    no_path: ['setup-failure', /cover no path/],
    cell: ['setup-failure', /has the cell SLOWGATE/],
    hollow: ['setup-failure', /SLOWGATE is an empty module/],
    pin: ['setup-failure', /port IN not found/],
    top: ['setup-failure', /pipe; puts \[exit\]/],
    partial: ['setup-failure', /SPEF file does not match.*no wire/],
    renamed: ['setup-failure', /SPEF file does not match.*DFFPOSX1_1/],
  });
});

test('a period means the same on a ps and an ns library, and each corner has its own slack', async (context) => {
  requires(context, 'bwrap', 'sta', corpus);
  const asap7 = `${corpus}/liberty/asap7/asap7sc7p5t`;
  const ihp = `${corpus}/liberty/ihp-sg13g2/sg13g2_stdcell`;
  const ring = (flop: string, inverter: string) =>
    `module ring (clk, y); input clk; output y; wire d; ${flop} ${inverter} gate (.A(y), .Y(d)); endmodule\n`;
  const run = await study(
    `
corners: { typ: { voltage: 1.2V }, slow: { voltage: 1.08V } }
views:
  asap7: { liberty: ['${asap7}_INVBUF_RVT_TT_nldm_220122.lib.gz', '${asap7}_SEQ_RVT_TT_nldm_220123.lib.gz'] }
  ihp: { liberty: { typ: '${ihp}_typ_1p20V_25C.lib.gz', slow: '${ihp}_slow_1p08V_125C.lib.gz' } }
stages:
  ps: { tool: opensta, views: [asap7], netlist: asap7.v, top: ring, clock: { port: clk, period: 5ns } }
  units: { tool: opensta, views: [asap7], netlist: asap7.v, top: ring, sdc: ns.sdc }
  ns:
    tool: opensta
    views: [ihp]
    each: { corner: [typ, slow] }
    corner: $corner
    netlist: ihp.v
    top: ring
    clock: { port: clk, period: 5000ps }
  wrong: { tool: opensta, views: [asap7], netlist: ihp.v, top: ring, clock: { port: clk, period: 5ns } }
`,
    {
      'asap7.v': ring('DFFHQNx1_ASAP7_75t_R flop (.CLK(clk), .D(d), .QN(y));', 'INVx1_ASAP7_75t_R'),
      'ihp.v': ring("sg13g2_dfrbp_1 flop (.CLK(clk), .D(d), .Q(y), .RESET_B(1'b1));", 'sg13g2_inv_1'),
      'ns.sdc': 'set_units -time 1.0ns\ncreate_clock -period 5 clk\n',
    },
  ).screen();
  expect(run.stage('ps').outcome).toBe('complete');
  expect(valueOf(run, 'ps', 'slack')).toSatisfy((slack) => slack > 4.9 && slack < 4.99);
  expect(valueOf(run, 'units', 'slack')).toBeCloseTo(valueOf(run, 'ps', 'slack'), 5);
  const [typical, slow] = run.stage('ns').members.map(({ metrics }) => metrics.slack.value);
  expect(typical).toSatisfy((slack) => slack > 4.5 && slack < 4.9);
  expect(slow).toBeLessThan(typical - 0.05);
  expectRefusals(run, { wrong: ['setup-failure', /has the cell sg13g2_/] });
  const complete = run.records.filter(({ stage, outcome }) => outcome === 'complete' && stage !== 'units');
  expect(complete.map(({ warnings }) => warnings)).toEqual([[], [], []]);
});
