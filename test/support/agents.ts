import { once } from 'node:events';
import { readlinkSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { onTestFinished } from 'vitest';
import { livingProcesses } from '../../plugins/eda/backends/runner/processes.js';
import { commandLine, until } from './processes.js';
import { cleanEnv, command, study, type Workspace } from './workspace.js';

function folderOf(pid: number) {
  try {
    return readlinkSync(`/proc/${pid}/cwd`);
  } catch {
    return undefined;
  }
}

function processesIn(ws: Workspace) {
  return livingProcesses().flatMap(({ pid }) => (folderOf(pid) === ws.root ? pid : []));
}

export function untilIdle(ws: Workspace) {
  return until(() => processesIn(ws).length === 0);
}

/** Stops the workspace's detached workers when the test ends, and removes it only once they are gone. */
export function endingWorkers(ws: Workspace) {
  const stopped = new Set<number>();
  onTestFinished(async () => {
    await until(() => {
      const pids = processesIn(ws);
      for (const pid of pids.filter((one) => !stopped.has(one) && / experiment work \S+$/.test(commandLine(one)))) {
        stopped.add(pid);
        try {
          process.kill(pid);
        } catch {
          // It has ended by itself.
        }
      }
      return pids.length === 0;
    });
  });
  return ws;
}

export function servedStudy(...given: Parameters<typeof study>) {
  return endingWorkers(study(...given));
}

/** The official client. `call` gives a tool's structured reply. */
async function connect(transport, options = {}) {
  const client = new Client({ name: 'test', version: '1' }, options);
  await client.connect(transport);
  onTestFinished(() => client.close());
  const call = async (name: string, given: object = {}) =>
    (await client.callTool({ name, arguments: given })).structuredContent;
  /** Waits for as long as it takes. */
  const settle = async (given: object) => {
    for (;;) {
      const progress = await call('wait', given);
      if (progress.done !== false) return progress;
    }
  };
  return { client, call, settle };
}

export function overStdio(ws: Workspace, ...flags: string[]) {
  const args = [command, 'mcp', ...flags];
  return connect(new StdioClientTransport({ command: process.execPath, args, cwd: ws.root, env: cleanEnv(ws.env) }));
}

export async function httpServer(ws: Workspace, ...flags: string[]) {
  const server = ws.cli('mcp', '--http', '0', ...flags);
  onTestFinished(async () => {
    server.kill();
    await server;
  });
  const lines = [];
  const reader = createInterface(server.stdout).on('line', (line) => lines.push(line.split(' ').at(-1)));
  while (lines.length < 2)
    await Promise.race([once(reader, 'line'), server.then(({ stderr }) => Promise.reject(stderr))]);
  const [url, token] = lines;
  return { server, url, token };
}

/** Speaks the newest revision of the protocol, where `overStdio` speaks that of 2025. */
export function overHttp({ url, token }) {
  const requestInit = { headers: { Authorization: `Bearer ${token}` } };
  return connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }), {
    versionNegotiation: { mode: { pin: '2026-07-28' } },
  });
}
