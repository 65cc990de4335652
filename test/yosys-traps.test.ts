import { expect, test } from 'vitest';
import { conda, requires } from './support/system.js';
import { CASES } from './support/yosys-cases.js';
import { yosysStudy } from './support/yosys.js';

/** Each case lives in a folder of its own name, as a stage of that name. */
function stageOf(name, { against, sources = 't.v', includes = [], ...options }, image) {
  const inFolder = (paths) => [paths].flat().map((path) => `${name}/${path}`);
  const other = against && { against: { sources: inFolder(against.sources) } };
  return {
    tool: 'yosys',
    image,
    top: 't',
    sources: inFolder(sources),
    includes: inFolder(includes),
    ...options,
    ...other,
  };
}

test.for([
  { image: 'embedded', needs: [] },
  { image: 'path', needs: ['yosys', 'bwrap'] },
  { image: 'current', needs: [`${conda}/bin/yosys`, 'bwrap'] },
])('no design ends in a plausible but wrong result on the image $image', async ({ image, needs }, context) => {
  requires(context, ...needs);
  const cases = Object.entries(CASES);
  const stages = Object.fromEntries(cases.map(([name, [{ options }]]) => [name, stageOf(name, options, image)]));
  const files = cases.flatMap(([name, [given]]) =>
    Object.entries(given.files).map(([path, text]) => [`${name}/${path}`, text]),
  );
  const run = await yosysStudy({ stages }, Object.fromEntries(files), {
    images: { current: { folders: [conda] } },
  }).screen();

  for (const [name, [, { outcome, reason, metrics = {}, formal }]] of cases) {
    const result = run.stage(name);
    const numbers = Object.entries(result.metrics).filter(([, { value }]) => typeof value === 'number');
    const found = { ...result, metrics: Object.fromEntries(numbers.map(([metric, { value }]) => [metric, value])) };
    const evidence = reason ? {} : { metrics, ...(formal && { formal }) };
    expect.soft(result.reason ?? '', name).toMatch(reason ?? '');
    expect.soft(found, `${name}: ${result.reason}`).toMatchObject({ outcome, ...evidence });
    expect.soft(found.metrics.area, name).toBe(metrics.area);
    expect.soft(reason ? [] : run.record(name).warnings, name).toEqual([]);
  }
  expect(run.artifact('counterexample', 'counterexample.vcd')).toContain('b0101');
  expect(run.stage('counterexample').metrics.violations.value).toBe(1);
  expect(run.exitCode).not.toBe(0);
});
