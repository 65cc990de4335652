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

const FILES = {
  ...BENCH_FILES,
  'clean.sv': `module clean #(parameter [3:0] STEP = 1, parameter N = 4) (input [7:0] a, output [7:0] y);
  twice macro (.a(a[3:0] == N ? a : {4'd0, STEP}), .y);
endmodule
`,
  'sloppy.sv': 'module sloppy (input [7:0] a, input b, output [3:0] y);\n  assign y = a;\nendmodule\n',
  'guarded.sv': 'module guarded #(parameter N = 1) ();\n  if (N > 4) $error("N is too large");\nendmodule\n',
  'counter.sv': `module counter (input clock, input reset, output reg [63:0] count);
  always @(posedge clock) count <= reset ? 0 : count + 1;
endmodule
`,
  'my bench/steps.h': 'constexpr int steps = STEPS;\n',
  'my bench/main.cpp': String.raw`#include <cassert>
#include "Vcounter.h"
#include "steps.h"
int main(int argc, char** argv) {
  Verilated::commandArgs(argc, argv);
  const std::string how = argv[1];
  Vcounter counter;
  for (int step = 0; step <= steps; step++) {
    counter.reset = step == 0 && how != "no_reset";
    for (int level : {0, 1}) { counter.clock = level; counter.eval(); }
  }
  assert(how != "abort");
  if (how == TEXT) puts("text is whole");
  return counter.count > steps + 1 ? 3 : 0;
}
`,
};

const lint = 'tool: verilator, mode: lint';
const build = 'tool: verilator, mode: build, flags: [-MAKEFLAGS, OPT_GLOBAL=-O0 OPT_FAST=-O0]';
const simulate = 'tool: verilator, mode: run, needs: build';
const drive = 'tool: verilator, mode: run, needs: cpp';
const run = sharedRun(['verilator', 'g++'], () =>
  study(
    `${BENCH_VIEWS}
stages:
  clean: { ${lint}, top: clean, sources: clean.sv, views: ip, set: { STEP: 2, N: 5 } }
  sloppy: { ${lint}, top: sloppy, sources: sloppy.sv }
  waived: { ${lint}, top: sloppy, sources: sloppy.sv, waive: [WIDTH], style: false }
  guarded: { ${lint}, top: guarded, sources: guarded.sv, set: { N: 5 } }
  broken_lint: { ${lint}, top: tb, sources: broken.sv }
  broken: { ${build}, top: tb, sources: broken.sv }
  after_broken: { tool: verilator, mode: run, needs: broken }
  no_build: { tool: verilator, mode: run, needs: clean }
  build: { ${build}, ${BENCH}, ${BENCH_SET} }
  pass: { ${simulate}, expect: ${BENCH_SAYS} }
  text: { ${simulate}, plusargs: { text: ${yamlText(AWKWARD)} }, expect: text is whole }
  faults: { ${simulate}, each: { how: [error, assert, fatal, stop, idle] }, plusargs: { how: $how } }
  hang: { ${simulate}, plusargs: { how: hang }, timeout: 1s }
  data: { ${simulate}, plusargs: { file: { from: other.hex } }, expect: doubled 8 }
  no_data: { ${simulate}, plusargs: { file: other.hex } }
  long_data: { ${simulate}, plusargs: { file: { from: long.hex } } }
  seeds: { ${simulate}, each: { seed: [1, 2, 0] }, seed: $seed, repeats: 1, ${DRAWS} }
  cpp:
    { ${build}, top: counter, sources: counter.sv, main: my bench/main.cpp, repeats: 1,
      cpp_defines: { STEPS: 5, TEXT: ${yamlText(AWKWARD)} } }
  driven: { ${drive}, each: { how: [pass, no_reset, abort] }, args: $how }
  zeroed: { ${drive}, args: no_reset, uninitialized: zeros }
  cpp_text: { ${drive}, args: ${yamlText(AWKWARD)}, expect: text is whole }
  borrowed: { tool: command, run: verilator --lint-only sloppy.sv || true, inputs: sloppy.sv, parse: [{ tool: verilator }] }
${badSetStages(build)}
`,
    FILES,
  ),
);

