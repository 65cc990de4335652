import { execFileSync } from 'node:child_process';
import { appendFileSync, readdirSync, renameSync, rmSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, test } from 'vitest';
import { conda, requires, temporaryFolder, writeFiles } from './support/system.js';
import { study, type Workspace } from './support/workspace.js';

/** Without the caller's version managers, whose Pythons may be of any size. */
const SYSTEM_PATH = '/usr/bin:/bin';

/** A study with one `command` stage for each script. JSON is YAML. */
function scripts(stages: Record<string, string | object>, files: Record<string, string> = {}, site: object = {}) {
  const entries = Object.entries(stages).map(([name, stage]) => [
    name,
    { tool: 'command', retries: 0, ...(typeof stage === 'string' ? { run: stage } : stage) },
  ]);
  const workspace = study(JSON.stringify({ stages: Object.fromEntries(entries) }), files, site);
  workspace.env.PATH = SYSTEM_PATH;
  return workspace;
}

/** Each stage's log, or why it has none, and the number of tool runs. */
async function logs(workspace: Workspace) {
  const { summary, artifact, counts } = await workspace.screen();
  const stages = Object.entries<{ outcome: string; reason: string }>(summary.candidates[0].stages);
  const texts = stages.map(([name, { outcome, reason }]) => [
    name,
    outcome === 'complete' ? artifact(name, 'tool.log').trim() : `${outcome}: ${reason}`,
  ]);
  return { ...Object.fromEntries(texts), executed: counts.executed };
}

function compile(output: string, source: string, ...flags: string[]) {
  execFileSync('gcc', ['-x', 'c', '-', '-o', output, ...flags], { input: source });
}

/** A virtual environment on the system's Python, and the folder of its packages. */
function virtualEnvironment(folder: string) {
  execFileSync('/usr/bin/python3', ['-m', 'venv', '--without-pip', folder]);
  return `${folder}/lib/${readdirSync(`${folder}/lib`)[0]}/site-packages`;
}

const BENCH = 'module t; initial begin $display("hello"); $finish; end endmodule\n';

