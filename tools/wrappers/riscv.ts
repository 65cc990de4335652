import { z } from 'zod';
import { readNumber } from '../formats/units.js';
import { pathOption, seedOption } from '../options.js';
import { firstError, unrecognisedWarnings } from '../shared/log.js';
import { onePath } from '../shared/paths.js';
import { builtProgram, codeOptions, COMPILER_ERROR, COMPILER_WARNING, compilerWords } from '../shared/program.js';
import { RISCV_RUNTIME } from '../shared/riscv-runtime.js';
import { logText, mark, marks, operand, requireMark, script, shellLine, shellWord } from '../shared/script.js';
import { argsOption, argumentText, failedExit, TEST_EXITS } from '../shared/simulation.js';
import { defineTool, StageFailure, type Context, type Invocation, type Metrics, type Reading } from '../tool.js';
import type { Returned } from '../tool.js';

const [ELF, BINARY, HEX] = ['program.elf', 'program.bin', 'program.hex'];
const RUNTIME = 'nx_eda_runtime.c';
const COUNTER = 'nx_eda_count.awk';
const MOST_IMAGE_MIB = 64;
const BYTES = { unit: 'B', better: 'lower' } as const;
const SIZES: Metrics = { text: BYTES, data: BYTES, bss: BYTES };

/** QEMU lists a block's instructions when it translates them, and with `exec` names the block each time it runs. */
const COUNTER_TEXT = `/^IN:/ { fresh = 1; size = 0 }
/^0x/ { size++; if (match($0, /[ ,](rd)?(cycle|instret|time)h?[ ,]/)) counter = substr($0, RSTART + 1, RLENGTH - 2) }
/^Trace/ { if (fresh) sizes[$3] = size; fresh = 0; total += sizes[$3] }
END {
  if (size) print "nx-eda: ran"
  if (counter) print "nx-eda: counter " counter
  if (total) printf "nx-eda: instructions %.0f\\n", total
}
`;

const buildSchema = z.strictObject({
  mode: z.literal('build'),
  ...codeOptions,
  arch: z.string().regex(/^rv(?:32|64)[ieg]\w*$/, 'expected an instruction set, such as rv32imc'),
  abi: z
    .string()
    .regex(/^(?:ilp32|lp64)[efd]?$/, 'expected an ABI, such as ilp32')
    .optional(),
  optimize: z.literal([0, 1, 2, 3, 's']).default(2),
  runtime: z.enum(['minimal', 'none', 'toolchain']).default('minimal'),
  linker_script: pathOption.optional(),
  memory_image: z.boolean().default(false),
  prefix: z
    .string()
    .regex(/^\w[\w.-]*-$/, 'expected a prefix, such as riscv32-unknown-elf-')
    .default('riscv64-unknown-elf-'),
});
const runSchema = z.strictObject({
  mode: z.literal('run'),
  args: argsOption,
  stdin: pathOption.optional(),
  seed: seedOption,
  count: z.boolean().default(true),
});

type Facts = { mode: 'build' | 'run' };

function defaultAbi(arch: string): string {
  const [, bits, letters = ''] = /^rv(\d+)([^_zx]*)/.exec(arch) ?? [];
  const suffix = letters.startsWith('e') ? 'e' : /[gd]/.test(letters) ? 'd' : letters.includes('f') ? 'f' : '';
  return (bits === '32' ? 'ilp32' : 'lp64') + suffix;
}

/** The bytes from the program's lowest address on, and the same as 32-bit words for $readmemh. */
function memoryImage(objcopy: string): string[] {
  const tooLarge = `error: the program spans over ${MOST_IMAGE_MIB} MiB of addresses, too many for memory_image`;
  return [
    shellLine(objcopy, '-O', 'binary', ELF, BINARY),
    `if (($(wc -c < ${BINARY}) > ${MOST_IMAGE_MIB} << 20)); then rm ${BINARY}; echo '${tooLarge}'; exit 1; fi`,
    `od -An -v -w4 -tx4 --endian=little ${BINARY} | tr -d ' ' > ${HEX}`,
  ];
}

