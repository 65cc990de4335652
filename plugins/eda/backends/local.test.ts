import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  existsSync,
  mkdtempSync,
  readFileSync,
  readdirSync,
  readlinkSync,
  rmSync,
  statSync,
  symlinkSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { execa } from 'execa';
import { afterAll, describe, expect, onTestFinished, test } from 'vitest';
import { Digests } from '../../../cache/digests.js';
import { commandLine, sleepers, until } from '../../../test/support/processes.js';
import { repository, requires, temporaryFolder } from '../../../test/support/system.js';
import type { Job } from './backend.js';
import { sandboxProblem } from './bubblewrap.js';
import { Images } from './images/images.js';
import { descendants, livingProcesses, processOf } from './runner/processes.js';

// The launcher is a script, so the back end must be the built one.
const built = `${repository}/dist/plugins/eda/backends/local.js`;
const { LocalBackend } = await import(built);
const backend = new LocalBackend({ env: process.env });

const scratch = mkdtempSync(`${tmpdir()}/nx-eda-`);
const env = { PATH: '/usr/bin:/bin' };
const images = new Images({
  workspace: scratch,
  folder: `${scratch}/images`,
  digests: new Digests(new Map()),
  site: {},
  env,
});
const needs = { programs: ['setsid'], optionalPrograms: [], data: [] };
const native = await images.resolve('path', needs);
const embedded = await images.resolve('embedded', needs);
afterAll(async () => {
  await backend.close();
  rmSync(scratch, { recursive: true });
});

type Options = Partial<Omit<Job, 'limits'>> & { limits?: Partial<Job['limits']> };

function jobOf(script: string, options: Options = {}): Job {
  const command = options.image === embedded ? ['yosys', '-p', script] : ['bash', '-c', script];
  const job = {
    id: 'a',
    folder: `${temporaryFolder()}/a b'c`,
    command,
    cwd: 'studies/s',
    env: {},
    inputs: [],
    folders: [],
  };
  const rest = { image: native, sandboxed: true, licenseServers: [], threads: 1, licenses: {} };
  return { ...job, ...rest, ...options, limits: { logBytes: 1e7, ...options.limits } };
}

async function run(script: string, options?: Options, signal = new AbortController().signal) {
  const job = jobOf(script, options);
  const ending = await backend.run(job, { signal });
  const read = (path: string) => readFileSync(`${job.folder}/${path}`, 'utf8');
  return { ...ending, job, log: read('log'), read: (path: string) => read(`work/studies/s/${path}`) };
}

function inputsOf(files: Record<string, string>, more: Partial<Job['inputs'][number]> = {}) {
  const folder = temporaryFolder(Object.fromEntries(Object.values(files).map((text, index) => [index, ` ${text}`])));
  return Object.keys(files).map((path, index) => ({
    path,
    source: `${folder}/${index}`,
    kind: 'file' as const,
    writable: false,
    ...more,
  }));
}

/** A harness of one job, as a script. */
async function harnessScript(job: Job) {
  const image = { ...job.image, layout: job.image.embedded ? undefined : await job.image.layout() };
  return `const { LocalBackend } = await import(${JSON.stringify(built)});
    const job = ${JSON.stringify({ ...job, image })};
    const { layout } = job.image;
    job.image.layout = async () => layout;
    const backend = new LocalBackend(process);
    const start = () => backend.run(job, { signal: new AbortController().signal, onUsage: () => console.log('running') });`;
}

const SUCCESS = { kind: 'exited', exitCode: 0 };
const ENDLESS = 'read_verilog hard.v; proc; sat -prove same 1';
const HARD = {
  'studies/s/hard.v':
    'module m(input [23:0] a, b, c, output same); assign same = a * (b + c) == a * b + a * c; endmodule',
};