describe('the image on PATH', () => {
  test('has the shell tools, a fixed user, and nothing else of the host', async (context) => {
    requires(context, 'bwrap', 'gzip');
    const workspace = scripts({
      tools: `seq 3 | sed s/2/x/ | grep x | awk '{ print $1 $1 }' | sh -c 'tr x y'`,
      user: 'echo "$(whoami):$(id -u):$(id -g)"',
      rest: 'ls /etc/shadow /root /home /usr/bin/gzip 2>/dev/null || echo none',
      named: 'echo zipped | timeout 60 gzip | gunzip',
    });
    expect(await logs(workspace)).toMatchObject({ tools: 'yy', user: 'eda:1000:1000', rest: 'none', named: 'zipped' });
  });

  test('runs Python, Perl, Tcl, Node and make with their libraries', async (context) => {
    requires(context, 'bwrap', '/usr/bin/python3', 'perl', 'tclsh', 'make');
    const workspace = scripts(
      {
        python: { run: './model.py', inputs: ['model.py'] },
        perl: `perl -MPOSIX -MList::Util=sum -e 'print floor(sum(1.5, 2))'`,
        tcl: `echo 'puts [clock format 0 -gmt 1 -format %Y]' | tclsh`,
        node: 'node -p "6 * 7"',
        make: { run: 'make -s', inputs: ['Makefile'] },
      },
      {
        'model.py':
          '#!/usr/bin/env python3\nimport ctypes, sqlite3, ssl\nprint(sqlite3.connect("").execute("select 5").fetchone()[0])\n',
        Makefile: 'all:\n\techo $(shell echo made | rev 2>/dev/null || echo no-rev)\n',
      },
    );
    virtualEnvironment(workspace.path('.venv'));
    workspace.env.PATH = `${workspace.path('.venv/bin')}:${SYSTEM_PATH}:${dirname(process.execPath)}`;
    expect(await logs(workspace)).toMatchObject({ python: '5', perl: '3', tcl: '1970', node: '42', make: 'no-rev' });
  });

  test('runs compilers and EDA tools with their helpers and data', { timeout: 240_000 }, async (context) => {
    requires(context, 'bwrap', 'g++', 'riscv64-unknown-elf-gcc', 'qemu-riscv64', 'yosys', 'nextpnr-ice40', 'sta');
    requires(context, 'iverilog', 'verilator', 'z3');
    const inputs = ['root.cc', 'exit.c', '*.v'];
    const workspace = scripts(
      {
        cxx: { run: 'g++ root.cc && ./a.out', inputs },
        cross: { run: 'riscv64-unknown-elf-gcc -nostdlib exit.c && qemu-riscv64 a.out || echo $?', inputs },
        fpga: {
          run: `yosys -q -p 'synth_ice40 -json x.json' xor.v
            nextpnr-ice40 -q --hx1k --package tq144 --json x.json --asc x.asc 2>/dev/null; head -1 x.asc`,
          inputs,
        },
        prover: {
          run: `yosys -q -p 'read_verilog -formal xor.v; prep; write_smt2 x.smt2'; yosys-smtbmc -s z3 -t 1 x.smt2`,
          inputs,
          uses: ['z3'],
        },
        timing: `echo 'puts [clock format 0 -gmt 1 -format %Y]' > a.tcl; sta -no_splash -exit a.tcl`,
        icarus: { run: 'iverilog bench.v && vvp a.out', inputs },
        verilated: {
          run: 'verilator --cc bench.v && make -s -C obj_dir -f Vbench.mk Vbench__ALL.cpp; ls obj_dir',
          inputs,
        },
      },
      {
        'root.cc':
          '#include <cmath>\n#include <cstdio>\nint main(int n, char**) { std::printf("%g", std::sqrt(n + 48)); }',
        'exit.c': 'void _start(void) { asm("li a0, 9; li a7, 93; ecall"); }',
        'a.out': 'left over from a build by hand',
        'xor.v': 'module x(input a, b, output c); assign c = a ^ b; endmodule\n',
        'bench.v': BENCH,
      },
    );
    expect(await logs(workspace)).toMatchObject({
      cxx: '7',
      cross: '9',
      fpga: expect.stringContaining('.comment from next-pnr'),
      prover: expect.stringContaining('Status: PASSED'),
      timing: '1970',
      icarus: expect.stringMatching(/^hello/),
      verilated: expect.stringContaining('Vbench__ALL.cpp'),
    });
  });

  test("follows a version manager's shim, and its choice of version", async (context) => {
    requires(context, 'bwrap');
    const root = temporaryFolder({
      'versions/1/bin/sim': '#!/bin/sh\necho one',
      'versions/2/bin/sim': '#!/bin/sh\necho two',
    });
    writeFiles(root, {
      'libexec/pyenv': `#!/bin/sh\necho ${root}/versions/$(cat .python-version)/bin/$2`,
      'shims/sim': `#!/usr/bin/env bash\nexec "${root}/libexec/pyenv" exec "\${0##*/}" "$@"\n`,
    });
    const workspace = scripts({ run: 'sim' });
    workspace.env.PATH = `${root}/shims:${SYSTEM_PATH}`;
    workspace.write({ '.python-version': '1' });
    expect(await logs(workspace)).toEqual({ run: 'one', executed: 1 });
    workspace.write({ '.python-version': '2' });
    expect(await logs(workspace)).toEqual({ run: 'two', executed: 1 });
  });

  test('says what to declare or install', async (context) => {
    requires(context, 'bwrap', 'gzip');
    const workspace = scripts(
      {
        program: 'p=gzip; $p --version',
        file: 'cat data.txt',
        absent: { run: 'true', uses: ['no-such-simulator'] },
        syntax: 'if true; then echo',
      },
      { 'data.txt': '1' },
    );
    expect(await logs(workspace)).toMatchObject({
      program: expect.stringContaining('`uses: [gzip]`'),
      file: expect.stringContaining('`inputs: [data.txt]`'),
      absent: expect.stringMatching(/^setup-failure: .*no-such-simulator is not found on PATH/),
      syntax: expect.stringMatching(/^invalid-request: .*not valid bash/),
    });
  });
});