function build(options: z.infer<typeof buildSchema>, { files }: Context): Invocation<Facts> {
  const { arch, abi = defaultAbi(arch), runtime, prefix, linker_script: layout } = options;
  const [gcc, objcopy, size] = [`${prefix}gcc`, `${prefix}objcopy`, `${prefix}size`];
  const compile = [
    [gcc, `-march=${arch}`, `-mabi=${abi}`, `-O${options.optimize}`, '-static', '-o', ELF],
    runtime === 'toolchain' ? [] : ['-ffreestanding', '-nostdlib'],
    runtime === 'minimal' ? ['-ffunction-sections', '-Wl,--gc-sections', RUNTIME] : [],
    layout ? ['-T', operand(onePath(layout, files))] : [],
    [...compilerWords(options, files), '-lgcc'],
  ];
  const lines = [
    `${gcc} --version | sed -n 1p`,
    shellLine(...compile.flat()),
    // The symbols of an assembly file name the compiler's temporary object, which differs each time.
    shellLine(objcopy, '--wildcard', '--strip-symbol=cc??????.o', ELF),
    ...(options.memory_image ? memoryImage(objcopy) : []),
    shellLine(size, ELF),
    mark('done'),
  ];
  return {
    ...script(lines, runtime === 'minimal' ? { [RUNTIME]: RISCV_RUNTIME } : {}),
    programs: [gcc, objcopy, size],
    outputs: options.memory_image ? [ELF, BINARY, HEX] : [ELF],
    provides: { program: ELF, arch },
    facts: { mode: 'build' },
  };
}

function run({ args, stdin, seed, count }: z.infer<typeof runSchema>, context: Context): Invocation<Facts> {
  const { files } = context;
  const { build: upstream, path } = builtProgram('riscv', context);
  const qemu = `qemu-riscv${String(upstream.provides.arch).slice(2, 4)}`;
  const words = [
    [qemu, '-seed', String(seed), '-0', ELF, '-d', count ? 'in_asm,exec,nochain' : 'in_asm', '-D', '/dev/fd/3', path],
    args.map((value) => argumentText(value, files)),
  ];
  const input = stdin ? shellWord(onePath(stdin, files)) : '/dev/null';
  const lines = [
    `${qemu} --version | sed -n 1p`,
    `${shellLine(...words.flat())} <${input} 3>&1 >&2 | awk -f ${COUNTER}`,
  ];
  return {
    ...script(lines, { [COUNTER]: COUNTER_TEXT }),
    programs: [qemu],
    exits: TEST_EXITS,
    conditions: { seed },
    facts: { mode: 'run' },
  };
}

function readSizes(log: string): Reading {
  const [, text, data, bss] = /^\s*text\s+data\s+bss\b.*\n\s*(\d+)\s+(\d+)\s+(\d+)/m.exec(log) ?? [];
  return { metrics: { text: readNumber(text), data: readNumber(data), bss: readNumber(bss) } };
}

function parseBuild(returned: Returned): Reading {
  const { log } = returned;
  // The linker only warns, and starts the program wherever its code begins.
  const noEntry = firstError(log, /cannot find entry symbol/);
  if (noEntry) throw new StageFailure('setup-failure', `${noEntry}; define it, or use \`runtime: minimal\``);
  requireMark(returned, 'done', COMPILER_ERROR);
  return {
    ...readSizes(log),
    warnings: unrecognisedWarnings(log, COMPILER_WARNING, [/LOAD segment with RWX permissions/]),
    version: /^\S*gcc .* (\S+)$/m.exec(log)?.[1],
  };
}

function parseRun(returned: Returned): Reading {
  const { log } = returned;
  const fault = firstError(log, /^qemu(?:-riscv\d+)?: /);
  if (fault) throw new StageFailure('tool-failure', fault);
  requireMark(returned, 'ran');
  const [, signal] = /: line \d+: +\d+ (\w+(?: \w+)*) .*qemu-riscv/.exec(log) ?? [];
  if (signal) throw new StageFailure('tool-failure', `the program crashed: ${signal}`);
  const [counter] = marks(log, 'counter');
  if (counter) {
    const advice = 'use the metric `instructions`, or run it on a model of the core';
    throw new StageFailure(
      'tool-failure',
      `the program reads ${counter}, which in QEMU is the host's clock; ${advice}`,
    );
  }
  return {
    ...failedExit(returned),
    metrics: { instructions: readNumber(marks(log, 'instructions').at(-1)) },
    version: /^qemu-\S+ version (\S+)/m.exec(log)?.[1],
  };
}

export default defineTool({
  name: 'riscv',
  options: z.discriminatedUnion('mode', [buildSchema, runSchema]),
  metrics(options): Metrics {
    if (options?.mode !== 'run') return SIZES;
    return options.count ? { instructions: { unit: 'instructions', better: 'lower' } } : {};
  },
  translate: (options, context) => (options.mode === 'build' ? build(options, context) : run(options, context)),
  parse: (returned, { mode }: Facts) => (mode === 'build' ? parseBuild(returned) : parseRun(returned)),
  parseFiles: (returned, paths) => readSizes(logText(returned, paths)),
});
