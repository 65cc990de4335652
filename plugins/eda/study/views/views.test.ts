import { existsSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { sha256 } from '../../../../cache/hash.js';
import { temporaryFolder, writeFiles } from '../../../../test/support/system.js';
import { CORNERS, SRAM, SRAM_SET, viewsIn } from '../../../../test/support/views.js';
import { formatBindReport } from './format.js';

type Name = keyof typeof SRAM;
const edited = (name: Name, from: string | RegExp, to: string) => ({ [name]: SRAM[name].replace(from, to) });
const lockOf = (folder: string) => readFileSync(join(folder, 'views.lock'), 'utf8');
const use = (folder: string, options = {}) => viewsIn(folder, { sram: SRAM_SET }, CORNERS, options).use('sram', 'typ');

async function bind(files = {}, set = {}) {
  const folder = temporaryFolder({ ...SRAM, ...files });
  const report = await viewsIn(folder, { sram: { ...SRAM_SET, ...set } }).bind();
  return { folder, report, ...report.sets[0]! };
}

describe('bind', () => {
  test('passes consistent views, with nothing unchecked', async () => {
    const { report, folder } = await bind();
    expect(report.sets).toEqual([{ name: 'sram', changed: true, cells: 1, problems: [], waived: [], unchecked: [] }]);
    expect(formatBindReport(report)).toContain('sram: 1 cell, bound');
    expect(JSON.parse(lockOf(folder)).sets.sram['liberty@slow slow.lib']).toBe(sha256(SRAM['slow.lib']));
    expect((await bind({}, { defines: { USE_POWER_PINS: true } })).problems).toEqual([]);
  });

  test.for<[Name, string | RegExp, string, string]>([
    [
      'sram.v',
      'WIDTH = 4',
      'WIDTH = 8',
      'pin din of sram has 4 bits [3:0] in typ.lib:16 but 8 bits [7:0] in sram.v:13',
    ],
    ['sram.v', 'input wire we', 'output wire we', 'we of sram is an input in typ.lib:14 but output in sram.v:11'],
    ['sram.v', 'wire clk,', 'wire clk, test,', 'pin test of sram is in sram.v:10 but not in typ.lib:8 [sram/test]'],
    ['sram.lef', /PIN din\[1][^]*?END din\[1]/, '', 'in typ.lib:16 but 3 bits [3:2, 0] in sram.lef:24'],
    ['sram.lef', /VSS!/g, 'GND', 'supply VSS of sram is in typ.lib:12 but not in sram.lef:3'],
    ['sram.lef', 'INPUT ;', 'INPUT ; USE POWER ;', 'clk of sram is a signal in typ.lib:13 but a supply in sram.lef:6'],
    ['slow.lib', 'cell (sram)', 'cell (other)', 'cell sram is in typ.lib:8 but not in slow.lib [sram]'],
    ['slow.lib', 'bit_width : 4', 'bit_width : 5', 'whose bit_width 5 is not that of its bits'],
    ['slow.lib', '125;', '85;', 'temperature is 85C in slow.lib:6 but corners.slow in study.yaml declares 125C'],
    ['sram.upf', '{core}', '{cor}', 'sram.upf:2: create_power_domain -elements names cor, but module sram (sram.v:2)'],
    [
      'sram.upf',
      'core/q',
      'core/z',
      'sram.upf:10: set_isolation -elements names core/z, but module sram_core (sram.v:19)',
    ],
    ['sram.upf', '{VDD VSS}', '{VDD VSS VCC}', 'sram.upf:4: create_supply_port names VCC'],
    ['sram.upf', 'net VDD -primary', 'net VDDA -primary', 'names VDDA, but no earlier command creates this supply net'],
    ['sram.upf', /[^]*/, '', 'sram.upf is empty'],
    ['sram.upf', 'top sram', 'top rom', 'set_design_top names rom'],
    ['sram.upf', /$/, 'source more.upf', 'sram.upf loads more.upf, which is missing'],
    ['typ.lib', /}\s*$/, '', 'the file is cut short: it ends inside library (sram_typ) of line 2'],
  ])('refuses %s with %s changed, and writes no lock', async ([name, from, to, message]) => {
    const { problems, folder, report } = await bind(edited(name, from, to));
    expect(problems.join('\n')).toContain(message);
    expect([report.passed, existsSync(join(folder, 'views.lock'))]).toEqual([false, false]);
  });

  test('reads gzipped, Windows and globbed files alike, and refuses a cut-short archive', async () => {
    const windows = Object.entries(SRAM).map(([name, text]) => [name, `\uFEFF${text.replaceAll('\n', '\r\n')}`]);
    const zipped = gzipSync(SRAM['sram.lef']);
    const { problems, unchecked } = await bind({ ...Object.fromEntries(windows), 'a.gz': zipped }, { lef: '*.gz' });
    expect([problems, unchecked]).toEqual([[], []]);
    const cut = await bind({ 'a.gz': zipped.subarray(0, -4) }, { lef: 'a.gz' });
    expect(cut.problems[0]).toContain('a.gz cannot be unzipped');
  });

  test('records a waiver, and refuses one that waives nothing', async () => {
    const waive = { 'sram/w*': 'erratum 7' };
    const { problems, waived } = await bind(edited('sram.v', 'input wire we', 'inout wire we'), { waive });
    expect([problems, waived]).toEqual([[], [expect.stringMatching(/sram.v:11 \[sram\/we]: erratum 7$/)]]);
    expect((await bind({}, { waive })).problems).toEqual(['the waiver sram/w* matches no inconsistency: remove it']);
  });

  test('applies parameters, and reports options and files that name nothing', async () => {
    const wide = edited('sram.v', 'WIDTH = 4', 'WIDTH = 8');
    expect((await bind(wide, { parameters: { WIDTH: 4 } })).problems).toEqual([]);
    const { problems, unchecked } = await bind({}, { parameters: { W: 4 }, driver: 'BUF', dont_use: '*dly*' });
    expect([...problems, ...unchecked].join('\n')).toMatch(/parameter W\n.*driver BUF.*\ndont_use \*dly\*/);
    expect((await bind({}, { lef: 'lef/*' })).problems).toEqual(['the lef view lef/* matches no file']);
  });

  test('reports a width that it cannot evaluate as unchecked', async () => {
    const { problems, unchecked } = await bind(edited('sram.v', '$clog2(WORDS)', 'log(WORDS)'));
    expect([problems, unchecked]).toEqual([[], [expect.stringContaining('sram.v:12: the width of pin addr')]]);
  });
});