describe.for([true, false])('sandboxed: %s', (sandboxed) => {
  test.beforeEach((context) => requires(context, ...(sandboxed ? ['bwrap'] : [])));

  test('the log keeps its order through /dev/stdout and /dev/stderr, and the input is empty', async () => {
    const { log } = await run('echo 1; echo 2 >&2; echo 3 >/dev/stderr; echo 4 | tee /dev/stdout; cat; umask', {
      sandboxed,
    });
    expect(log).toBe('1\n2\n3\n4\n4\n0022\n');
  });

  test('an exit code, a crash and a program that cannot start are told apart', async () => {
    const causeOf = async (script: string, options = {}) => (await run(script, { sandboxed, ...options })).cause;
    for (const exitCode of [1, 127, 139])
      expect(await causeOf(`exit ${exitCode}`)).toEqual({ kind: 'exited', exitCode });
    expect(await causeOf('kill -SEGV $$')).toEqual({ kind: 'crashed', signal: 'SIGSEGV' });
    expect(await causeOf('trap "" TERM; kill 0')).toEqual(SUCCESS);
    expect(await causeOf('', { command: ['absent'] })).toEqual({ kind: 'not-started', detail: 'absent: not found' });
    expect(await causeOf(`: ${'x'.repeat(200_000)}`)).toMatchObject({ kind: 'not-started' });
    expect(await causeOf(':', { env: { A: 'a\0b' } })).toMatchObject({ kind: 'not-started' });
  });

  test('arguments and variables arrive as they are, however many', async () => {
    const text = `it's "$(x)" \\ é\n; *`;
    const command = ['bash', '-c', 'printf %s "$# $9 $A"', 'name', ...Array(12_000).fill(text)];
    expect((await run('', { sandboxed, command, env: { A: text } })).log).toBe(`12000 ${text} ${text}`);
  });

  test('inputs of each kind have a fixed time and mode, and are gone afterwards unless writable', async () => {
    const source = temporaryFolder({ 'deep/cells.lib': 'cells' });
    const inputs = [
      ...inputsOf({ 'rtl/x.v': 'x' }),
      ...inputsOf({ 'studies/s/gen': 'echo ran' }, { kind: 'executable' }),
      ...inputsOf({ 'studies/s/own': 'own' }, { writable: true }),
      { path: 'studies/s/pdk', source, kind: 'folder' as const, writable: false },
    ];
    const script =
      'cp ../../rtl/x.v out; ./gen >>out; cat pdk/deep/* >>own; stat -c "%a %Y" gen; ln gen link 2>/dev/null || :';
    const { cause, log, read, job } = await run(script, { sandboxed, inputs });
    expect([cause, log, read('out'), read('own')]).toEqual([SUCCESS, '755 946684800\n', ' xran\n', ' owncells']);
    expect(['rtl/x.v', 'studies/s/gen'].filter((path) => existsSync(`${job.folder}/work/${path}`))).toEqual([]);
    expect(statSync(job.folder).mode & 0o777).toBe(0o700);
  });

  test('a folder input leaves room for outputs and other inputs inside it', async () => {
    const source = temporaryFolder({ 'lib/a': 'a', 'lib/b': 'old', 'far/c': 'c' });
    const folder = { path: 'studies/s/pdk', source, kind: 'folder' as const, writable: false };
    const inputs = [...inputsOf({ 'studies/s/pdk/lib/b': 'b' }), folder];
    const { cause, read } = await run('cat pdk/*/* >pdk/out', { sandboxed, inputs });
    expect([cause, read('pdk/out'), readdirSync(source)]).toEqual([SUCCESS, 'ca b', ['far', 'lib']]);
  });

  test('no edit of an input reaches its blob or passes unseen', async () => {
    const inputs = inputsOf({ 'studies/s/rtl/x.v': 'x' });
    const changed = { kind: 'changed-input', path: 'studies/s/rtl/x.v' };
    for (const script of ['chmod 666 rtl/x.v; printf yy >rtl/x.v && touch -d @946684800 rtl/x.v', 'rm rtl/x.v']) {
      expect((await run(script, { sandboxed, inputs })).cause).toEqual(
        sandboxed ? { kind: 'exited', exitCode: 1 } : changed,
      );
    }
    const outside = temporaryFolder({ 'x.v': 'mine' });
    expect((await run(`mv rtl out; ln -s ${outside} rtl`, { sandboxed, inputs })).cause).toEqual(changed);
    expect([readFileSync(inputs[0]!.source, 'utf8'), readdirSync(outside)]).toEqual([' x', ['x.v']]);
  });

  test('each limit stops a tool and is named', async () => {
    const cases = [
      ['run-time', 'sleep 200', { runMs: 100 }],
      ['deadline', 'sleep 200', { deadline: Date.now() + 300, runMs: 1e11 }],
      ['deadline', 'echo never', { deadline: 1 }],
      ['memory', 'for n in 1 2 3; do dd if=/dev/zero bs=20M count=1 | sleep 200 & done; wait', { memoryBytes: 45e6 }],
      ['disk', 'head -c 6000 /dev/zero | tee a >"$HOME/b"; sleep 200', { diskBytes: 10_000 }],
      ['disk', 'head -c 20000 /dev/zero >"$TMPDIR/a"', { diskBytes: 10_000 }],
      ['log-size', 'yes', { logBytes: 10 }],
      ['log-size', 'echo 0123456789', { logBytes: 10 }],
    ] as const;
    for (const [limit, script, limits] of cases) {
      const { cause, confirmed, log } = await run(script, { sandboxed, limits });
      expect([cause, confirmed, log.length]).toEqual([{ kind: 'limit', limit }, true, limit === 'log-size' ? 10 : 0]);
    }
  });

  test('inputs do not count against the disk limit, and CPU time is measured', async () => {
    const inputs = inputsOf({ big: 'x'.repeat(50_000) });
    const script = 'printf abc >out; (ulimit -t 1; while :; do :; done) 2>/dev/null; :';
    const { cause, usage } = await run(script, { sandboxed, inputs, limits: { diskBytes: 3 } });
    expect([cause, usage.diskBytes]).toEqual([SUCCESS, 3]);
    expect(usage.cpuMs).toBeGreaterThan(800);
    expect(usage.peakMemoryBytes).toBeGreaterThan(100_000);
  });

  test('background processes end with the job', async () => {
    const { background, pids } = sleepers();
    const job = jobOf(`${background}; until [ -e go ]; do sleep 0.1; done`, { sandboxed });
    const ending = backend.run(job, { signal: new AbortController().signal });
    await until(() => pids().length === 2);
    symlinkSync('.', `${job.folder}/work/studies/s/go`);
    expect([await ending, pids()]).toMatchObject([{ cause: SUCCESS, confirmed: true }, []]);
    expect((await backend.recover(job)).cause).toEqual(SUCCESS);
  });

  test('a job that is cancelled, early or late, leaves nothing and is not recovered as exited', async () => {
    const { all, pids } = sleepers();
    const late = new AbortController();
    void until(() => pids().length === 3).then(() => late.abort());
    for (const signal of [late.signal, 0, 1, 2, 4, 8]) {
      const { cause, confirmed, job } = await run(
        all,
        { sandboxed },
        typeof signal === 'number' ? AbortSignal.timeout(signal) : signal,
      );
      expect([cause.kind, confirmed, pids()]).toEqual(['cancelled', true, []]);
      expect((await backend.recover(job)).cause.kind).toBe('cancelled');
    }
  });

  test('the death of the launcher is a failure of the host, and leaves nothing', async () => {
    const { all, pids } = sleepers();
    const own = new LocalBackend({ env: process.env });
    const ending = own.run(jobOf(all, { sandboxed }), { signal: new AbortController().signal });
    await until(() => pids().length === 3);
    process.kill(launcherAbove(pids()), 'SIGKILL');
    expect((await ending).cause.kind).toBe('infrastructure');
    await until(() => pids().length === 0);
    expect((await own.run(jobOf(':', { sandboxed }), { signal: new AbortController().signal })).cause).toEqual(SUCCESS);
    await own.close();
  });

  test('a file that the caller left open does not reach the tool', async () => {
    const job = jobOf('ls /proc/self/fd', { sandboxed });
    const script = `${await harnessScript(job)} await start(); await backend.close();`;
    await execa('bash', ['-c', 'exec "$0" --input-type=module -e "$1" 77</dev/null', process.execPath, script]);
    expect(readFileSync(`${job.folder}/log`, 'utf8')).toBe('0\n1\n2\n3\n');
  });
});

