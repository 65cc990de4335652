import { posix } from 'node:path';
import { z } from 'zod';
import { readMakefile, type Makefile } from '../formats/makefile.js';
import { readShell } from '../formats/shell.js';
import { listOf, pathOption, scalar, scalarText, sortedEntries, type PathOption } from '../options.js';
import { declareSurroundings, installedFor } from '../shared/commands.js';
import { firstError, unrecognisedWarnings } from '../shared/log.js';
import { logText, marks, operand, script, shellLine } from '../shared/script.js';
import { defineTool, StageFailure, type Files, type Reading } from '../tool.js';

const CHECKS = 'nx_eda_checks.mk';
/** Make's built-in rules read these, whether or not a makefile names them. */
const BUILT_IN = /^(?:AR|AS|CC|CPP|CXX|FC|LD|LDLIBS|LEX|YACC|VPATH|SHELL|(?:AR|AS|C|CPP|CXX|F|L|LD|Y)FLAGS)$/;
const BUILT_IN_COMPILERS = new Map([
  ['.c', 'cc'],
  ['.cc', 'g++'],
  ['.cpp', 'g++'],
]);
const SHELL_SYNTAX = /[;&|<>()`$'"\\#\n]/;
const NOT_FOUND =
  /^(?:make(?:\[\d+\])?: [^*:]+: (?:No such file or directory|Command not found)|\S*sh: .*: (?:command )?not found)$/;

const ownPath = z
  .string()
  .regex(
    /^(?!\/|\.\.(?:\/|$))./,
    "must lie in the study's folder; place a flow from elsewhere with `sources: { from, as }`",
  );

const schema = z.strictObject({
  directory: ownPath.default('.'),
  makefile: ownPath.default('Makefile'),
  targets: listOf(z.string().regex(/^[^-=][^=]*$/, 'expected a target, not a flag or an assignment')).default([]),
  set: z.record(z.string().regex(/^[A-Za-z_]\w*$/, 'expected the name of a variable'), scalar).default({}),
  sources: listOf(pathOption).default([]),
  pipefail: z.boolean().default(true),
});

/** Make expands a dollar, and drops leading spaces. */
function makeText(text: string): string {
  return text
    .split('$')
    .join('$$')
    .replace(/^(?=\s)/, '$$()');
}

function writable(source: PathOption): PathOption {
  return { ...(typeof source === 'string' ? { from: source } : source), writable: true };
}

function checkPasted(name: string, text: string): void {
  if (!SHELL_SYNTAX.test(text)) return;
  const advice = `give it in \`env\`, and write "$$${name}" in place of $(${name})`;
  throw new StageFailure(
    'invalid-request',
    `make would paste ${JSON.stringify(text)} into a command as code; ${advice}`,
  );
}

function checkArgument(name: string, text: string, { named, whole }: Makefile): void {
  // Rules that cannot be read here may use it in any way.
  if (!whole || BUILT_IN.test(name)) return checkPasted(name, text);
  if (named.has(name)) return;
  const advice = 'if only a script reads it, give it in `env`';
  throw new StageFailure('invalid-request', `set: the makefile has no variable ${name}; ${advice}`);
}

/** Read after the makefile. It stops make if an assignment there left nothing of a value that the stage gave. */
function checks(names: readonly string[]): string {
  const lines = names.map((name) => {
    const lost = `$(filter-out $(${name}),$(value NX_EDA_GIVEN_${name}))`;
    return `$(if $(filter file override,$(origin ${name})),$(if ${lost},$(error nx-eda: beaten ${name} )))`;
  });
  return [...lines, `MAKEFILE_LIST := $(filter-out ${CHECKS},$(MAKEFILE_LIST))`, `${CHECKS}: ;`, ''].join('\n');
}

function programsOf({ commands }: Makefile, directory: string, sources: readonly string[], files: Files): string[] {
  const started = commands.flatMap((command) => readShell(command).programs);
  const placed = started.map((name) => (/^[^/].*\//.test(name) ? `./${posix.join(directory, name)}` : name));
  const implied = sources.flatMap((path) => BUILT_IN_COMPILERS.get(posix.extname(path)) ?? []);
  return [...new Set([...placed.flatMap((name) => installedFor(name, files)), ...implied])].toSorted();
}

function readLog(log: string): Reading {
  // Make goes on with an empty value after a $(shell …) that could not start.
  const missing = firstError(log, NOT_FOUND);
  if (missing)
    throw new StageFailure('setup-failure', `${missing}; name a program in \`uses\`, or a file in \`sources\``);
  const unknown = firstError(log, /\*\*\* No rule to make target .*Stop\.$/);
  if (unknown) throw new StageFailure('setup-failure', `${unknown} If it is a file, name it in \`sources\`.`);
  return {
    warnings: unrecognisedWarnings(
      log,
      /^make(?:\[\d+\])?: (?:\[.*\(ignored\)$|Circular )|^\S+:\d+: warning: .* recipe /,
    ),
    version: /^GNU Make (\S+)/m.exec(log)?.[1],
  };
}

export default defineTool({
  name: 'make',
  options: schema,

  translate(options, context) {
    const { files } = context;
    const sources = options.sources.flatMap((source) => files.add(writable(source)));
    const { directory } = options;
    const given = sortedEntries(options.set).map(([name, value]) => [name, scalarText(value)] as const);
    const assigned = new Map(given.map(([name, text]) => [name, makeText(text)]));
    const makefile = readMakefile(posix.join(directory, options.makefile), directory, assigned, files);
    for (const [name, text] of given) checkArgument(name, text, makefile);
    const watched = new Map([...sortedEntries(context.variables), ...given]);
    for (const [name, text] of watched) if (makefile.expanded.has(name)) checkPasted(name, text);

    const words = [
      // Inputs arrive with no order in time, so a leftover file would pass for up to date.
      ['make', '--always-make', '--no-print-directory', `--jobs=${context.threads}`, '-C', operand(directory)],
      options.pipefail ? ['--eval=SHELL := /bin/bash -o pipefail'] : [],
      ['-f', operand(options.makefile), '-f', CHECKS],
      [...assigned].map(([name, text]) => `${name}=${text}`),
      options.targets,
    ];
    return {
      ...script(['make --version | sed -n 1p', shellLine(...words.flat())], {
        [posix.join(directory, CHECKS)]: checks([...watched.keys()]),
      }),
      env: {
        ...declareSurroundings(context),
        ...Object.fromEntries([...watched].map(([name, text]) => [`NX_EDA_GIVEN_${name}`, text])),
      },
      programs: ['make'],
      optionalPrograms: programsOf(makefile, directory, sources, files),
      facts: { laterTargets: options.targets.slice(1) },
    };
  },

  parse({ log }, { laterTargets }) {
    const [name] = marks(log, 'beaten')[0]?.split(' ') ?? [];
    if (name) {
      const advice = 'give it in `set`, which only `override` beats';
      throw new StageFailure('setup-failure', `the makefile replaces the stage's value of ${name}; ${advice}`);
    }
    // A later target may have nothing to do because an earlier one did it.
    const [, idle] = /^make: Nothing to be done for '(.*)'/m.exec(log) ?? [];
    if (idle && !laterTargets.includes(idle)) throw new StageFailure('incomplete', `the target ${idle} has no recipe`);
    return readLog(log);
  },

  parseFiles(returned, paths) {
    const log = logText(returned, paths);
    const reading = readLog(log);
    const error = firstError(log, /^\S+: \*\*\* /);
    if (error) throw new StageFailure('tool-failure', error);
    return reading;
  },
});
