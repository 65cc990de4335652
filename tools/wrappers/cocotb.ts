import { posix } from 'node:path';
import { XMLParser, XMLValidator } from 'fast-xml-parser';
import Fraction from 'fraction.js';
import { z } from 'zod';
import { parseQuantity, toNearest } from '../formats/units.js';
import { listOf, pathOption } from '../options.js';
import {
  CHECK_PARAMETERS,
  checkCompiled,
  COMPILED,
  compileDesign,
  icarusOptions,
  readIcarusLog,
} from '../shared/iverilog.js';
import { firstError, lastLine, unrecognisedWarnings } from '../shared/log.js';
import { script, shellLine, shellWord } from '../shared/script.js';
import { plusargWords, SIM_TIME } from '../shared/simulation.js';
import { defineTool, StageFailure, type Reading, type Returned } from '../tool.js';

const RESULTS = 'results.xml';
const WARNING = /^ *[-.\d]+[munpf]?s (?:WARNING|ERROR|CRITICAL) /;
// The last two belong to a failed test, which is a violation already.
const KNOWN = [/vpi_iterate returned NULL/, /WARNING +cocotb\.regression .* failed$/, /WARNING +\S*Test \S+\.\S+ /];

const schema = icarusOptions.extend({ tests: listOf(pathOption), filter: z.string().min(1).optional() });

interface TestCase {
  name?: string;
  classname?: string;
  sim_time_ns?: string;
  skipped?: unknown;
  failure?: Array<Record<string, string>>;
}

function testCases(returned: Returned, path: string): TestCase[] {
  const text = returned.text(path);
  if (XMLValidator.validate(text) !== true) throw new StageFailure('incomplete', `${path} is cut short, or is no XML`);
  const parser = new XMLParser({
    ignoreAttributes: false,
    attributeNamePrefix: '',
    htmlEntities: true,
    transformTagName: (name): string => (name === 'error' ? 'failure' : name),
    isArray: (name): boolean => ['testsuite', 'testcase', 'failure'].includes(name),
  });
  const root = parser.parse(text) as { testsuites?: { testsuite?: Array<{ testcase?: TestCase[] }> } };
  return root.testsuites?.testsuite?.flatMap(({ testcase = [] }) => testcase) ?? [];
}

function readResults(returned: Returned, paths: readonly string[]): Reading {
  const cases = paths.flatMap((path) => testCases(returned, path));
  const ran = cases.filter(({ skipped }) => skipped === undefined);
  if (ran.length === 0) {
    throw new StageFailure('incomplete', `no test ran: ${cases.length > 0 ? 'all were skipped' : 'none was selected'}`);
  }
  const violations = ran.flatMap(({ classname, name, failure: [failure] = [] }) => {
    if (failure === undefined) return [];
    const [cause] = [failure.error_type, failure.error_msg, failure.message].filter(Boolean).join(': ').split('\n');
    return [`${classname}.${name} failed${cause ? `: ${cause}` : ''}`];
  });
  const times = ran.flatMap(({ sim_time_ns = '' }) => parseQuantity(sim_time_ns)?.magnitude ?? []);
  // cocotb subtracts doubles; no simulator counts less than a femtosecond.
  const time = times.reduce((sum, one) => sum.add(one.round(6)), new Fraction(0));
  const metrics = {
    passed: ran.length - violations.length,
    failed: violations.length,
    skipped: cases.length - ran.length,
    sim_time: times.length === ran.length ? toNearest(time) : undefined,
  };
  return { metrics, violations };
}

function whyNoResults(log: string): StageFailure {
  const missing = firstError(log, /^ModuleNotFoundError: /);
  if (missing) return new StageFailure('setup-failure', `${missing}; name it in \`inputs\`, or add it to the image`);
  const error = firstError(log, /^[\w.]*(?:Error|Exception): |FATAL: /);
  return new StageFailure(error ? 'tool-failure' : 'incomplete', error ?? `no ${RESULTS} after: ${lastLine(log)}`);
}

export default defineTool({
  name: 'cocotb',
  options: schema,
  metrics: {
    passed: { unit: 'tests', better: 'higher' },
    failed: { unit: 'tests', better: 'lower' },
    skipped: { unit: 'tests', better: 'lower' },
    sim_time: SIM_TIME,
  },

  translate(options, context) {
    const { top, seed, filter } = options;
    if ('COCOTB_RANDOM_SEED' in context.variables) throw new StageFailure('invalid-request', 'give the seed as `seed`');
    const { lines, files } = compileDesign(options, context, false);
    const tests = [...new Set(options.tests.flatMap((test) => context.files.add(test)))];
    const modules = tests.map((path) => posix.basename(path, '.py'));
    const unfit = tests.find(
      (path, index) => !/^(?:[^:]*\/)?[\w-]+\.py$/.test(path) || modules.indexOf(modules[index] ?? '') !== index,
    );
    if (unfit)
      throw new StageFailure('invalid-request', `tests: "${unfit}" must be a Python module with a name of its own`);
    const folders = [...new Set(tests.map((path) => posix.dirname(path)))].join(':');
    const run = [
      ...(Object.keys(options.set).length > 0 ? [CHECK_PARAMETERS] : []),
      'PYGPI_PYTHON_BIN=$(cocotb-config --python-bin)',
      'LIBPYTHON_LOC=$(cocotb-config --libpython)',
      'library=$(cocotb-config --lib-name-path vpi icarus)',
      `export PYGPI_PYTHON_BIN LIBPYTHON_LOC PYTHONPATH=${shellWord(folders)}\${PYTHONPATH:+:$PYTHONPATH}`,
      `vvp -N -i -m "$library" ${shellLine(COMPILED, ...plusargWords(options.plusargs, seed, context.files))}`,
    ];
    return {
      ...script([...lines, ...run], files),
      env: {
        COCOTB_TOPLEVEL: top,
        COCOTB_TEST_MODULES: modules.join(','),
        COCOTB_RANDOM_SEED: String(seed),
        ...(filter && { COCOTB_TEST_FILTER: filter }),
        PYTHONUNBUFFERED: '1',
      },
      programs: ['iverilog', 'vvp', 'cocotb-config'],
      reports: [RESULTS],
      exits: [0, 1],
      conditions: { seed },
    };
  },

  parse(returned) {
    const { log } = returned;
    checkCompiled(returned);
    const design = readIcarusLog(log);
    const [, empty] = /No tests were discovered in module: (.*)/.exec(log) ?? [];
    if (empty) throw new StageFailure('incomplete', `${empty} has no test; a module of helpers belongs in \`inputs\``);
    if (!returned.paths.includes(RESULTS)) throw whyNoResults(log);
    const { metrics, violations: failed = [] } = readResults(returned, [RESULTS]);
    if (returned.exitCode === 1 && failed.length === 0 && !design.violations) {
      throw new StageFailure('tool-failure', `the simulator exited with status 1 after: ${lastLine(log)}`);
    }
    return {
      metrics,
      violations: [...failed, ...(design.violations ?? [])],
      violationCount: failed.length + (design.violationCount ?? 0),
      warnings: [...(design.warnings ?? []), ...unrecognisedWarnings(log, WARNING, KNOWN)],
      version: `${/Initialized cocotb v(\S+)/.exec(log)?.[1] ?? 'cocotb'} on Icarus ${design.version}`,
    };
  },

  parseFiles(returned, paths) {
    if (paths.length === 0) throw new StageFailure('invalid-request', `cocotb's parser reads files such as ${RESULTS}`);
    return readResults(returned, paths);
  },
});
