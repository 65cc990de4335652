import { z } from 'zod';
import { macrosOption } from '../formats/sources.js';
import { pathOption, seedOption } from '../options.js';
import { firstError, unrecognisedWarnings } from '../shared/log.js';
import {
  builtProgram,
  COMPILER_ERROR,
  COMPILER_WARNING,
  macroFlags,
  MODEL_EXITS,
  pathsOption,
  readCode,
  readModelRun,
} from '../shared/program.js';
import { logText, mark, operand, script, shellLine } from '../shared/script.js';
import {
  argsOption,
  argumentText,
  checkDataFiles,
  failedChecks,
  flagsOption,
  plusargsOption,
  plusargWords,
  SIM_TIME,
} from '../shared/simulation.js';
import { checkVerilated, ownWarnings, verilate, verilateOptions, type Foreign } from '../shared/verilate.js';
import { defineTool, StageFailure, type Context, type Invocation, type Metrics, type Reading } from '../tool.js';

const PROGRAM = 'model.out';
const OBJECTS = 'nx_eda_obj';
const CFLAGS = 'nx_eda_cflags';
const VERSION = 'verilator --version';
const START_VALUES = ['zeros', 'ones', 'random'] as const;

const ERROR = new RegExp(`^%Error|${COMPILER_ERROR.source}`);
const LINT = /^%Warning-/;
const FAILED = /\[\d+\] %(?:Error|Fatal): /;
const STOPPED = /%Error: .*: Verilog \$stop/;

const lintSchema = verilateOptions.extend({ mode: z.literal('lint'), style: z.boolean().default(true) });
const buildSchema = verilateOptions.extend({
  mode: z.literal('build'),
  main: pathOption.optional(),
  cpp: pathsOption,
  cpp_includes: pathsOption,
  cpp_defines: macrosOption,
  cpp_flags: flagsOption,
  timing: z.boolean().optional(),
});
const runSchema = z.strictObject({
  mode: z.literal('run'),
  plusargs: plusargsOption,
  args: argsOption,
  seed: seedOption,
  uninitialized: z.enum(START_VALUES).default('random'),
  finish: z.boolean().optional(),
});

type Facts = { mode: 'lint' | 'build'; foreign: Foreign } | { mode: 'run'; finish: boolean };

function lint(options: z.infer<typeof lintSchema>, context: Context): Invocation<Facts> {
  const { words, files, foreign } = verilate(options, context, false);
  const line = shellLine('verilator', '--lint-only', '--timing', ...(options.style ? ['-Wall'] : []), ...words);
  return { ...script([VERSION, line, mark('done')], files), programs: ['verilator'], facts: { mode: 'lint', foreign } };
}

function build(options: z.infer<typeof buildSchema>, context: Context): Invocation<Facts> {
  const { main, timing = !main } = options;
  const { words, files, design, foreign } = verilate(options, context, !main);
  const code = readCode([...(main ? [main] : []), ...options.cpp], options.cpp_includes, context.files);
  // Verilator pastes names and flags into a makefile. Stubs and a response file keep the study's text out of it.
  const stubs = code.compiled.map((path, index) => [`nx_eda_cpp${index}.cpp`, `#include "${path}"\n`] as const);
  const cflags = [
    ...code.folders.map((path) => `-I../${path}`),
    ...macroFlags(options.cpp_defines),
    ...options.cpp_flags,
  ];
  const command = [
    ['verilator', '--cc', '--exe', '--build', '-j', String(context.threads), '--Mdir', OBJECTS, '-o', `../${PROGRAM}`],
    [timing ? '--timing' : '--no-timing', ...(main ? [] : ['--main']), '--x-assign', 'unique', '-Wno-lint'],
    ['-MAKEFLAGS', '-s', '-CFLAGS', `@../${CFLAGS}`, ...words, ...stubs.map(([name]) => name)],
  ];
  const data = design.dataFiles.map((name, index) => shellLine('install', '-Dm644', operand(name), `readmem/${index}`));
  return {
    ...script([VERSION, shellLine(...command.flat()), ...data, mark('done')], {
      ...files,
      ...Object.fromEntries(stubs),
      [CFLAGS]: cflags.map((flag) => `${flag.replace(/[\s'"\\]/g, '\\$&')}\n`).join(''),
    }),
    programs: ['verilator', 'make'],
    outputs: [PROGRAM, ...design.dataFiles.map((_, index) => `readmem/${index}`)],
    provides: { top: options.top, program: PROGRAM, main: main !== undefined, data: design.dataFiles },
    facts: { mode: 'build', foreign },
  };
}

function run(options: z.infer<typeof runSchema>, context: Context): Invocation<Facts> {
  const { files } = context;
  const { seed, uninitialized } = options;
  const { build: upstream, path } = builtProgram('verilator', context);
  for (const [index, name] of (upstream.provides.data as string[]).entries()) {
    files.add({ stage: upstream.stage, path: `readmem/${index}`, as: name });
  }
  const words = [
    ...options.args.map((value) => argumentText(value, files)),
    ...plusargWords(options.plusargs, seed, files),
    `+verilator+seed+${seed}`,
    `+verilator+rand+reset+${START_VALUES.indexOf(uninitialized)}`,
  ];
  return {
    ...script([shellLine(path, ...words)]),
    // For the C++ libraries that the model is linked to.
    optionalPrograms: ['g++'],
    exits: MODEL_EXITS,
    conditions: { seed, uninitialized },
    facts: { mode: 'run', finish: options.finish ?? !upstream.provides.main },
  };
}

function readRun(log: string): Reading {
  checkDataFiles(log, /%(?:Warning|Error): .*\$readmem file (?!ended before)/);
  const failures = failedChecks(log, FAILED.test(log) ? FAILED : STOPPED);
  const fault = !failures.violations && firstError(log, /^%Error/);
  if (fault) throw new StageFailure('tool-failure', fault);
  return { ...failures, warnings: unrecognisedWarnings(log, /%Warning: /) };
}

export default defineTool({
  name: 'verilator',
  options: z.discriminatedUnion('mode', [lintSchema, buildSchema, runSchema]),
  metrics: (options): Metrics => (options?.mode === 'run' ? { sim_time: { ...SIM_TIME, optional: true } } : {}),

  translate(options, context) {
    if (options.mode === 'lint') return lint(options, context);
    return options.mode === 'build' ? build(options, context) : run(options, context);
  },

  parse(returned, facts: Facts) {
    if (facts.mode === 'run') {
      return readModelRun(returned, readRun, facts.finish && !returned.log.includes('Verilog $finish') && '$finish');
    }
    checkVerilated(returned, ERROR);
    const log = ownWarnings(returned.log, facts.foreign);
    const version = /^Verilator (\S+)/m.exec(log)?.[1];
    if (facts.mode === 'lint') return { ...failedChecks(log, LINT), version };
    return { warnings: unrecognisedWarnings(log, new RegExp(`${LINT.source}|${COMPILER_WARNING.source}`)), version };
  },

  parseFiles(returned, paths) {
    const log = logText(returned, paths);
    const failure = new RegExp(`${LINT.source}|${(FAILED.test(log) ? FAILED : STOPPED).source}`);
    // Unless told otherwise, Verilator ends a lint with an error that only counts the warnings.
    const reading = readRun(log.replace(/^%Error: Exiting due to \d+ warning.*/gm, ''));
    return { ...reading, ...failedChecks(log, failure) };
  },
});