describe('the lock', () => {
  test('says which view moved, which did not, and how to bind again', async () => {
    const { folder } = await bind();
    writeFiles(folder, edited('sram.v', 'A small', 'A tiny'));
    await expect(use(folder)).rejects.toMatchObject({
      outcome: 'setup-failure',
      message: expect.stringMatching(/sram.v \(verilog\) changed, but typ.lib .* did not change.*`nx run s:bind`/s),
    });
    await viewsIn(folder, { sram: SRAM_SET }).bind();
    expect((await use(folder)).verilog).toEqual(['sram.v']);
  });

  test('covers files that a view includes', async () => {
    const included = { 'sram.v': '`include "inc/body.vh"', 'inc/body.vh': SRAM['sram.v'] };
    const { folder } = await bind({ ...included, 'sram.upf': 'source p.upf', 'p.upf': SRAM['sram.upf'] });
    expect(await use(folder)).toMatchObject({ verilog: ['sram.v'], upf: ['sram.upf'] });
    writeFiles(folder, { 'inc/body.vh': '', 'p.upf': '' });
    await expect(use(folder)).rejects.toThrow('inc/body.vh (verilog) changed, p.upf (upf) changed');
  });

  test('is the same wherever the files lie, and holds for a renamed file', async () => {
    const { folder } = await bind();
    const pdk = temporaryFolder(SRAM);
    expect(lockOf((await bind({}, { lef: `${pdk}/*.lef`, verilog: `${pdk}/sram.v` })).folder)).toBe(lockOf(folder));
    renameSync(join(folder, 'sram.lef'), join(folder, 'b.lef'));
    expect((await viewsIn(folder, { sram: { ...SRAM_SET, lef: 'b.lef' } }).use('sram', 'typ')).lef).toEqual(['b.lef']);
    await expect(viewsIn(folder, { sram: { verilog: 'sram.v' } }).use('sram', 'typ')).rejects.toThrow('was removed');
  });

  test('is written by a first local run alone, for every set that it uses', async () => {
    const folder = temporaryFolder(SRAM);
    await expect(use(folder, { lock: 'require' })).rejects.toThrow('views.lock is missing');
    await use(folder, { lock: 'ignore-missing' });
    expect(existsSync(join(folder, 'views.lock'))).toBe(false);
    const views = viewsIn(folder, { a: SRAM_SET, b: { lef: 'sram.lef' } });
    await Promise.all([views.use('a', 'typ'), views.use('b', undefined)]);
    expect(Object.keys(JSON.parse(lockOf(folder)).sets)).toEqual(['a', 'b']);
  });

  test('survives Windows, explains a merge conflict, and is left alone if newer', async () => {
    const { folder } = await bind();
    const lock = lockOf(folder);
    writeFiles(folder, { 'views.lock': `\uFEFF${lock.replaceAll('\n', '\r\n')}` });
    await use(folder, { lock: 'require' });
    writeFiles(folder, { 'views.lock': lock.replace('\n', '\n<<<<<<< HEAD\n') });
    await expect(use(folder)).rejects.toThrow(/views.lock:2 has an unresolved merge conflict.*s:bind/);
    await viewsIn(folder, { sram: SRAM_SET }).bind();
    expect(lockOf(folder)).toBe(lock);
    const newer = lock.replace('"format": 1', '"format": 2');
    writeFiles(folder, { 'views.lock': newer });
    await expect(use(folder)).rejects.toThrow('newer nx-eda');
    expect([(await viewsIn(folder, { sram: SRAM_SET }).bind()).passed, lockOf(folder)]).toEqual([false, newer]);
  });
});

