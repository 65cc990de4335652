import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, test } from 'vitest';
import openroad from '../tools/wrappers/openroad.js';
import sby from '../tools/wrappers/sby.js';
import vivado from '../tools/wrappers/vivado.js';
import { borrow, corpusText, failure } from './support/replay.js';
import { corpus, requires } from './support/system.js';

const read = (path: string, edit = (text: string) => text) =>
  borrow(openroad, { [path]: edit(corpusText(`openroad/${path}`)) });

describe('OpenROAD', () => {
  beforeEach((context) => requires(context, corpus));
  const ibex = 'orfs-metadata/sky130hd_ibex_metadata-base-ok.json';

  test('reads the last step of a merged file, whose keys are in alphabetical order', () => {
    expect(read(ibex)).toEqual({
      metrics: {
        area: 184431,
        cells: 19577,
        die_area: 304549,
        utilization: 0.614195,
        power: 0.121607,
        slack: -1.29703,
        tns: -251.904,
        wirelength: 715171,
        vias: 137083,
        drc_errors: 0,
      },
      violations: [
        'setup slack is -1.29703 ns',
        '57 pins exceed their slew limit',
        '2 pins exceed their capacitance limit',
      ],
      warnings: [],
      version: 'v2.0-19022-g05f3fd926',
    });
  });

  test('converts the times of a library in ps', () => {
    const { metrics } = read('orfs-metadata/asap7_aes_metadata-base-ok.json');
    expect(metrics).toMatchObject({ slack: -0.0464286, tns: -3.66445, area: 2043.5, power: 0.149057 });
  });

  test('reads a folder of steps in any order, empty ones included', () => {
    const folder = 'openroad/orfs-2022-sky130hd-gcd';
    const names = readdirSync(join(corpus, folder)).filter((name) => name.endsWith('.json'));
    for (const order of [names, names.toReversed()]) {
      const reading = borrow(
        openroad,
        Object.fromEntries(order.map((name) => [name, corpusText(`${folder}/${name}`)])),
      );
      expect(reading.metrics).toMatchObject({ slack: 0.63, area: 4036.3711, wirelength: 11580, power: undefined });
      expect(reading.violations).toEqual([]);
    }
  });

  test('reads numbers in quotes, and guesses no unit for a time', () => {
    const { metrics, violations, warnings } = read('metrics/gcd_asap7.metrics');
    expect(metrics).toMatchObject({ area: 41, wirelength: 1140, drc_errors: 0 });
    expect(metrics?.slack).toBeUndefined();
    expect(violations).toEqual(['setup slack is negative']);
    expect(warnings).toEqual([expect.stringContaining('times are unreported')]);
    const stated = read('metrics/gcd_asap7.metrics', (text) =>
      text.replace('{', '{"run__flow__platform__time_units":"1ps",'),
    );
    expect(stated.metrics?.slack).toBeCloseTo(-0.04795872052, 10);
  });

  test('takes the last value of a repeated key, and the route after antenna repair', () => {
    const repeated = (text: string) => text.replaceAll('route__wirelength__estimated', 'design__instance__count');
    expect(read('metrics/gcd_asap7.metrics', repeated).metrics?.cells).toBe(930.771);
    const { metrics, violations } = read('metrics/aes_sky130hd.metrics');
    expect(metrics?.wirelength).toBe(1626791);
    expect(violations).toEqual(['setup slack is negative', 'hold slack is negative']);
  });

  test('reports what the router left as a violation', () => {
    const dirty = (text: string) =>
      text.replace(/(detailedroute__(route__drc_errors|antenna__violating__nets)": )0/g, '$17');
    expect(read(ibex, dirty).violations).toEqual(
      expect.arrayContaining(['7 design rule violations remain after routing', '7 nets break antenna rules']),
    );
  });

  test('gives no number for an unconstrained design, a step with errors, or a file that is empty or cut short', () => {
    expect(read(ibex, (text) => text.replace('-1.29703', '1e+39'))).toEqual(failure('setup-failure', 'cover no path'));
    const errors = (text: string) => text.replace('"cts__flow__errors__count": 0', '"cts__flow__errors__count": 1');
    expect(read(ibex, errors)).toEqual(failure('tool-failure', '1 errors'));
    expect(read(ibex, (text) => text.slice(0, 9000))).toEqual(failure('incomplete', 'cut short'));
    expect(read('orfs-2022-sky130hd-gcd/2_3_tdms.json')).toEqual(failure('incomplete', 'found no area'));
  });

  test.for([
    ['dpl_check1', 'DPL-0033'],
    ['grt_clock_route_error1', 'STT-0001'],
    ['grt_congestion3', 'GRT-0228'],
  ])('fails on the error in %s whatever the metrics say', ([log, code]) => {
    const files = { 'metrics.json': corpusText(`openroad/${ibex}`), 'run.log': corpusText(`openroad/logs/${log}.ok`) };
    expect(borrow(openroad, files)).toEqual(failure('tool-failure', code!));
  });

  test('reports congestion as a violation and passes other warnings on', () => {
    const files = { 'metrics.json': corpusText('openroad/orfs-2022-sky130hd-gcd/5_2_TritonRoute.json') };
    expect(borrow(openroad, files, corpusText('openroad/logs/grt_congestion1.ok'))).toMatchObject({
      violations: [expect.stringContaining('GRT-0115')],
      warnings: [expect.stringContaining('GRT-0300')],
    });
  });
});

describe('Vivado', () => {
  beforeEach((context) => requires(context, corpus));
  const placed = () => corpusText('vivado/vivado-artix7_top_utilization_placed.rpt');
  const timing = () => corpusText('vivado/vivado-artix7_top_timing_summary_routed.rpt');

  test.for(['\n', '\r\n'])('reads utilization and timing with the line end %j', (end) => {
    const files = { 'u.rpt': placed().replaceAll('\n', end), 't.rpt': timing().replaceAll('\n', end) };
    expect(borrow(vivado, files)).toEqual({
      metrics: { luts: 1009, flip_flops: 920, rams: 0, dsps: 0, slack: -3.463, tns: -4.14, hold_slack: 0.097 },
      violations: ['setup slack is -3.463 ns'],
      warnings: [],
      version: '2019.2',
    });
  });

  test('counts half a block RAM', () => {
    const { metrics } = borrow(vivado, { 'u.rpt': corpusText('vivado/arty_a7_top_utilization_place.rpt') });
    expect(metrics).toEqual({ luts: 8297, flip_flops: 5434, rams: 29.5, dsps: 4 });
  });

  test('gives no number without a clock, with a black box, or for half a report', () => {
    const unclocked = timing().replace(/^ +-3\.463 .*/m, '  NA'.repeat(12));
    const hollow = placed().replace(/(\| Ref Name \| Used \|\n.*\n)/, '$1| sram     |    2 |\n');
    expect(borrow(vivado, { 't.rpt': unclocked })).toEqual(failure('setup-failure', 'cover no path'));
    expect(borrow(vivado, { 'u.rpt': hollow })).toEqual(failure('setup-failure', 'black boxes sram'));
    expect(borrow(vivado, { 'u.rpt': placed().slice(0, 7000) })).toEqual(failure('incomplete', 'cut short'));
    const half = timing().slice(0, timing().indexOf('-3.463') + 4);
    expect(borrow(vivado, { 't.rpt': half })).toEqual(failure('incomplete', 'cut short'));
    expect(borrow(vivado, { 'a.rpt': placed(), 'b.rpt': placed() })).toEqual(failure('parser-failure', 'one report'));
  });

  test('reports registers without a clock and nets without a route as violations', () => {
    const files = {
      't.rpt': timing().replace('0 register/latch pins with no clock', '8 register/latch pins with no clock'),
      'r.rpt': 'Design Route Status\n  # of nets with routing errors.......... :    3 :\n',
    };
    expect(borrow(vivado, files).violations?.slice(1)).toEqual([
      expect.stringContaining('8 register pins have no clock'),
      '3 nets have routing errors',
    ]);
  });

  test.for([
    ['WARNING: [Synth 8-3301] Unused top level parameter/generic N', 'setup-failure'],
    ['CRITICAL WARNING: [Vivado 12-4739] create_clock:No valid object(s) found', 'setup-failure'],
    ["ERROR: [Common 17-345] A valid license was not found for feature 'Synthesis'", 'infrastructure-failure'],
    ['ERROR: [Place 30-58] IO placement is infeasible', 'tool-failure'],
  ])('gives no number after %s', ([line, outcome]) => {
    expect(borrow(vivado, { 'u.rpt': placed(), 'vivado.log': line! })).toEqual(failure(outcome!, line!));
  });
});

/** The lines are those that SymbiYosys printed for a counter. */
function prove(mode: string, lines: string[], cell = 'assert') {
  return borrow(sby, {
    'job/config.sby': `[options]\nmode ${mode}\ndepth 8\n`,
    'job/logfile.txt': lines.map((line) => `SBY 14:59:23 [job] ${line}\n`).join(''),
    'job/model/design_prep.il': `module \\c\n  cell $${cell} \\p\n  end\nend\n`,
  });
}

describe('SymbiYosys', () => {
  const PASS = 'DONE (PASS, rc=0)';

  test('calls a pass a proof only in mode prove', () => {
    expect(prove('prove', [PASS])).toEqual({ metrics: { assertions: 1 }, formal: { result: 'proof' } });
    expect(prove('bmc', [PASS]).formal).toEqual({ result: 'bounded', bound: 8 });
    expect(prove('cover', [PASS], 'cover')).toEqual({ metrics: { covers: 1 } });
  });

  test.for([2, 0])('reports a counterexample, whose exit code may be %i', (code) => {
    const lines = [
      'summary: counterexample trace: job/engine_0/trace.vcd',
      'summary:   failed assertion c.tiny at a.sv:1.106-1.124 step 5',
      `DONE (FAIL, rc=${code})`,
    ];
    expect(prove('bmc', lines)).toMatchObject({
      formal: { result: 'counterexample' },
      violations: ['failed assertion c.tiny at a.sv:1.106-1.124 step 5: see job/engine_0/trace.vcd'],
    });
  });

  test('names each cover statement that was not reached', () => {
    const lines = [
      'summary:   reached cover statement c.hit at a.sv:1.126-1.142 step 6',
      'summary: unreached cover statements:',
      'summary:   c._witness_.check_cover_a_sv_1_7 at a.sv:1.144-1.156',
      'DONE (FAIL, rc=2)',
    ];
    expect(prove('cover', lines, 'cover').violations).toEqual([
      'the cover statement at a.sv:1.144-1.156 is not reached in 8 steps',
    ]);
  });

  test('reports a failed induction and a timeout as unknown', () => {
    const lines = ['summary: engine_0 (smtbmc z3) returned pass for basecase', 'DONE (UNKNOWN, rc=4)'];
    expect(prove('prove', lines).formal).toEqual({ result: 'unknown', bound: 8 });
    expect(prove('prove', ['DONE (TIMEOUT, rc=8)']).formal).toEqual({ result: 'unknown' });
  });

  test('gives no result after an error, without an end, without an assertion or from a contradiction', () => {
    const error = ['ERROR: engine_0: Could not determine aigsmt status.', 'DONE (ERROR, rc=16)'];
    expect(prove('prove', error)).toEqual(failure('tool-failure', 'aigsmt'));
    expect(prove('prove', ['engine_0: smtbmc z3'])).toEqual(failure('incomplete', 'did not finish'));
    expect(prove('prove', [PASS], 'cover')).toEqual(failure('setup-failure', 'no assert statement'));
    const contradiction = ['engine_0: ##   0:00:00  Status: PREUNSAT', 'DONE (ERROR, rc=16)'];
    expect(prove('bmc', contradiction)).toEqual(failure('setup-failure', 'would prove anything'));
  });
});
