import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { extname, join } from 'node:path';
import { VERSION } from '../harness/version.js';
import { serveHttp } from '../mcp/http.js';
import { createServer, type Observer } from '../mcp/surface.js';
import { UserError } from '../study/errors.js';
import { SURFACES, type SurfaceName } from './surfaces.js';
import { grade, PACKAGE, setUp, type Task } from './tasks.js';
import type { Run } from './traces.js';

export interface Agent {
  label: string;
  scripted: boolean;
  command(task: Task): string[];
}

export const SCRIPTS = ['solution', 'wrong', 'idle'] as const;

/** It hands in a stored answer, or with `idle` none. It tests the graders, and says nothing of any model. */
export function scriptedAgent(script: (typeof SCRIPTS)[number]): Agent {
  return {
    label: `scripted:${script}`,
    scripted: true,
    command({ id, design }) {
      const answer = join(PACKAGE, 'evaluation/answers', id, script + extname(design));
      return script === 'idle' ? ['true'] : ['python3', '-B', join(PACKAGE, 'evaluation/scripted.py'), design, answer];
    },
  };
}

export interface RunOptions {
  agent: Agent;
  config: SurfaceName;
  timeoutMs: number;
  signal: AbortSignal;
}

/** Lets an agent work on a task, and grades its answer. `output` is what the agent printed. */
export async function runTask(id: string, options: RunOptions): Promise<{ run: Run; output: Buffer }> {
  const { agent, config, signal } = options;
  const [root, home] = ['task', 'agent'].map((name) =>
    realpathSync(mkdtempSync(join(tmpdir(), `nx-eda-${name}-`))),
  ) as [string, string];
  const calls: Record<string, number> = {};
  let bytes = 0;
  const observe: Observer = (name, text) => {
    calls[name] = (calls[name] ?? 0) + 1;
    bytes += Buffer.byteLength(text);
  };
  try {
    const task = await setUp(id, root);
    const offer = await SURFACES[config](task);
    const token = randomBytes(24).toString('base64url');
    const server = await serveHttp(() => createServer(offer.surface, observe), { token });
    const prompt = `${task.goal}\n\nWork only through the tools of the MCP server nx-eda. ${offer.rule}\n`;
    const output = join(root, 'agent.log');
    const started = new Date();
    let ended: Ending;
    let answer: string;
    try {
      ended = await runAgent(agent.command(task), { home, output, prompt, url: server.url, token }, options);
    } finally {
      await server.close();
      answer = await offer.end();
    }
    const graded = await grade(task, answer, signal);
    const run = {
      task_id: id,
      config,
      agent: agent.label,
      scripted: agent.scripted,
      passed: graded.feasible && graded.structural_pass,
      grade: graded,
      ...ended,
      tool_calls_total: Object.values(calls).reduce((a, b) => a + b, 0),
      tool_calls_by_fn: calls,
      bytes_read: bytes,
      started: started.toISOString(),
      version: VERSION,
      answer,
    };
    return { run, output: readFileSync(output) };
  } finally {
    for (const folder of [root, home]) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  }
}

type Ending = Pick<Run, 'agent_exit' | 'wall_seconds'>;

async function runAgent(
  [program = '', ...args]: string[],
  { home, output, prompt, url, token }: Record<'home' | 'output' | 'prompt' | 'url' | 'token', string>,
  { timeoutMs, signal }: RunOptions,
): Promise<Ending> {
  const servers = { 'nx-eda': { type: 'http', url, headers: { Authorization: `Bearer ${token}` } } };
  writeFileSync(join(home, 'mcp.json'), JSON.stringify({ mcpServers: servers }));
  writeFileSync(join(home, 'prompt.txt'), prompt);
  const [input, log] = [openSync(join(home, 'prompt.txt'), 'r'), openSync(output, 'w')];
  const env = { ...process.env, PWD: home, NX_EDA_MCP_URL: url, NX_EDA_MCP_TOKEN: token };
  const start = performance.now();
  const child = spawn(program, args, { cwd: home, env, stdio: [input, log, log], detached: true });
  for (const descriptor of [input, log]) closeSync(descriptor);
  await once(child, 'spawn').catch(({ message }: Error) => {
    throw new UserError(`the agent cannot be started: ${message}`);
  });
  const exited = once(child, 'exit', { signal }).then(([code, killedBy]) => (code ?? killedBy) as number | string);
  let timer: NodeJS.Timeout | undefined;
  try {
    const late = new Promise<string>((resolve) => (timer = setTimeout(resolve, timeoutMs, 'timeout')));
    const exit = await Promise.race([exited.catch(() => 'interrupted'), late]);
    return { agent_exit: exit, wall_seconds: Math.round(performance.now() - start) / 1000 };
  } finally {
    clearTimeout(timer);
    try {
      process.kill(-(child.pid as number), 'SIGKILL');
    } catch {
      // Its group has ended already.
    }
  }
}