function launcherAbove(pids: number[]) {
  const processes = livingProcesses();
  const isAbove = (pid: number) => descendants(pid, processes).some((below) => pids.includes(below.pid));
  return processes.find(({ pid }) => commandLine(pid).endsWith('/launcher.js') && isAbove(pid))!.pid;
}

describe('the sandbox', () => {
  test.beforeEach((context) => requires(context, 'bwrap'));

  test("has no capabilities, and takes writes only in the job's folder", async () => {
    const script = `grep CapEff /proc/self/status; id -u; id -g; uname -n
      for folder in / /etc /usr/bin /dev /dev/shm /tmp /work; do touch $folder/new 2>/dev/null && echo $folder; done`;
    expect((await run(script)).log).toBe(`CapEff:\t${'0'.repeat(16)}\n1000\n1000\nlocalhost\n/dev/shm\n/tmp\n/work\n`);
    expect((await run('ls -A /tmp /dev/shm | wc -w')).log).toBe('2\n');
  });

  test('takes thousands of inputs, and sees an edit of one that it had to copy', async () => {
    const [input] = inputsOf({ one: 'x' });
    const inputs = Array.from({ length: 4000 }, (_, n) => ({ ...input!, path: `studies/s/rtl/${n}.v` }));
    const { cause, log } = await run('cat rtl/* | wc -c; echo >>rtl/3999.v', { inputs });
    expect([cause, log]).toEqual([{ kind: 'changed-input', path: 'studies/s/rtl/3999.v' }, '8000\n']);
  });

  test("does not blame the tool for bubblewrap's own failure", async () => {
    const { cause, log } = await run('exit 1', { inputs: inputsOf({ x: '' }, { source: `${scratch}/absent` }) });
    expect([cause, log]).toEqual([{ kind: 'infrastructure', detail: expect.stringContaining('absent') }, '']);
  });

  test('takes over the network of the job before, unless that one used it', async () => {
    const look = async (script = '') => (await run(`readlink /proc/self/ns/net; ls /dev/pts; ${script}`)).log;
    const first = await look();
    expect(first).not.toContain(readlinkSync('/proc/self/ns/net'));
    expect(await look('{ : >/dev/tcp/127.0.0.1/1; } 2>/dev/null')).toBe(first);
    expect((await run('grep lo: /proc/net/dev')).log).toMatch(/lo:( +0)+\n/);
  });

  test('runs in a folder below /dev/shm', async () => {
    const folder = mkdtempSync('/dev/shm/nx-eda-');
    onTestFinished(() => rmSync(folder, { recursive: true }));
    expect((await run('ls -A /dev/shm; echo ran', { folder: `${folder}/job` })).log).toBe('ran\n');
  });

  test('has a network of its own also where no sandbox may start inside another', async () => {
    const bwrap = `#!/bin/sh\ncase "$*" in *"--dev /sys"*) exit 1;; esac\nexec /usr/bin/bwrap "$@"`;
    const plain = new LocalBackend({ env: { PATH: temporaryFolder({ bwrap }) } });
    onTestFinished(() => plain.close());
    const job = jobOf('echo >/dev/null && readlink /proc/self/ns/net');
    expect((await plain.run(job, { signal: new AbortController().signal })).cause).toEqual(SUCCESS);
    expect(readFileSync(`${job.folder}/log`, 'utf8')).not.toContain(readlinkSync('/proc/self/ns/net'));
  });

  test('says why it is unavailable, and how to mend that', () => {
    const denied = temporaryFolder({ bwrap: '#!/bin/sh\necho "bwrap: No permissions" >&2; exit 1' });
    expect(sandboxProblem(process.env)).toBeUndefined();
    expect(sandboxProblem({ PATH: temporaryFolder() })).toMatch(/not installed.*apt-get install bubblewrap/);
    expect(sandboxProblem({ PATH: denied })).toMatch(/denied.*No permissions.*(sysctl|--security-opt)/);
  });

  test('relays to licence servers by name and by address, and to nothing beside them', async (context) => {
    requires(context, '/usr/sbin/ip');
    const reachable = ['27000@one.test', '27001@one.test', '27000@two.test', '80@192.0.2.7'];
    const tried = [...reachable, '27002@one.test', '27001@two.test', '27000@192.0.2.7', '27000@localhost'];
    const ask = (server: string) =>
      `{ echo ping >&3; head -1 <&3; } 2>/dev/null 3<>/dev/tcp/${server.split('@').reverse().join('/')} || echo shut`;
    const job = jobOf(tried.map(ask).join('\n'), { licenseServers: reachable });
    // The mock servers and the harness share a private network, where they may have any name and address.
    const script = `${await harnessScript(job)}
      const { createServer } = await import('node:net');
      const reply = (client) => client.on('data', (text) => client.end([client.localAddress, client.localPort, text].join(' ')));
      for (const port of [80, 27000, 27001, 27002]) createServer(reply).listen(port, '0.0.0.0').unref();
      await start(); await backend.close();`;
    const hosts = `${temporaryFolder({ hosts: '127.0.0.11 one.test\n127.0.0.12 two.test\n' })}/hosts`;
    const network = '--unshare-user --unshare-net --uid 0 --gid 0 --cap-add ALL --dev-bind / / --ro-bind'.split(' ');
    const inside = '/usr/sbin/ip address add 192.0.2.7/32 dev lo && exec "$0" --input-type=module -e "$1"';
    await execa('bwrap', [...network, hosts, '/etc/hosts', 'sh', '-c', inside, process.execPath, script]);
    const replies = ['127.0.0.11 27000', '127.0.0.11 27001', '127.0.0.12 27000', '192.0.2.7 80'];
    expect(readFileSync(`${job.folder}/log`, 'utf8')).toBe(`${replies.join(' ping\n')} ping\n${'shut\n'.repeat(4)}`);
  });
});

