import { expect, test } from 'vitest';
import { AWKWARD, ended, sharedRun, yamlText } from './support/shared-run.js';
import { study } from './support/workspace.js';

const FILES = {
  'loop.S': `.globl _start
_start: li t0, TURNS
1: addi t0, t0, -1
  bnez t0, 1b
  li a0, 0
  li a7, 93
  ecall
`,
  'main.c': `#include "calls.h"
static int is(const char *one, const char *other) {
  while (*one && *one == *other) one++, other++;
  return *one == *other;
}
int main(int argc, char **argv) {
  char line[200] = {0};
  long cycles;
  write(1, line, read(0, line, sizeof line));
  if (is(argv[1], TEXT)) write(1, "text is whole", 13);
  if (is(argv[1], "crash")) *(volatile int *)8192 = 1;
  if (is(argv[1], "cycles")) __asm__ volatile(".insn i 0x73, 2, %0, x0, -1024" : "=r"(cycles));
  while (is(argv[1], "hang")) __asm__ volatile("");
  return is(argv[1], "fail") ? 3 : is(argv[1], "many") ? 256 : 0;
}
`,
  'calls.h': 'long read(int, void *, unsigned long), write(int, const void *, unsigned long);\n',
  'input.txt': 'from the input\n',
  'broken.c': 'int main(void) { return nothing; }\n',
  'empty.c': 'int main(void) { return 0; }\n',
  'far.ld': 'SECTIONS { .text 0 : { *(.text*) } .data 0x8000000 : { LONG(1) } }\n',
};

const build = 'tool: riscv, mode: build';
const emulate = 'tool: riscv, mode: run, needs: program';
const loop = `${build}, sources: loop.S, runtime: none, defines: { TURNS: 100 }`;
const run = sharedRun(['riscv64-unknown-elf-gcc', 'qemu-riscv32'], () =>
  study(
    `stages:
  loop: { ${loop}, each: { arch: [rv32i, rv64gc] }, arch: $arch, memory_image: true, repeats: 1 }
  counted: { tool: riscv, mode: run, needs: loop, each: { arch: [rv32i, rv64gc] } }
  words: { tool: command, each: { arch: [rv32i] }, needs: loop, run: head -1 loop/program.hex, expect: '06400293' }
  program: { ${build}, sources: main.c, arch: rv32imc, defines: { TEXT: ${yamlText(AWKWARD)} } }
  text: { ${emulate}, args: ${yamlText(AWKWARD)}, expect: text is whole }
  input: { ${emulate}, args: pass, stdin: input.txt, count: false, expect: from the input }
  faults: { ${emulate}, each: { how: [fail, many, crash, cycles] }, args: $how }
  hang: { ${emulate}, args: hang, timeout: 1s }
  broken: { ${build}, sources: broken.c, arch: rv32i }
  no_entry: { ${build}, sources: empty.c, arch: rv32i, runtime: none }
  far: { ${loop}, arch: rv32i, linker_script: far.ld, memory_image: true }
  borrowed: { tool: command, needs: program, run: riscv64-unknown-elf-size program/program.elf, parse: [{ tool: riscv }] }
`,
    FILES,
  ),
);

test('builds the same bytes each time, with their sizes and a memory image', async (context) => {
  const { result, record } = await run(context);
  const { metrics, repeats } = result('loop', 'rv32i');
  expect(metrics).toMatchObject({ text: { value: 24, unit: 'B' }, data: { value: 0 }, bss: { value: 0 } });
  expect(repeats.map(({ outcome, differs = [] }) => [outcome, differs])).toEqual([['complete', []]]);
  expect(result('words').outcome).toBe('complete');
  expect(record('program').warnings).toEqual([]);
  expect(result('borrowed').metrics.text).toEqual(result('program').metrics.text);
});

test('counts every instruction, with 32 and 64 bits', async (context) => {
  const { result, record } = await run(context);
  for (const arch of ['rv32i', 'rv64gc'])
    expect(result('counted', arch).metrics.instructions.value).toBe(1 + 2 * 100 + 3);
  expect(record('counted', 'rv32i')).toMatchObject({ warnings: [], conditions: { seed: 1 } });
});

test('a program gets its input, and text as data', async (context) => {
  const { result } = await run(context);
  expect([result('text').outcome, result('input').outcome]).toEqual(['complete', 'complete']);
});

test('a status other than 0 is a violation, also one whose low byte is 0', async (context) => {
  const { result } = await run(context);
  expect(result('faults', 'fail')).toMatchObject(ended('violation', 'status 3'));
  expect(result('faults', 'many')).toMatchObject(ended('violation', 'status 125'));
});

test("a crash, a hang and a cycle count from the host's clock are no returns", async (context) => {
  const { result } = await run(context);
  expect(result('faults', 'crash')).toMatchObject(ended('tool-failure', 'Segmentation fault'));
  expect(result('faults', 'cycles')).toMatchObject(ended('tool-failure', "host's clock"));
  expect(result('hang').outcome).toBe('timed-out');
});

test('a program that does not compile, has no entry or spans too many addresses is no return', async (context) => {
  const { result } = await run(context);
  expect(result('broken')).toMatchObject(ended('tool-failure', 'broken.c:1'));
  expect(result('no_entry')).toMatchObject(ended('setup-failure', 'entry symbol'));
  expect(result('far')).toMatchObject(ended('tool-failure', 'over 64 MiB'));
});
