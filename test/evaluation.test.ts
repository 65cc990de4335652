import { cpSync, existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { repository, requires, temporaryFolder } from './support/system.js';
import { Workspace } from './support/workspace.js';

const TOOLS = ['bwrap', 'yosys', 'iverilog', 'verilator', 'g++', '/usr/include/systemc', '/usr/bin/python3'];
const tasks = readdirSync(join(repository, 'evaluation/answers'));
const WRONG_IN_STRUCTURE = ['burst-buffer', 'constant-multiplier', 'gray-counter', 'saturating-adder'];

function folder(files = {}) {
  const ws = new Workspace(temporaryFolder(files));
  ws.env = { PATH: `/usr/bin:${process.env.PATH}` };
  return ws;
}

async function evaluate(ws: Workspace, flags: string, ...command: string[]) {
  const { stdout, stderr, exitCode } = await ws.cli(
    'evaluation',
    'run',
    '--json',
    ...flags.split(' '),
    '--',
    ...command,
  );
  expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: '' });
  return JSON.parse(stdout);
}

test('the known solution passes each task', { timeout: 900_000 }, async (context) => {
  requires(context, ...TOOLS);
  const traces = await evaluate(folder(), '--batch b --scripted solution --surface naive');
  expect(tasks.length).toBeGreaterThanOrEqual(10);
  const grade = { feasible: true, structural_pass: true, reasons: [] };
  expect(traces).toMatchObject(
    tasks.map((task) => ({ task_id: task, agent: 'scripted:solution', scripted: true, passed: true, grade })),
  );
});

test('the wrong answer fails each task, in behaviour or in structure alone', { timeout: 900_000 }, async (context) => {
  requires(context, ...TOOLS);
  const traces = await evaluate(folder(), '--batch b --scripted wrong --surface naive');
  expect(traces).toMatchObject(
    tasks.map((task) => {
      const feasible = WRONG_IN_STRUCTURE.includes(task);
      return { task_id: task, passed: false, agent_exit: 0, grade: { feasible, structural_pass: !feasible } };
    }),
  );
});

test('answers through the study surface are graded alike, and tables come from their traces alone', async (context) => {
  requires(context, ...TOOLS);
  const ws = folder();
  const flags = '--surface study --task constant-multiplier';
  const solved = await evaluate(ws, `--batch good --scripted solution --runs 2 ${flags}`);
  expect(solved).toMatchObject([0, 1].map((index) => ({ run_ix: index, config: 'study', passed: true })));
  expect(solved[0].tool_calls_by_fn).toMatchObject({ describe: 1, submit: 1, select: 1 });
  const [wrong] = await evaluate(ws, `--batch early --scripted wrong ${flags}`);
  expect(wrong).toMatchObject({ passed: false, answer: expect.stringContaining('(x << 6)') });

  const elsewhere = folder();
  cpSync(ws.path('traces'), elsewhere.path('traces'), { recursive: true });
  const tables = async () => JSON.parse((await elsewhere.cli('evaluation', 'tables', '--json')).stdout);
  expect((await tables()).overall).toMatchObject([
    { batch: 'early', runs: 1, feasible: 1, structural_pass: 0, passed: 0 },
    { batch: 'good', runs: 2, passed: 2, bytes_read: (solved[0].bytes_read + solved[1].bytes_read) / 2 },
  ]);

  await elsewhere.cli('evaluation', 'quarantine', 'early', 'the bench was at fault');
  const { stdout } = await elsewhere.cli('evaluation', 'tables');
  expect(stdout).toContain('| good | scripted:solution | study | constant-multiplier | 2 | 2 | 2 | 2 | 0 |');
  expect(stdout).toContain('quarantined: early (the bench was at fault)');
  expect(stdout).not.toContain('| early');
  expect((await elsewhere.cli('evaluation', 'run', '--batch=early', '--scripted=idle')).stderr).toContain(
    'is quarantined',
  );

  elsewhere.write({ 'traces/good/copy.json': `\ufeff${JSON.stringify(solved[0])}\r\n` });
  expect((await tables()).error).toContain('are traces of the same run');
});

test('the official client can be the agent, and what it runs sees no answer', async (context) => {
  requires(context, ...TOOLS);
  const answers = join(repository, 'evaluation/answers');
  const ws = folder({
    'agent.mjs': `
      import { readFileSync } from 'node:fs';
      import { Client, StreamableHTTPClientTransport } from '${repository}/node_modules/@modelcontextprotocol/client/dist/index.mjs';
      const { url, headers } = JSON.parse(readFileSync('mcp.json')).mcpServers['nx-eda'];
      const client = new Client({ name: 'agent', version: '1' });
      await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
      const replies = [];
      const call = async (name, given) => replies.push((await client.callTool({ name, arguments: given })).content[0].text);
      await call('run', { command: 'iverilog -g2012 -o sim design.v bench.v && vvp sim; ls ${answers} ../../answers' });
      await call('read_log', { run: 0 });
      await call('write_file', { path: 'bench.v', text: '' });
      await call('write_file', { path: 'design.v', text: 'module' });
      console.log(JSON.stringify({ prompt: readFileSync(0, 'utf8'), replies }));
      process.exit(3);`,
  });
  const flags = '--batch b --agent test --surface naive --task constant-multiplier';
  const [trace] = await evaluate(ws, flags, process.execPath, ws.path('agent.mjs'));
  const { prompt, replies } = JSON.parse(ws.read('traces/b/constant-multiplier.naive.test.0.log'));
  expect(prompt).toContain('multiplies by 119');
  expect(JSON.parse(replies[0])).toEqual({ run: 0, exit_code: 2 });
  expect(replies[1].match(/No such file/g)).toHaveLength(2);
  expect(JSON.parse(replies[2]).refused.message).toContain('design.v');
  expect(trace).toMatchObject({
    scripted: false,
    agent_exit: 3,
    grade: { feasible: false, structural_pass: false },
    tool_calls_total: 4,
    tool_calls_by_fn: { run: 1, read_log: 1, write_file: 2 },
    bytes_read: Buffer.byteLength(replies.join('')),
  });
});

test('an agent that overruns is ended and graded, and one that cannot start leaves no trace', async (context) => {
  requires(context, ...TOOLS);
  const ws = folder();
  const flags = '--batch b --agent a --surface naive --task constant-multiplier --timeout 100ms';
  expect((await ws.cli('evaluation', 'run', ...flags.split(' '), '--', './absent')).stderr).toContain(
    'cannot be started',
  );
  expect(existsSync(ws.path('traces'))).toBe(false);
  expect(await evaluate(ws, flags, 'sleep', '600')).toMatchObject([{ agent_exit: 'timeout', passed: false }]);
});