describe('a return is never stale', () => {
  test('after another binary, another shared library, or a program earlier on PATH', async (context) => {
    requires(context, 'bwrap', 'gcc');
    const tools = temporaryFolder({ 'bin/.keep': '', 'lib/.keep': '', 'early/.keep': '' });
    const library = (value: number) => compile(`${tools}/lib/libv.so`, `int v() { return ${value}; }`, '-shared');
    const program = (factor: number) => {
      const source = `#include <stdio.h>\nint v(); int main() { printf("sim 1.0: %d", ${factor} * v()); }`;
      compile(`${tools}/bin/sim`, source, `-L${tools}/lib`, '-lv', `-Wl,-rpath,${tools}/lib`);
      utimesSync(`${tools}/bin/sim`, 1, 1);
    };
    library(2);
    program(3);
    const workspace = scripts({ run: 'sim', other: 'echo other' });
    workspace.env.PATH = `${tools}/early:${tools}/bin:${SYSTEM_PATH}`;
    expect(await logs(workspace)).toMatchObject({ run: 'sim 1.0: 6', executed: 2 });
    program(4);
    expect((await workspace.cli('plan', 's')).stdout).toContain('bin/sim');
    expect(await logs(workspace)).toMatchObject({ run: 'sim 1.0: 8', executed: 1 });
    library(5);
    expect(await logs(workspace)).toMatchObject({ run: 'sim 1.0: 20', executed: 1 });
    writeFiles(tools, { 'early/sim': '#!/bin/sh\necho shadow' });
    expect(await logs(workspace)).toMatchObject({ run: 'shadow', executed: 1 });
  });

  test('after a new module in a library folder', async (context) => {
    requires(context, 'bwrap', '/usr/bin/python3');
    const venv = temporaryFolder();
    const packages = virtualEnvironment(venv);
    const workspace = scripts({ run: 'python3 -c "import extra" 2>/dev/null || echo absent' });
    workspace.env.PATH = `${venv}/bin:${SYSTEM_PATH}`;
    expect(await logs(workspace)).toEqual({ run: 'absent', executed: 1 });
    writeFiles(packages, { 'extra.py': 'print("present")' });
    expect(await logs(workspace)).toEqual({ run: 'present', executed: 1 });
    execFileSync(`${venv}/bin/python3`, ['-c', 'import extra'], { env: {} });
    expect(await logs(workspace)).toEqual({ run: 'present', executed: 0 });
  });

  test('after damage to the copy of an image', async (context) => {
    requires(context, 'bwrap');
    const workspace = scripts({ run: { run: 'sim; cat n', inputs: ['n'] } }, { n: '1' });
    workspace.write({ 'bin/sim': '#!/bin/sh\nprintf good' });
    workspace.env.PATH = `${workspace.path('bin')}:${SYSTEM_PATH}`;
    await logs(workspace);
    const images = workspace.path('.nx-eda/images');
    const damages = [
      (root: string) => appendFileSync(`${root}/eda/workspace/bin/sim`, '; printf bad'),
      (root: string) => rmSync(`${root}/work`, { recursive: true }),
    ];
    for (const [index, damage] of damages.entries()) {
      damage(`${images}/${readdirSync(images).sort().at(-1)}/root`);
      workspace.write({ 'studies/s/n': `${index + 2}` });
      expect(await logs(workspace)).toEqual({ run: `good${index + 2}`, executed: 1 });
    }
  });
});

