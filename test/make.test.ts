import { expect, test } from 'vitest';
import { AWKWARD, ended, sharedRun, yamlText } from './support/shared-run.js';
import { study } from './support/workspace.js';

const FILES = {
  'flow/Makefile': `include tools.mk
N = 4
override FIXED = 1
override OPTIONS += -b

result.txt: middle.txt
\t$(PERL) -ne 'print "size ", $$_ * $(N), "\\n"' $< | tee $@
middle.txt: source.txt
\tcp $< $@
text:
\t@printf %s "$$TEXT" | cmp - awkward.txt
options:
\t@echo options $(OPTIONS)
pipe:
\tfalse | tee log
probe:
\techo version $(shell no-such-program --version)
careless:
\t-false
script:
\t./report.pl
.PHONY: empty
`,
  'flow/tools.mk': 'PERL ?= perl\n',
  'flow/source.txt': '10\n',
  'flow/middle.txt': '999\n',
  'flow/awkward.txt': ` ${AWKWARD}`,
  'flow/report.pl': '#!/usr/bin/env perl\nprint "reported\\n";\n',
};

const make = 'tool: make, directory: flow, sources: flow/';
const run = sharedRun(['make', 'perl', 'cmp'], () =>
  study(
    String.raw`stages:
  sweep:
    { ${make}, each: { n: [2, 3] }, set: { N: $n }, outputs: flow/result.txt,
      metrics: { size: { file: flow/result.txt, regex: 'size (\d+)' } } }
  text: { ${make}, targets: text, set: { TEXT: ${yamlText(` ${AWKWARD}`)} } }
  appended: { ${make}, targets: options, set: { OPTIONS: -a }, expect: options -a -b }
  pasted: { ${make}, set: { N: 1; touch x } }
  misspelt: { ${make}, set: { M: 2 } }
  overridden: { ${make}, set: { FIXED: 2 } }
  from_env: { ${make}, env: { N: 2 } }
  from_params: { ${make}, each: { N: [2] }, params: N }
  targets: { ${make}, each: { target: [pipe, probe, careless, script, empty, typo] }, targets: $target }
  undeclared: { tool: make, directory: flow }
  borrowed: { tool: command, run: make -C flow probe, inputs: flow/, parse: [{ tool: make }] }
`,
    FILES,
  ),
);

test("a value beats the makefile's, and an edited source beats a leftover intermediate", async (context) => {
  const { result, record } = await run(context);
  expect([2, 3].map((n) => result('sweep', n).metrics.size.value)).toEqual([20, 30]);
  expect(record('sweep', 2).warnings).toEqual([]);
});

test('a value that the makefile would replace or never read is refused', async (context) => {
  const { result } = await run(context);
  expect(result('overridden')).toMatchObject(ended('setup-failure', 'value of FIXED'));
  expect(result('from_env')).toMatchObject(ended('setup-failure', 'value of N'));
  expect(result('from_params', 2)).toMatchObject(ended('setup-failure', 'value of N'));
  expect(result('misspelt')).toMatchObject(ended('invalid-request', 'no variable M'));
  expect(result('appended').outcome).toBe('complete');
});

test('text stays data, or is refused where a recipe would take it for code', async (context) => {
  const { result } = await run(context);
  expect(result('text').outcome).toBe('complete');
  expect(result('pasted')).toMatchObject(ended('invalid-request', 'as code'));
});

test('a $(shell) of a missing program is a setup failure, though make exits 0', async (context) => {
  const { result } = await run(context);
  expect(result('targets', 'probe')).toMatchObject(ended('setup-failure', 'no-such-program'));
  expect(result('borrowed')).toMatchObject(ended('setup-failure', 'no-such-program'));
});

test('a failure before a pipe fails the stage, and one that the makefile ignores is a warning', async (context) => {
  const { result, record } = await run(context);
  expect(result('targets', 'pipe')).toMatchObject(ended('tool-failure', 'Error 1'));
  expect(record('targets', 'careless')).toMatchObject({
    outcome: 'complete',
    warnings: [expect.stringContaining('ignored')],
  });
});

test('a target without a recipe, or without its sources, is no return', async (context) => {
  const { result } = await run(context);
  expect(result('targets', 'empty')).toMatchObject(ended('incomplete', 'has no recipe'));
  expect(result('targets', 'typo')).toMatchObject(ended('setup-failure', "No rule to make target 'typo'"));
  expect(result('undeclared')).toMatchObject(ended('setup-failure', 'source.txt'));
});

test('a script of the flow finds its interpreter', async (context) => {
  expect((await run(context)).result('targets', 'script').outcome).toBe('complete');
});
