import { z } from 'zod';
import { seedOption } from '../options.js';
import { firstError, unrecognisedWarnings } from '../shared/log.js';
import {
  builtProgram,
  codeOptions,
  COMPILER_ERROR,
  COMPILER_WARNING,
  compilerWords,
  MODEL_EXITS,
  readModelRun,
} from '../shared/program.js';
import { logText, mark, marks, requireMark, script, shellLine } from '../shared/script.js';
import { argsOption, argumentText, END_TIME, failedChecks, SIM_TIME } from '../shared/simulation.js';
import { defineTool, StageFailure, type Context, type Invocation, type Metrics, type Reading } from '../tool.js';

const PROGRAM = 'model.out';
const MAIN = 'nx_eda_main.cpp';

// The library numbers its own reports. Of those, only a failed sc_assert says something about the design.
const FAILED = /^(?:Error|Fatal): (?!\([EF]\d+\))|^Fatal: \(F4\)/;
const MISUSE = /^(?:Error|Fatal): \((?!F4\))[EF]\d+\)/;

/** In place of the library's `main`, which tells neither when nor why a simulation ended. */
const MAIN_TEXT = String.raw`#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <sysc/kernel/sc_externs.h>
#include <sysc/kernel/sc_simcontext.h>

int main(int argc, char* argv[]) {
  std::cout << std::unitbuf;
  if (const char* seed = std::getenv("SEED")) std::srand(std::atoi(seed));
  const int status = sc_core::sc_elab_and_sim(argc, argv);
  if (sc_core::sc_end_of_simulation_invoked()) std::puts("nx-eda: stopped");
  std::printf("${END_TIME}\n", sc_core::sc_time_stamp().to_seconds());
  // A status keeps only its low byte, so 256 failures would pass.
  return status < 0 || status > 125 ? 125 : status;
}
`;

const buildSchema = z.strictObject({ mode: z.literal('build'), ...codeOptions });
const runSchema = z.strictObject({
  mode: z.literal('run'),
  args: argsOption,
  seed: seedOption,
  finish: z.boolean().default(true),
});

type Facts = { mode: 'build' } | { mode: 'run'; finish: boolean };

function build(options: z.infer<typeof buildSchema>, { files }: Context): Invocation<Facts> {
  const words = ['g++', '-std=c++17', '-O2', '-o', PROGRAM, MAIN, ...compilerWords(options, files)];
  return {
    ...script([shellLine(...words, '-lsystemc', '-pthread'), mark('done')], { [MAIN]: MAIN_TEXT }),
    programs: ['g++'],
    outputs: [PROGRAM],
    provides: { program: PROGRAM },
    facts: { mode: 'build' },
  };
}

function run({ args, seed, finish }: z.infer<typeof runSchema>, context: Context): Invocation<Facts> {
  const { path } = builtProgram('systemc', context);
  return {
    ...script([shellLine(path, ...args.map((value) => argumentText(value, context.files)))]),
    env: { SEED: String(seed) },
    // For the libraries that the model is linked to.
    optionalPrograms: ['g++'],
    exits: MODEL_EXITS,
    conditions: { seed },
    facts: { mode: 'run', finish },
  };
}

function readLog(log: string): Reading {
  const misuse = firstError(log, MISUSE);
  if (misuse) throw new StageFailure('tool-failure', misuse);
  return {
    ...failedChecks(log, FAILED),
    warnings: unrecognisedWarnings(log, /^Warning: /),
    version: /^\s*SystemC (\d\S*) ---/m.exec(log)?.[1],
  };
}

export default defineTool({
  name: 'systemc',
  options: z.discriminatedUnion('mode', [buildSchema, runSchema]),
  metrics: (options): Metrics => (options?.mode === 'run' ? { sim_time: { ...SIM_TIME, optional: true } } : {}),

  translate: (options, context) => (options.mode === 'build' ? build(options, context) : run(options, context)),

  parse(returned, facts: Facts) {
    if (facts.mode === 'run') {
      return readModelRun(returned, readLog, facts.finish && marks(returned.log, 'stopped').length === 0 && 'sc_stop');
    }
    if (/fatal error: sysc\/|cannot find -lsystemc/.test(returned.log)) {
      throw new StageFailure(
        'setup-failure',
        'g++ finds no SystemC: install it, or give the stage an `image` that has it',
      );
    }
    requireMark(returned, 'done', COMPILER_ERROR);
    return { warnings: unrecognisedWarnings(returned.log, COMPILER_WARNING) };
  },

  parseFiles: (returned, paths) => readLog(logText(returned, paths)),
});