test("reruns nothing after touch, another user, other PATH entries, or a move with the workspace's tools", async (context) => {
  requires(context, 'bwrap', '/usr/bin/python3');
  const workspace = scripts(
    { own: 'sim', npm: 'greet', python: 'python3 -c "import extra"', vendor: { run: 'vsim', image: 'vendor' } },
    {},
    { images: { vendor: { folders: ['vendor'], setup: 'export VENDOR="$PWD/vendor"' } } },
  );
  writeFiles(virtualEnvironment(workspace.path('.venv')), { 'extra.py': 'print("python")' });
  workspace.write({
    'bin/sim': '#!/bin/sh\necho own',
    'node_modules/greet/package.json': '{ "dependencies": { "words": "1" } }',
    'node_modules/greet/cli.js': '#!/usr/bin/env node\nconsole.log(require("words"))',
    'node_modules/words/index.js': 'module.exports = "npm"',
    'node_modules/.bin/.keep': '',
    'vendor/bin/vsim': '#!/bin/sh\ncat "$VENDOR/share/word"',
    'vendor/share/word': 'vendor',
  });
  symlinkSync('../greet/cli.js', workspace.path('node_modules/.bin/greet'));
  const path = () =>
    [...['bin', 'node_modules/.bin', '.venv/bin'].map((bin) => workspace.path(bin)), SYSTEM_PATH].join(':');
  const node = `${dirname(process.execPath)}`;
  const expected = { own: 'own', npm: 'npm', python: 'python', vendor: 'vendor' };
  workspace.env.PATH = `${path()}:${node}`;
  expect(await logs(workspace)).toEqual({ ...expected, executed: 4 });

  const moved = workspace.path('../mön espace');
  renameSync(workspace.root, moved);
  workspace.root = moved;
  for (const file of ['bin/sim', 'vendor/share/word']) utimesSync(workspace.path(file), new Date(), new Date());
  const home = temporaryFolder({ 'bin/unrelated': '#!/bin/sh' });
  workspace.env = { PATH: `${home}/bin:/nowhere:${path()}:${node}`, HOME: home, USER: 'other' };
  expect(await logs(workspace)).toEqual({ ...expected, executed: 0 });
  rmSync(workspace.path('.nx-eda'), { recursive: true });
  expect(await logs(workspace)).toEqual({ ...expected, executed: 4 });
});

describe("a site's image", () => {
  test('keys what its setup line sets, except licence servers', async (context) => {
    requires(context, 'bwrap');
    const vendor = temporaryFolder({ 'share/report.sh': 'echo "$MODE $EDITION"' });
    writeFiles(vendor, { 'tools/vsim': `#!/bin/sh\n. ${vendor}/share/report.sh` });
    const settings = (mode: string, port: number) =>
      writeFileSync(
        workspace.path('settings.sh'),
        `echo welcome; export PATH=${vendor}/tools:$PATH MODE=${mode} LM_LICENSE_FILE=${port}@localhost`,
      );
    const workspace = scripts(
      {
        run: { run: 'vsim', image: 'vendor' },
        broken: { run: 'true', image: 'broken' },
        gone: { run: 'true', image: 'gone' },
      },
      {},
      {
        images: {
          vendor: { folders: [vendor], env: { EDITION: 'pro' }, setup: 'source settings.sh' },
          broken: { setup: 'source absent.sh' },
          gone: { folders: ['/no/such/install'] },
        },
      },
    );
    settings('fast', 27000);
    expect(await logs(workspace)).toMatchObject({
      run: 'fast pro',
      broken: expect.stringMatching(/^setup-failure: .*setup line.*absent\.sh/),
      gone: expect.stringMatching(/^setup-failure: .*\/no\/such\/install.*does not exist/),
    });
    settings('fast', 27001);
    expect(await logs(workspace)).toMatchObject({ run: 'fast pro', executed: 0 });
    settings('exact', 27001);
    expect(await logs(workspace)).toMatchObject({ run: 'exact pro', executed: 1 });
  });

  test('may be a conda install, whose programs also run from PATH alone', { timeout: 120_000 }, async (context) => {
    requires(context, 'bwrap', `${conda}/bin/yosys`);
    const run = `yosys -q -p 'synth -top x; abc' xor.v; python3 -c 'import cocotb, sqlite3; print("ran")'`;
    const workspace = scripts(
      { named: { run, inputs: ['xor.v'], image: 'conda' }, found: { run, inputs: ['xor.v'] } },
      { 'xor.v': 'module x(input a, b, output c); assign c = a ^ b; endmodule\n' },
      { images: { conda: { folders: [conda] } } },
    );
    workspace.env.PATH = `${conda}/bin:${SYSTEM_PATH}`;
    expect(await logs(workspace)).toMatchObject({ named: 'ran', found: 'ran' });
  });

  test("may be all of the system's programs, without its secrets", { timeout: 600_000 }, async (context) => {
    requires(context, 'bwrap', 'gzip');
    const run =
      'p=gzip; echo unnamed | $p | $p -d; test ! -e /etc/shadow; test ! -e /etc/ssl; test ! -e /etc/environment';
    const workspace = scripts({ run: { run, image: 'all' } }, {}, { images: { all: { folders: 'system' } } });
    expect(await logs(workspace)).toMatchObject({ run: 'unnamed' });
  });
});
