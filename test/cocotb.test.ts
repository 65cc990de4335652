import { expect, test } from 'vitest';
import { AWKWARD, ended, sharedRun, yamlText } from './support/shared-run.js';
import { conda } from './support/system.js';
import { study } from './support/workspace.js';

const IMPORTS = 'import random, cocotb\nfrom cocotb.clock import Clock\nfrom cocotb.triggers import *\n';
const module = (body: string, decorator = 'cocotb.test()') =>
  `${IMPORTS}@${decorator}\nasync def check(dut):\n  ${body}\n`;

const FILES = {
  'dut.sv': `module dut #(parameter [3:0] N = 1) (input clock, input bad, output [3:0] y);
  assign y = N;
  always @(posedge bad) $error("bad input");
endmodule
`,
  'my tests/passing.py': module(`await Timer(2.5, "ns")
  assert dut.y.value == 7 and cocotb.plusargs["text"] == ${JSON.stringify(AWKWARD)}
  print("draw", random.randrange(10**9))`),
  'skipped.py': module('pass', 'cocotb.test(skip=True)'),
  'failing.py': module('assert False, "1 < 2 & more"'),
  'hdl_error.py': module('await Timer(1, "ns")\n  dut.bad.value = 1\n  await Timer(1, "ns")'),
  'idle.py': module('await RisingEdge(dut.clock)'),
  'hang.py': module('Clock(dut.clock, 2, "ns").start()\n  await RisingEdge(dut.bad)'),
  'empty.py': IMPORTS,
  'unimportable.py': 'import reference_model\n',
  'syntax.py': 'def\n',
  'cut.xml': '<testsuites><testsuite><testcase name="a" classname="b" />',
  'old.xml':
    '<testsuites><testsuite><testcase name="a" classname="b" sim_time_ns="1"><failure /></testcase></testsuite></testsuites>',
};

const cocotb = 'tool: cocotb, image: conda, top: dut, sources: dut.sv';
const passing = String.raw`${cocotb}, tests: [my tests/passing.py, skipped.py], set: { N: 7 },
      plusargs: { text: ${yamlText(AWKWARD)} }, metrics: { draw: { regex: 'draw (\d+)' } }`;
const run = sharedRun(['iverilog', `${conda}/bin/cocotb-config`], () =>
  study(
    `stages:
  pass: { ${passing}, repeats: 1 }
  reseeded: { ${passing}, seed: 2 }
  faults: { ${cocotb}, each: { name: [skipped, failing, hdl_error, idle, empty, unimportable, syntax] }, tests: "\${name}.py" }
  filtered: { ${cocotb}, tests: failing.py, filter: no_such_test }
  hang: { ${cocotb}, tests: hang.py, timeout: 2s }
  cut: { ${cocotb}, tests: failing.py, set: { N: 16 } }
  borrowed:
    tool: command
    each: { name: [cut, old] }
    run: cp "$name.xml" results.xml
    inputs: ['\${name}.xml']
    outputs: results.xml
    parse: [{ tool: cocotb, files: results.xml }]
`,
    FILES,
    { images: { conda: { folders: [conda] } } },
  ),
);

test('counts the tests, keeps text as data, and leaves no warning', async (context) => {
  const { result, record } = await run(context);
  expect(result('pass')).toMatchObject({
    outcome: 'complete',
    metrics: {
      passed: { value: 1 },
      failed: { value: 0 },
      skipped: { value: 1 },
      sim_time: { value: 2.5, unit: 'ns' },
    },
  });
  expect(record('pass')).toMatchObject({ warnings: [], outputs: {}, reports: { 'results.xml': expect.anything() } });
});

test('the seed is fixed, and is not taken from the clock', async (context) => {
  const { result, record } = await run(context);
  expect(result('pass').repeats.map(({ outcome, differs = [] }) => [outcome, differs])).toEqual([['complete', []]]);
  expect(result('reseeded').metrics.draw.value).not.toBe(result('pass').metrics.draw.value);
  expect([record('pass').conditions.seed, record('reseeded').conditions.seed]).toEqual([1, 2]);
});

test('a failed test, or an $error under a passing one, is a violation', async (context) => {
  const { result, record } = await run(context);
  expect(result('faults', 'failing')).toMatchObject(
    ended('violation', 'failing.check failed: AssertionError: 1 < 2 & more'),
  );
  expect(record('faults', 'failing').warnings).toEqual([]);
  expect(result('faults', 'hdl_error')).toMatchObject(ended('violation', 'bad input'));
  expect(result('faults', 'idle')).toMatchObject(ended('violation', 'shut down prematurely'));
});

test('a run in which no test ran is incomplete', async (context) => {
  const { result } = await run(context);
  expect(result('faults', 'empty')).toMatchObject(ended('incomplete', 'empty has no test'));
  expect(result('faults', 'skipped')).toMatchObject(ended('incomplete', 'no test ran'));
  expect(result('filtered')).toMatchObject(ended('incomplete', 'no test ran'));
});

test('a hang, a module that does not load and a cut parameter are no returns', async (context) => {
  const { result } = await run(context);
  expect(result('hang').outcome).toBe('timed-out');
  expect(result('faults', 'unimportable')).toMatchObject(ended('setup-failure', 'reference_model'));
  expect(result('faults', 'syntax')).toMatchObject(ended('tool-failure', 'SyntaxError'));
  expect(result('cut')).toMatchObject(ended('setup-failure', 'parameter N'));
});

test('another stage can borrow the parser, which refuses a file that is cut short', async (context) => {
  const { result } = await run(context);
  expect(result('borrowed', 'old')).toMatchObject(ended('violation', 'b.a failed'));
  expect(result('borrowed', 'cut')).toMatchObject(ended('incomplete', 'cut short'));
});