test("lint counts the design's warnings, and neither a model's nor those that `set` would cause", async (context) => {
  const { result } = await run(context);
  expect(result('clean').outcome).toBe('complete');
  expect(result('sloppy')).toMatchObject(ended('violation', '%Warning-WIDTH'));
  expect(result('sloppy').metrics.violations.value).toBe(3);
  expect(result('waived').outcome).toBe('complete');
});

test('a design that does not compile or elaborate is no return', async (context) => {
  const { result } = await run(context);
  expect(result('broken_lint')).toMatchObject(ended('tool-failure', 'broken.sv:2'));
  expect(result('broken')).toMatchObject(ended('tool-failure', 'broken.sv:2'));
  expect(result('guarded')).toMatchObject(ended('tool-failure', 'N is too large'));
  expect(result('after_broken').outcome).toBe('blocked');
  expect(result('no_build')).toMatchObject(ended('invalid-request', 'mode: build'));
});

test('a parameter that the top module lacks, or that would be cut, is refused', async (context) => {
  const { result } = await run(context);
  for (const [stage, [, reason]] of Object.entries(BAD_SETS))
    expect(result(stage)).toMatchObject(ended('setup-failure', reason));
});

test('one build serves every run, with exact parameters and no warning', async (context) => {
  const { result, record } = await run(context);
  expect(result('pass')).toMatchObject({ outcome: 'complete', metrics: { sim_time: { value: 10.5, unit: 'ns' } } });
  for (const stage of ['pass', 'data']) expect(record(stage).upstream).toEqual([result('build').attempt]);
  for (const stage of ['build', 'cpp', 'pass']) expect(record(stage).warnings).toEqual([]);
});

test('a build gives the same bytes each time', async (context) => {
  const { repeats } = (await run(context)).result('cpp');
  expect(repeats.map(({ outcome, differs = [] }) => [outcome, differs])).toEqual([['complete', []]]);
});

test('text stays data in a parameter, a plusarg, a macro and an argument', async (context) => {
  const { result } = await run(context);
  expect([result('text').outcome, result('cpp_text').outcome]).toEqual(['complete', 'complete']);
});

test('a failed check is a violation, though the model aborts', async (context) => {
  const { result } = await run(context);
  expect(result('faults', 'error')).toMatchObject(ended('violation', 'sum is wrong'));
  expect(result('faults', 'assert')).toMatchObject(ended('violation', "'assert' failed"));
  expect(result('faults', 'fatal')).toMatchObject(ended('violation', 'no way on'));
  expect(result('faults', 'stop')).toMatchObject(ended('violation', '$stop'));
});

test('a bench that never comes to $finish is no return', async (context) => {
  const { result } = await run(context);
  expect(result('faults', 'idle')).toMatchObject(ended('incomplete', 'without $finish'));
  expect(result('hang').outcome).toBe('timed-out');
});

test('a memory file that is missing or too long gives no result', async (context) => {
  const { result } = await run(context);
  expect(result('data').outcome).toBe('complete');
  expect(result('no_data')).toMatchObject(ended('setup-failure', 'file not found'));
  expect(result('long_data')).toMatchObject(ended('setup-failure', 'beyond bounds'));
});

test('the seed decides the draws, and 0, which would take one from the system, is refused', async (context) => {
  const { result, record } = await run(context);
  const [one, two] = [result('seeds', 1), result('seeds', 2)];
  expect(one.metrics.urandom.value).not.toBe(two.metrics.urandom.value);
  expect(two.repeats.map(({ outcome, differs = [] }) => [outcome, differs])).toEqual([['complete', []]]);
  expect(record('pass').conditions.seed).toBe(1);
  expect(result('seeds', 0)).toMatchObject(ended('invalid-request', 'seeds start at 1'));
});

test("a C++ bench's status decides, and a register without a reset does not start at 0", async (context) => {
  const { result } = await run(context);
  expect(result('driven', 'pass').outcome).toBe('complete');
  expect(result('driven', 'no_reset')).toMatchObject(ended('violation', 'status 3'));
  expect(result('zeroed').outcome).toBe('complete');
  expect(result('driven', 'abort')).toMatchObject(ended('tool-failure', 'Assertion'));
});

test('another stage can borrow the parser', async (context) => {
  expect((await run(context)).result('borrowed')).toMatchObject(ended('violation', '%Warning-WIDTH'));
});
