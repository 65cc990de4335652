import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { execa } from 'execa';
import { describe, expect, onTestFinished, test } from 'vitest';
import { descendants, livingProcesses } from '../plugins/eda/backends/runner/processes.js';
import { commandLine, sleepers, until } from './support/processes.js';
import { requires, temporaryFolder } from './support/system.js';
import { cleanEnv, command, study } from './support/workspace.js';

/** A study of `command` stages. */
function studyOf(stages: Record<string, object>, files: Record<string, string> = {}) {
  const entries = Object.entries(stages).map(([name, options]) => [name, { tool: 'command', ...options }]);
  return study(JSON.stringify({ stages: Object.fromEntries(entries) }), files);
}

/** A server on loopback that says its name. */
async function mock(name: string) {
  const seen = { connections: 0, port: 0 };
  const server = createServer((client) => {
    seen.connections++;
    client.on('error', () => {}).end(`${name}\n`);
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return Object.assign(seen, { port: (server.address() as AddressInfo).port });
}

test('a sandboxed tool sees and changes nothing that its stage does not declare', async (context) => {
  requires(context, 'bwrap');
  const outside = temporaryFolder({ 'private.txt': 'private' });
  const workspace = studyOf(
    {
      sibling: { run: 'cat undeclared.txt' },
      read: { run: `cat ${outside}/private.txt` },
      write: { run: `mkdir -p ${outside} && echo x >${outside}/new` },
      edit: { run: 'chmod u+w input.txt || echo x >>input.txt', inputs: ['input.txt'] },
      copy: { run: 'cp input.txt out; echo x >>out', inputs: ['input.txt'], outputs: ['out'] },
      link: { run: `ln -s ${outside}/private.txt out`, outputs: ['out'] },
      variables: { run: 'env; echo -n "$TOKEN" | wc -c', env: ['PASSED'], secrets: ['TOKEN'] },
    },
    { 'input.txt': 'input\n', 'undeclared.txt': 'undeclared' },
  );
  workspace.env = { PASSED: 'yes', WITHHELD: 'no', TOKEN: 'k3y-0f-th3-c4ll3r', TZ: 'Asia/Tokyo' };
  const { stage, artifact } = await workspace.screen();

  for (const name of ['sibling', 'read']) expect(artifact(name, 'tool.log')).toContain('No such file');
  expect(stage('sibling').reason).toContain('inputs');
  expect(existsSync(`${outside}/new`)).toBe(false);
  expect([stage('edit').outcome, artifact('edit', 'tool.log')]).toEqual([
    'tool-failure',
    expect.stringContaining('Read-only'),
  ]);
  expect(artifact('copy', 'out')).toBe('input\nx\n');
  expect(stage('link').outcome).toBe('incomplete');
  const variables = artifact('variables', 'tool.log');
  const expected = ['PASSED=yes', 'TZ=UTC', 'LANG=C.UTF-8', 'PYTHONHASHSEED=0', 'HOME=/tmp', '17'];
  expect(variables.split('\n')).toEqual(expect.arrayContaining(expected));
  for (const text of ['WITHHELD', 'k3y', workspace.root]) expect(variables).not.toContain(text);
});

test('a tool reaches its licence servers, and no other port', async (context) => {
  requires(context, 'bwrap');
  const [manager, vendor, other] = await Promise.all([mock('manager'), mock('vendor'), mock('other')]);
  const addresses = [`localhost/${manager.port}`, `127.0.0.1/${vendor.port}`, `127.0.0.1/${other.port}`];
  const run = addresses.map((address) => `cat 2>/dev/null </dev/tcp/${address} || echo shut`).join('\n');
  const licenseServers = [`${manager.port}@localhost`, `${vendor.port}@127.0.0.1`];
  const { artifact } = await studyOf({ licensed: { run, licenseServers }, plain: { run: `${run}\n` } }).screen();
  expect(artifact('licensed', 'tool.log')).toBe('manager\nvendor\nshut\n');
  expect(artifact('plain', 'tool.log')).toBe('shut\nshut\nshut\n');
  expect([manager, vendor, other].map(({ connections }) => connections)).toEqual([1, 1, 0]);
});

describe.for([[[]], [['--isolation=none']]])('with the flags %j', ([flags]) => {
  test.beforeEach((context) => requires(context, ...(flags.length === 0 ? ['bwrap'] : [])));

  test('the record names the limit that struck', async () => {
    const stages = {
      'run-time': { run: 'sleep 201', timeout: '200ms' },
      deadline: { run: 'sleep 202', deadline: '2s' },
      memory: { run: 'dd if=/dev/zero bs=64M count=1 | sleep 203', memory: '32MiB' },
      disk: { run: 'head -c 2000000 /dev/zero >"$TMPDIR/scratch"', disk: '1MiB' },
      'log-size': { run: 'yes', log: '1KiB' },
    };
    const named = Object.entries(stages).map(([limit, options]) => [limit.replace('-', '_'), options] as const);
    const { record } = await studyOf(Object.fromEntries(named)).screen('s', ...flags);
    expect(named.map(([name]) => record(name).status.limit)).toEqual(Object.keys(stages));
    expect(record('memory').cost.peakMemoryBytes).toBeGreaterThan(32 << 20);
  });

  const stops: Record<string, (pid: number) => number[]> = {
    'SIGINT to its process group': (pid) => [-pid],
    'SIGTERM to its tree, leaves first': (pid) => [
      ...descendants(pid, livingProcesses())
        .map(({ pid }) => pid)
        .reverse(),
      pid,
    ],
    'SIGKILL to it alone': (pid) => [pid],
  };

  test.for(Object.keys(stops))('%s cancels a run and leaves no tool', async (name) => {
    const { all, pids } = sleepers();
    const workspace = studyOf({
      wait: { run: `trap 'exit 1' INT TERM; ${all}`, uses: ['setsid'], secrets: ['TOKEN'] },
    });
    const token = `secret-of-${all}`;
    const options = {
      cwd: workspace.root,
      env: cleanEnv({ TOKEN: token }),
      extendEnv: false,
      reject: false,
      detached: true,
    };
    const run = execa(process.execPath, [command, 'screen', 's', ...flags], options);
    onTestFinished(() => void run.kill('SIGKILL'));
    await until(() => pids().length === 3);
    expect(livingProcesses().filter(({ pid }) => commandLine(pid).includes(token))).toEqual([]);

    const signal = name.split(' ')[0]!;
    for (const pid of stops[name]!(run.pid!)) process.kill(pid, signal);
    expect((await run).failed).toBe(true);
    await until(() => pids().length === 0);
    if (signal === 'SIGKILL') return;
    const record = JSON.parse(readFileSync(workspace.path('results/s/records.jsonl'), 'utf8'));
    expect([record.outcome, record.status.cancellation]).toEqual(['cancelled', 'confirmed']);
  });
});
