import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { checkUpf } from '../tools/formats/upf-check.js';
import { corpus, requires, temporaryFolder, writeFiles } from './support/system.js';
import { SRAM, viewsIn } from './support/views.js';

const OSU = '/usr/share/qflow/tech/osu018/osu018_stdcells';
const IHP_SRAM = `${corpus}/macro-sets/RM_IHPSG13_1P_256x8_c3_bm_bist/RM_IHPSG13_1P_256x8_c3_bm_bist`;

test("vendors' sets bind as shipped", async (context) => {
  requires(context, corpus, `${OSU}.lib`);
  const [lib, lef, macros] = ['liberty', 'lef', 'macro-sets'].map((folder) => join(corpus, folder));
  const sets = {
    osu: { liberty: `${OSU}.lib`, lef: `${OSU}.lef`, verilog: `${OSU}.v` },
    asap7: { liberty: { ff: `${lib}/asap7/*_FF_*`, tt: `${lib}/asap7/*INVBUF*_TT_*` }, lef: `${lef}/asap7/*` },
    flipFlops: { liberty: `${lib}/asap7/*SEQ*`, lef: `${lef}/asap7/*` },
    ihp: {
      liberty: { typ: `${lib}/ihp*/*stdcell_typ*`, slow: `${lib}/ihp*/*slow*` },
      lef: `${lef}/ihp*/*{tech,stdcell}*`,
    },
    pads: { liberty: `${lib}/ihp*/*_io_*`, lef: `${lef}/ihp*/*_io.lef` },
    ihpSram: { liberty: { typ: `${IHP_SRAM}_typ*`, slow: `${IHP_SRAM}_slow*` }, lef: `${IHP_SRAM}.lef` },
    sky130: { lef: `${lef}/sky130hd/*` },
    openRam: { liberty: `${macros}/sky130*/*.lib`, lef: `${macros}/sky130*/*.lef` },
    hot: { liberty: { hot: `${lib}/sky130-sram-corners/*100C.lib` } },
    power: { upf: `${corpus}/upf/openroad*/mpd_top.upf` },
  };
  const corners = {
    ff: { voltage: '0.77V', temperature: '0C' },
    typ: { voltage: '1.2V', temperature: '25C' },
    slow: { voltage: '1.08V', temperature: '125C' },
    hot: { temperature: '100C' },
  };
  const report = await viewsIn(temporaryFolder(), sets, corners).bind();
  expect(report.sets.flatMap(({ problems }) => problems)).toEqual([]);
  expect(report.sets.map(({ cells }) => cells)).toEqual([32, 37, 33, 84, 14, 1, 437, 2, 1, 0]);
});

test('real UPF files are refused for the supplies and domains that they lack', (context) => {
  requires(context, corpus);
  const folder = join(corpus, 'upf/upf-insight');
  const problems = (...names: string[]) => {
    const files = names.map((path) => ({ path, text: readFileSync(join(folder, path), 'utf8') }));
    return checkUpf(files, { top: '', modules: {} }).problems.join('\n');
  };
  for (const name of readdirSync(join(folder, 'cpu_subsys'))) expect(problems(`cpu_subsys/${name}`)).toBe('');
  expect(problems('example.broken.upf')).toMatch(/PD_GHOST[^]*nope_ret/);
  expect(problems('user_coverage_example.upf')).toContain('names VDDH,');
  expect(problems('example.syn_ref_bad.upf')).toContain('never closed');
});

const rename = (found: string) => found.replace(/\b(clk|we|addr|din|dout|A_\w+|[A-D])\b/g, '$1_x');
const turn = (found: string) => found.replace(/input|output/i, (word) => (/^i/i.test(word) ? 'output' : 'input'));
const drop = () => '';
const widen = (found: string) => found.replace(/\d+/, (number) => String(Number(number) + 1));
const LEF_PIN = /PIN (?!V|vdd|gnd)(\S+)\s[^]*?END \1(?=\s)/g;

/** Each match of a pattern is a place where the change makes a view differ from the others. */
const MUTATIONS: Record<string, Array<[RegExp, (found: string) => string]>> = {
  liberty: [
    [/direction *: *(input|output)/g, turn],
    [/\b(pin|bus) ?\((clk|we|addr|din|dout|A_\w+|[A-D])\)/g, rename],
    [/bit_(width|from|to) *: *\d+/g, widen],
  ],
  lef: [
    [/DIRECTION (INPUT|OUTPUT)/g, turn],
    [LEF_PIN, drop],
    [/MACRO (?!FILL)\S+\s[^]*?(?= +PIN )/g, (found) => `${found} PIN extra DIRECTION INPUT ; END extra\n`],
  ],
  verilog: [
    [/^(input|output) +\w+ *;|(input|output) wire/gm, turn],
    [/^input +[A-D] *;|input wire (clk|we),/gm, rename],
    [/^input +\w+ *;|input wire (clk|we),/gm, (found) => found.replace(/\w+ *[;,]/, '[1:0] $&')],
  ],
};

test.for<[string, string[], () => Record<string, string>]>([
  ['a macro', [], () => ({ liberty: SRAM['typ.lib'], lef: SRAM['sram.lef'], verilog: SRAM['sram.v'] })],
  ['a cell library', [`${OSU}.lib`], () => read({ liberty: `${OSU}.lib`, lef: `${OSU}.lef`, verilog: `${OSU}.v` })],
  ["a vendor's memory", [corpus], () => read({ liberty: `${IHP_SRAM}_typ_1p20V_25C.lib`, lef: `${IHP_SRAM}.lef` })],
])('every seeded mutation of a pin, width or direction of %s is caught', async ([, needs, load], context) => {
  requires(context, ...needs);
  const texts = load();
  const [folder, memo] = [temporaryFolder(texts), new Map()];
  const set = Object.fromEntries(Object.keys(texts).map((kind) => [kind, kind]));
  const bind = async () => (await viewsIn(folder, { set }, {}, { memo }).bind()).sets[0]!.problems;
  expect(await bind()).toEqual([]);
  for (const [kind, text] of Object.entries(texts)) {
    const places = MUTATIONS[kind]!.flatMap(([pattern, change]) =>
      [...text.matchAll(pattern)].map((match) => ({ match, change })),
    );
    const [chosen] = fc.sample(fc.shuffledSubarray(places, { minLength: Math.min(40, places.length) }), {
      seed: 4,
      numRuns: 1,
    });
    expect(chosen!.length).toBeGreaterThan(5);
    for (const { match, change } of chosen!.slice(0, 40)) {
      writeFiles(folder, {
        [kind]: text.slice(0, match.index) + change(match[0]) + text.slice(match.index + match[0].length),
      });
      expect((await bind()).join('\n'), `${kind} at ${match.index}: ${match[0]}`).toMatch(
        new RegExp(`^pin .* ${kind}:\\d+`, 'm'),
      );
    }
    writeFiles(folder, texts);
  }
});

function read(paths: Record<string, string>) {
  return Object.fromEntries(Object.entries(paths).map(([kind, path]) => [kind, readFileSync(path, 'utf8')]));
}
