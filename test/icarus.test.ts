import { expect, test } from 'vitest';
import {
  BAD_SETS,
  badSetStages,
  BENCH,
  BENCH_FILES,
  BENCH_SAYS,
  BENCH_SET,
  BENCH_VIEWS,
  DRAWS,
} from './support/benches.js';
import { AWKWARD, ended, sharedRun, yamlText } from './support/shared-run.js';
import { study } from './support/workspace.js';

const icarus = `tool: icarus, ${BENCH}`;
const run = sharedRun(['iverilog'], () =>
  study(
    `${BENCH_VIEWS}
stages:
  pass: { ${icarus}, ${BENCH_SET}, expect: ${BENCH_SAYS} }
  text: { ${icarus}, ${BENCH_SET}, plusargs: { text: ${yamlText(AWKWARD)} }, expect: text is whole }
  faults: { ${icarus}, each: { how: [error, assert, fatal, stop, idle] }, plusargs: { how: $how } }
  hang: { ${icarus}, plusargs: { how: hang }, timeout: 1s }
  ends_idle: { ${icarus}, plusargs: { how: idle }, finish: false, expect: doubled 42 }
  data: { ${icarus}, plusargs: { file: { from: other.hex } }, expect: doubled 8 }
  no_data: { ${icarus}, plusargs: { file: other.hex } }
  long_data: { ${icarus}, plusargs: { file: { from: long.hex } } }
  seeds: { ${icarus}, each: { seed: [1, 2] }, seed: $seed, repeats: 1, ${DRAWS} }
  broken: { tool: icarus, top: tb, sources: broken.sv }
  no_task: { tool: icarus, top: tb, sources: task.sv }
  inner: { ${icarus}, set: { FACTOR: 3 } }
  borrowed:
    tool: command
    run: iverilog -g2012 tb.sv ip/twice.v && vvp a.out +how=error
    inputs: [tb.sv, ip/twice.v, rom.hex]
    parse: [{ tool: icarus }]
${badSetStages('tool: icarus')}
`,
    { ...BENCH_FILES, 'task.sv': 'module tb; initial begin $no_such_task; $finish; end endmodule\n' },
  ),
);

test("simulates with exact parameters and the views' models, and leaves no warning", async (context) => {
  const { result, record } = await run(context);
  expect(result('pass')).toMatchObject({ outcome: 'complete', metrics: { sim_time: { value: 10.5, unit: 'ns' } } });
  expect(record('pass')).toMatchObject({
    warnings: [],
    conditions: { seed: 1 },
    versions: { tool: expect.stringMatching(/\d+\.\d/) },
  });
});

test('text stays data in a parameter and a plusarg', async (context) => {
  expect((await run(context)).result('text').outcome).toBe('complete');
});

test('a failed check is a violation, whatever the exit code', async (context) => {
  const { result } = await run(context);
  expect(result('faults', 'error')).toMatchObject(ended('violation', 'sum is wrong'));
  expect(result('faults', 'assert')).toMatchObject(ended('violation', 'ERROR: tb.sv:'));
  expect(result('faults', 'fatal')).toMatchObject(ended('violation', 'no way on'));
  expect(result('faults', 'stop')).toMatchObject(ended('violation', '$stop'));
});

test('a bench that runs out of events is incomplete, unless it is meant to', async (context) => {
  const { result } = await run(context);
  expect(result('faults', 'idle')).toMatchObject(ended('incomplete', 'ran out of events'));
  expect(result('ends_idle')).toMatchObject({ outcome: 'complete', metrics: { sim_time: { value: 10.5 } } });
});

test('a free clock without $finish times out', async (context) => {
  expect((await run(context)).result('hang').outcome).toBe('timed-out');
});

test('a memory file that is missing or too long gives no result', async (context) => {
  const { result } = await run(context);
  expect(result('data').outcome).toBe('complete');
  expect(result('no_data')).toMatchObject(ended('setup-failure', 'Unable to open other.hex'));
  expect(result('long_data')).toMatchObject(ended('setup-failure', 'Too many words'));
});

test('a parameter that the top module lacks, or that would be cut, is refused', async (context) => {
  const { result } = await run(context);
  for (const [stage, [, reason]] of Object.entries(BAD_SETS))
    expect(result(stage)).toMatchObject(ended('setup-failure', reason));
  expect(result('inner')).toMatchObject(ended('setup-failure', 'no parameter FACTOR'));
});

test('the seed decides $random and $urandom', async (context) => {
  const { result, record } = await run(context);
  const [one, two] = [result('seeds', 1), result('seeds', 2)];
  for (const name of ['random', 'urandom']) expect(one.metrics[name].value).not.toBe(two.metrics[name].value);
  expect(two.repeats.map(({ outcome, differs = [] }) => [outcome, differs])).toEqual([['complete', []]]);
  expect(record('seeds', 2).conditions.seed).toBe(2);
});

test('a design that does not compile or load is no return', async (context) => {
  const { result } = await run(context);
  expect(result('broken')).toMatchObject(ended('tool-failure', 'broken.sv:2'));
  expect(result('no_task')).toMatchObject(ended('tool-failure', '$no_such_task'));
});

test('another stage can borrow the parser', async (context) => {
  expect((await run(context)).result('borrowed')).toMatchObject(ended('violation', 'sum is wrong'));
});