describe('embedded Yosys', () => {
  const image = embedded;
  const module = (name: string) => `module ${name}(input a, b, output y); assign y = a ^ b; endmodule`;

  test('finds inputs above its folder, and writes and appends to files', async () => {
    const files = {
      'rtl/x.v': module('far'),
      'studies/s/rtl/x.v': module('near'),
      'studies/s/share/y.v': module('own'),
    };
    const script =
      'read_verilog ../../rtl/x.v rtl/../rtl/x.v share/y.v; techmap; abc; tee -o tmp/a log 1; tee -a tmp/a ls';
    const { cause, log, read, job } = await run(script, { image, inputs: inputsOf(files) });
    expect(cause).toEqual(SUCCESS);
    expect(read('tmp/a').split(/\s+/)).toEqual(['1', '3', 'modules:', 'far', 'near', 'own', '']);
    expect(log).toMatch(/^\n \/-+\\\n \| {2}yosys/);
    expect(readdirSync(`${job.folder}/work`, { recursive: true })).toHaveLength(4);
  });

  test("sees no file of the host's or of an earlier job, and cannot change an input", async () => {
    const inputs = inputsOf({ 'studies/s/x.v': module('x') });
    expect(
      (await run('read_verilog x.v; write_verilog /tmp/yosys_x.v; write_verilog y.v', { image, inputs })).cause,
    ).toEqual(SUCCESS);
    const refused = [inputs[0]!.source, `${'../'.repeat(9)}${inputs[0]!.source}`, '/tmp/yosys_x.v', 'y.v'];
    for (const script of [...refused.map((path) => `read_verilog ${path}`), 'hierarchy -top x', 'write_verilog x.v']) {
      expect((await run(script, { image, inputs })).cause, script).toEqual({ kind: 'exited', exitCode: 1 });
    }
  });

  test('is held to each limit', async () => {
    const inputs = inputsOf(HARD);
    const cases = [
      ['log-size', 'help', { logBytes: 10 }],
      ['disk', 'tee -o out help', { diskBytes: 10 }],
      ['memory', ENDLESS, { memoryBytes: 1e6 }],
      ['run-time', ENDLESS, { runMs: 300 }],
    ] as const;
    for (const [limit, script, limits] of cases) {
      expect((await run(script, { image, inputs, limits })).cause).toEqual({ kind: 'limit', limit });
    }
    expect((await run('log again', { image })).cause).toEqual(SUCCESS);
  });

  test.for(['harness', 'launcher'])('dies with its %s', async (victim) => {
    const job = jobOf(ENDLESS, { image, inputs: inputsOf(HARD) });
    const harness = spawn(process.execPath, [
      '--input-type=module',
      '-e',
      `${await harnessScript(job)} await start();`,
    ]);
    onTestFinished(() => void harness.kill('SIGKILL'));
    const writer = () =>
      livingProcesses().find(({ pid }) => commandLine(pid).endsWith('/host.js') && holds(pid, `${job.folder}/log`));
    const [host] = await Promise.all([until(writer), once(harness.stdout, 'data')]);
    process.kill(victim === 'harness' ? harness.pid! : host.parent, 'SIGKILL');
    await until(() => !processOf(host.pid) && !processOf(host.parent));
    expect((await backend.recover(job)).cause.kind).toBe('cancelled');
  });
});

function holds(pid: number, path: string) {
  try {
    return readdirSync(`/proc/${pid}/fd`).some((fd) => readlinkSync(`/proc/${pid}/fd/${fd}`) === path);
  } catch {
    return false;
  }
}
