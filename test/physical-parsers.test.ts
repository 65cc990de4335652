import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import nextpnr from '../tools/wrappers/nextpnr.js';
import opensta from '../tools/wrappers/opensta.js';
import qflow from '../tools/wrappers/qflow.js';
import smtbmc from '../tools/wrappers/smtbmc.js';
import { corpus, requires } from './support/system.js';

function borrow(tool, log: string, files: Record<string, string> = {}) {
  const paths = Object.keys(files);
  return tool.parseFiles({ exitCode: 0, log, paths, text: (path: string) => files[path] }, paths);
}

const failure = (outcome: string, reason: RegExp) =>
  expect.objectContaining({ outcome, message: expect.stringMatching(reason) });

test('the reports of another OpenSTA give their slack and power once their unit is known', (context) => {
  requires(context, corpus);
  const read = (kind: string) => readFileSync(`${corpus}/openroad/openlane-signoff/33-rcx_sta.${kind}.rpt`, 'utf8');
  const files = { summary: read('summary'), max: read('max'), power: read('power') };
  expect(borrow(opensta, '', { ...files, units: ' time 1ns\n' })).toEqual({
    metrics: { slack: 7.79, hold_slack: 0.5, tns: 0, power: 4.91e-4 },
    violations: [],
  });
  expect(borrow(opensta, '', { ...files, units: 'time 1ps\n' }).metrics.slack).toBe(0.00779);
  expect(() => borrow(opensta, '', files)).toThrow(failure('parser-failure', /unit of time/));
});

test('a report of OpenSTA without a clock, or after an error, gives no number', () => {
  const report = (text: string) => () => borrow(opensta, `time 1ns\n${text}\n`);
  expect(report('tns 0.00\nworst slack INF')).toThrow(failure('setup-failure', /no path/));
  expect(report('wns 0.00\ntns 0.00')).toThrow(failure('incomplete', /without a clock/));
  expect(report('Error: run.tcl, 3 no such command\nworst slack 1.00')).toThrow(failure('tool-failure', /run\.tcl/));
  expect(report('worst slack max -0.25')().violations).toEqual(['setup slack is -0.25 ns']);
});

test("nextpnr's estimate from before routing is no result, and neither is half a report", () => {
  const estimate = "Info: Max frequency for clock 'clk': 200.00 MHz (PASS at 50.00 MHz)\n";
  expect(() => borrow(nextpnr, estimate)).toThrow(failure('incomplete', /did not finish routing/));
  expect(() => borrow(nextpnr, '', { 'report.json': '{"fmax": {' })).toThrow(failure('incomplete', /cut short/));
});

test("a DEF file's area and wires are measured, and only qrouter's last verdict counts", () => {
  const layout = `UNITS DISTANCE MICRONS 100 ;
DIEAREA ( -100 0 ) ( 900 500 ) ;
NETS 1 ;
- a ( PIN a ) ( gate A )
+ ROUTED metal1 ( 0 0 ) ( 300 * ) M2_M1
  NEW metal2 ( 300 0 ) ( * 200 ) ( 250 * ) ;
END NETS
END DESIGN
`;
  const log = 'Failed net routes: 3\nFinal: No failed routes!\n';
  expect(borrow(qflow, log, { 'a.def': layout }).metrics).toEqual({ die_area: 50, wirelength: 5.5, unrouted: 0 });
  expect(() => borrow(qflow, 'No failed routes!\n', { 'a.def': layout })).toThrow(failure('incomplete', /verdict/));
  expect(() => borrow(qflow, log, { 'a.def': layout.slice(0, -12) })).toThrow(failure('incomplete', /cut short/));
});

test('an induction alone, or a check that was cut short, proves nothing', () => {
  const induction =
    '## Solver: z3\n## Trying induction in step 2..\n## Temporal induction successful.\n## Status: PASSED\n';
  const base = '## Solver: z3\n## Checking assertions in step 0..\n';
  expect(() => borrow(smtbmc, induction)).toThrow(failure('incomplete', /no verdict/));
  expect(() => borrow(smtbmc, base + induction)).toThrow(failure('incomplete', /no verdict/));
  expect(borrow(smtbmc, `${base}## Status: PASSED\n${induction}`).formal).toEqual({ result: 'proof' });
});