describe('use', () => {
  test('gives the Liberty files of a corner, and refuses any other corner', async () => {
    const views = viewsIn(temporaryFolder(SRAM), { sram: SRAM_SET, one: { liberty: 'typ.lib' } });
    expect((await views.use('sram', 'slow')).liberty).toMatchObject([
      { path: 'slow.lib', library: { timeUnit: '1ns' } },
    ]);
    const cornerless = await views.use('sram', undefined);
    expect(cornerless.lef).toHaveLength(1);
    expect(() => cornerless.liberty).toThrow('names no `corner`');
    await expect(views.use('sram', 'fast')).rejects.toThrow('none for the corner fast');
    await views.use('one', 'typ');
    await expect(views.use('one', 'slow')).rejects.toThrow('the voltage is 1.2V in typ.lib:5');
  });

  test('reads no file again while its digest is unchanged, and remembers none that changed under it', async () => {
    const folder = temporaryFolder(SRAM);
    const fixed = { memo: new Map(), digestOf: (path: string) => sha256(SRAM[path.slice(folder.length + 1) as Name]) };
    const first = await use(folder, fixed);
    writeFiles(folder, Object.fromEntries(Object.entries(SRAM).map(([name, text]) => [name, `${text}\n`])));
    expect(await use(folder, fixed)).toEqual(first);
    await expect(use(folder, { ...fixed, memo: new Map() })).rejects.toThrow('changed during this run');
  });
});
