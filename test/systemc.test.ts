import { expect, test } from 'vitest';
import { AWKWARD, ended, sharedRun, yamlText } from './support/shared-run.js';
import { study } from './support/workspace.js';

const FILES = {
  'include/delay.h': 'constexpr double delay = DELAY;\n',
  'broken.cpp': 'int sc_main(int, char**) { return nothing; }\n',
  'model.cpp': `#include <systemc>
#include <delay.h>
using namespace sc_core;
std::string how;
SC_MODULE(Bench) {
  sc_event never;
  void drive() {
    wait(delay, SC_NS);
    std::cout << "draw " << std::rand() << std::endl;
    if (how == TEXT) std::cout << "text is whole" << std::endl;
    if (how == "quiet") sc_report_handler::set_actions(SC_ERROR, SC_DISPLAY);
    if (how == "error" || how == "quiet") SC_REPORT_ERROR("bench", "sum is wrong");
    sc_assert(how != "assert");
    if (how == "throw") throw std::runtime_error("no trace");
    if (how == "idle") wait(never);
    while (how == "hang") wait(1, SC_NS);
    sc_stop();
  }
  SC_CTOR(Bench) { SC_THREAD(drive); }
};
SC_MODULE(Loose) { sc_in<bool> port; SC_CTOR(Loose) {} };
int sc_main(int, char** argv) {
  how = argv[1];
  Bench bench("bench");
  if (how == "unbound") new Loose("loose");
  sc_start();
  return how == "many" ? 256 : 0;
}
`,
};

const simulate = 'tool: systemc, mode: run, needs: build';
const run = sharedRun(['g++', '/usr/include/systemc'], () =>
  study(
    String.raw`stages:
  build:
    { tool: systemc, mode: build, sources: model.cpp, includes: include, flags: -O0, repeats: 1,
      defines: { DELAY: 2.5, TEXT: ${yamlText(AWKWARD)} } }
  broken: { tool: systemc, mode: build, sources: broken.cpp }
  pass: { ${simulate}, args: pass, each: { seed: [1, 2] }, seed: $seed, metrics: { draw: { regex: 'draw (\d+)' } } }
  text: { ${simulate}, args: ${yamlText(AWKWARD)}, expect: text is whole }
  faults: { ${simulate}, each: { how: [error, quiet, assert, many, idle, throw, unbound] }, args: $how }
  ends_idle: { ${simulate}, args: idle, finish: false, expect: draw }
  hang: { ${simulate}, args: hang, timeout: 1s }
  borrowed: { tool: command, run: 'echo "Error: bench: sum is wrong"', parse: [{ tool: systemc }] }
`,
    FILES,
  ),
);

test('builds the same bytes each time, and runs them for each seed without a warning', async (context) => {
  const { result, record } = await run(context);
  expect(result('build').repeats.map(({ outcome, differs = [] }) => [outcome, differs])).toEqual([['complete', []]]);
  expect(result('pass', 1)).toMatchObject({ outcome: 'complete', metrics: { sim_time: { value: 2.5, unit: 'ns' } } });
  expect(result('pass', 1).metrics.draw.value).not.toBe(result('pass', 2).metrics.draw.value);
  expect(record('pass', 2)).toMatchObject({ warnings: [], conditions: { seed: 2 } });
  expect(record('build').warnings).toEqual([]);
});

test('text stays data in a macro and an argument', async (context) => {
  expect((await run(context)).result('text').outcome).toBe('complete');
});

test('a reported error is a violation, even where the model goes on or its status would be 0', async (context) => {
  const { result } = await run(context);
  for (const how of ['error', 'quiet']) expect(result('faults', how)).toMatchObject(ended('violation', 'sum is wrong'));
  expect(result('faults', 'assert')).toMatchObject(ended('violation', 'assertion failed'));
  expect(result('faults', 'many')).toMatchObject(ended('violation', 'status 125'));
  expect(result('borrowed')).toMatchObject(ended('violation', 'sum is wrong'));
});

test('a model that never comes to sc_stop is no return, unless it is meant not to', async (context) => {
  const { result } = await run(context);
  expect(result('faults', 'idle')).toMatchObject(ended('incomplete', 'without sc_stop'));
  expect(result('hang').outcome).toBe('timed-out');
  expect(result('ends_idle').outcome).toBe('complete');
});

test('a model that does not compile, elaborate or run to its end is no return', async (context) => {
  const { result } = await run(context);
  expect(result('broken')).toMatchObject(ended('tool-failure', 'broken.cpp:1'));
  expect(result('faults', 'unbound')).toMatchObject(ended('tool-failure', 'port not bound'));
  expect(result('faults', 'throw')).toMatchObject(ended('tool-failure', 'no trace'));
});
