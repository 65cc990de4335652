import { readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import glob from 'fast-glob';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { loadStudy } from '../dist/plugins/eda/study/study.js';
import { repository, temporaryFolder } from './support/system.js';

async function load(yaml, files = {}) {
  const folder = temporaryFolder({ 's/study.yaml': yaml, ...files });
  return loadStudy(`${folder}/s/study.yaml`, folder, {});
}

const points = async (yaml, files = {}) => (await load(yaml, files)).points.list().map(({ values }) => values);
const using = (names) => `stages: { a: { tool: command, run: 'true', params: [${names}] } }\n`;

describe('candidates', () => {
  test('are the cross product, less exclusions, with derived values and the baseline first', async () => {
    const yaml = `parameters:
  rows: { range: [0, 4], step: 2 }
  buffer: { unit: KiB, values: [512KiB, 3MiB] }
exclude: [rows == 0, rows > 2 && buffer < 1MiB]
derived: { share: buffer / rows }
baseline: { rows: 4, buffer: 3072 }
${using('share')}`;
    expect(await points(yaml)).toEqual([
      { rows: 4, buffer: 3072, share: 768 },
      { rows: 2, buffer: 512, share: 256 },
      { rows: 2, buffer: 3072, share: 1536 },
    ]);
  });

  test('step through decimals exactly', async () => {
    const yaml = `parameters: { period: { unit: ns, range: [100ps, 0.4ns], step: 0.1 } }\n${using('period')}`;
    expect((await points(yaml)).map(({ period }) => period)).toEqual([0.1, 0.2, 0.3, 0.4]);
  });

  test('have distinct, safe names whatever their values', async () => {
    const values = [
      'a b',
      'a-b',
      'a/b',
      '../..',
      '1',
      1,
      -1,
      true,
      'true',
      'é',
      'x'.repeat(300),
      `${'x'.repeat(300)}y`,
    ];
    const names = (await load(`parameters: { p: ${JSON.stringify(values)} }\n${using('p')}`)).points
      .list()
      .map(({ name }) => name);
    expect(new Set(names).size).toBe(values.length);
    for (const name of names) expect(name).toMatch(/^p-[\w.-]{1,120}$/);
  });

  test('pass a parameter with its unit to an option that takes a quantity', async () => {
    const { stages } = await load(`parameters: { t: { unit: min, values: [2] } }
stages: { a: { tool: command, run: 'true', timeout: $t, env: { T: $t, U: '\${t}x$$' } } }`);
    expect(stages[0].run.common.resolve({ t: 2 })).toEqual({ timeout: 120_000, env: { T: 2, U: '2x$' } });
  });
});

describe('a CSV file of candidates', () => {
  const yaml = `parameters: { buffer: { unit: KiB } }\ncandidates: points.csv\n${using('rows, buffer, mode')}`;
  const read = (csv) => points(yaml, { 's/points.csv': csv });

  test.for([
    ['clean', 'rows,buffer,mode\n2,512,fast\n0x10,1.5MiB,"a, b"\n'],
    ['BOM and CRLF', '\uFEFFrows,buffer,mode\r\n2,512,fast\r\n16,1536,"a, b"\r\n'],
    ['semicolons', 'rows;buffer;mode\n2;512;fast\n16;1.5 MiB;a, b'],
    ['tabs', 'mode\trows\tbuffer\nfast\t2\t512\na, b\t16\t1536\n'],
    ['empty rows and columns', '\nrows,buffer,mode,,\n\n2,512,fast,,\n,,,,\n16,1536,"a, b",,\n\n'],
    ['another letter case and padding', '"Rows", BUFFER ,Mode\n 2 , 512 , fast\n16,1536,"a, b"\n'],
    ['a title line', 'Sweep of "rows", March\nsep=,\nrows,buffer,mode\n2,512,fast\n16,1536,"a, b"\n2,512KiB,fast\n'],
  ])('gives the same candidates: %s', async ([, csv]) => {
    expect(await read(csv)).toEqual([
      { rows: 2, buffer: 512, mode: 'fast' },
      { rows: 16, buffer: 1536, mode: 'a, b' },
    ]);
  });

  test.for([
    ['rows;buffer;mode\n2;1,5;x\n', /points.csv:2: "1,5" may have a decimal comma/],
    ['rows;buffer;mode\n2;1.024;x\n', /points.csv:2: "1.024" may have/],
    ['rows,buffer,mode\n2,,x\n', /points.csv:2: no value for buffer/],
    ['rows,buffer,mode\n2,1,5,x\n', /points.csv:2: this row has a value in a column without a name/],
    ['rows,buffer,mode\n2,1,x\nTotal,1,x\n', /points.csv:3: rows mixes numbers and text/],
    ['rows,bufer,mode\n2,1,x\n', /points.csv:1: .*"bufer". Did you mean "buffer"/],
    ['rows,buffer,mode\n2,1ns,x\n', /points.csv:2: "1ns" is not a quantity that converts to KiB/],
    ['rows,buffer,mode\n2,1,"x\n', /points.csv:\d: Quote Not Closed/],
    ['', /points.csv: the file is empty/],
    [Buffer.from('\uFEFFrows,buffer,mode\n', 'utf16le'), /points.csv:1: this is not UTF-8/],
    [`rows,buffer,mode\n${'1,1,x\n'.repeat(1_002_000)}`, /more rows than the limit of 1,000,000/],
  ])('is refused with its line and the cause: %#', async ([csv, message]) => {
    await expect(read(csv)).rejects.toThrow(message);
  });
});

describe('a study file', () => {
  const formula = (value, rest = '') => `parameters: { rows: [1], size: { unit: KiB, values: [1] } }
stages:
  f: { tool: formula, metrics: { r: rows, s: size, area: { value: 2, unit: um2 } } }
  sim: { tool: command, each: { k: [1, 2] }, run: echo $k, metrics: { c: { regex: x } } }
  g: { tool: formula, metrics: { v: { value: ${JSON.stringify(value)}${rest} } } }`;
  const bomb = `a: &a [1,1,1,1,1,1,1,1,1]\n${[...'bcdefghij'].map((name, index) => `${name}: &${name} [${Array(9).fill(`*${'abcdefghi'[index]}`)}]`).join('\n')}`;

  test('with a BOM, CRLF, anchors and merges reads like a clean one', async () => {
    const clean = await load(
      'stages:\n  a: { tool: command, run: "echo 1\\necho 2\\n" }\n  c: { tool: command, run: echo }\n',
    );
    const saved = await load(
      '\uFEFFstages:\r\n  a: &a\r\n    tool: command\r\n    run: |\r\n      echo 1\r\n      echo 2\r\n  c: { <<: *a, run: echo }\r\n',
    );
    expect(saved.definition).toBe(clean.definition);
  });

  test.for([
    ['stagse: {}', /study.yaml:1:1: unknown key "stagse". Did you mean "stages"\?/],
    ['stages:\n  a: { tool: yosis }', /:2:14: unknown tool "yosis". Did you mean "yosys"\?/],
    ['stages:\n  a: { tool: command }', /:2:3: "run" is missing/],
    [
      'stages:\n  a: { tool: command, run: x, needs: [sinth] }\n  synth: { tool: command, run: x }',
      /:2:39: unknown stage "sinth". Did you mean "synth"/,
    ],
    [
      'stages:\n  a: { tool: command, run: x, needs: c }\n  c: { tool: command, run: x, when: a.violations == 0 }',
      /wait for each other: a → c → a/,
    ],
    ['stages:\n  screen: { tool: command, run: x }', /:2:3: "screen" is the name of a target/],
    ['stages:\n  b: { tool: command, run: x }', /"b" is the name of a target, or one of Nx's short forms/],
    ['stages:\n  a: { tool: command, run: x, timeout: 10 }', /:2:40: timeout: expected a quantity with its unit/],
    ['stages:\n  a: { tool: command, run: x, inputs: [$row] }', /:2:40: unknown parameter "row"/],
    ['stages:\n  a: { tool: command, run: x, outputs: [../x] }', /must lie in the folder in which the tool starts/],
    ['stages:\n  a: { tool: command, run: x, each: { seed: [1, 2] } }', /nothing in a uses seed/],
    ['stages:\n  a: { tool: command, run: x, metrics: { m: { regex: "(" } } }', /Invalid regular expression/],
    ['stages:\n  a: { tool: command, run: x }\n  a: { tool: command, run: y }', /:3:3: Map keys must be unique/],
    ['stages:\n\ta: 1', /:2:1: Tabs are not allowed/],
    [
      'stages: { a: { tool: command, run: x } }\nbudget: { stages: { aa: { attempts: 1 } } }',
      /:2:21: no stage "aa" runs a tool/,
    ],
    [
      'parameters: { rows: [1] }\nstages: { a: { tool: command, run: echo $row } }',
      /:1:15: nothing uses rows.*mentions \$row/,
    ],
    [`parameters: { PATH: [1] }\n${using('PATH')}`, /PATH cannot reach a tool as a variable/],
    [`parameters: { p: [0.12345678901234567890123] }\n${using('p')}`, /:1:19: .* cannot be kept exactly/],
    [`parameters: { p: [.nan] }\n${using('p')}`, /cannot be kept exactly/],
    [`parameters: { p: { unit: min, values: [20s] } }\n${using('p')}`, /20s has no exact value in min/],
    [`parameters: { p: { range: [1, 4], step: 2 } }\n${using('p')}`, /steps of 2 from 1 do not land on 4/],
    [
      `parameters: { p: [3] }\nderived: { third: 1 / p }\n${using('third')}`,
      /:2:19: for p-3: third has no exact decimal value/,
    ],
    [`parameters: { p: [1] }\nexclude: p == 1\n${using('p')}`, /every point is excluded/],
    [`parameters: { p: { range: [1, 1e12] } }\n${using('p')}`, /more than the limit of 1,000,000/],
    [`parameters: { p: &r { range: [1, 1001] }, q: *r }\n${using('p, q')}`, /1,002,001 points are more than the limit/],
    [bomb, /aliases expand more often than the limit/],
    [`a: ${'['.repeat(50)}${']'.repeat(50)}`, /nested deeper than the limit of 32/],
    [`a: ${'['.repeat(50_000)}${']'.repeat(50_000)}`, /nested deeper than the limit of 32/],
    [`# ${'x'.repeat(5 << 20)}`, /larger than the limit of 4 MiB/],
    ['', /the file is empty/],
    [formula('f.aera'), /:5:46: f has no metric "aera".*Did you mean "area"/],
    [formula('sim.c'), /one value for each k. Aggregate it/],
    [formula('f.area + size'), /um2 and KiB measure different things/],
    [formula('f.area', ', unit: W'), /in um2, which does not convert to W/],
    [formula('f.area / 1e6', ', unit: mm2'), /would convert it twice/],
    [formula('f.r < 3W'), /one side is in W and the other has no unit/],
    [formula('-rows ** 2'), /a sign before a power is ambiguous/],
    [formula('2mm3'), /unknown unit in 2mm3/],
    [formula('process.exit(1)'), /unknown function/],
    [formula('baseline.f.r'), /the study has no `baseline`/],
  ])('is refused with the place and the cause: %#', async ([yaml, message]) => {
    await expect(points(yaml)).rejects.toMatchObject({ name: 'UserError', message: expect.stringMatching(message) });
  });
});

test('the JSON Schema accepts the shipped studies and refuses a misspelt key', () => {
  const check = new Ajv({ strict: false, validateFormats: false }).compile(
    JSON.parse(readFileSync(`${repository}/dist/study.schema.json`, 'utf8')),
  );
  const files = glob.sync('{studies/*,plugins/eda/nx/template}/study.yaml', { cwd: repository, absolute: true });
  expect(files.length).toBeGreaterThan(1);
  for (const file of files)
    expect([file, check(parse(readFileSync(file, 'utf8'))), check.errors]).toEqual([file, true, null]);
  expect(check({ stages: { a: { tool: 'command', run: 'x', threads: '$n' } } })).toBe(true);
  expect(check({ stages: { a: { tool: 'command', run: 'x', ouputs: [] } } })).toBe(false);
  expect(check({ stages: { a: { tool: 'yosys', top: 7 } } })).toBe(false);
});
