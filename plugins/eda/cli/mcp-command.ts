import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import type { McpServer } from '@modelcontextprotocol/server';
import { interruptible } from './interruption.js';
import { PASSED, printResult } from './output.js';
import { openWorkspace } from '../library/workspace.js';
import { UserError } from '../study/errors.js';
import { Desk } from '../mcp/desk.js';
import { createServer } from '../mcp/surface.js';
import { studySurface } from '../mcp/tools.js';

export interface McpFlags {
  json?: boolean;
  experiment?: string;
  http?: string;
  host?: string;
  allowHost?: string[];
}

/** Tools run in a process of their own, so they outlast the server. */
export function mcpCommand(flags: McpFlags): Promise<number> {
  return interruptible(async (signal) => {
    if (flags.http === undefined && (flags.host ?? flags.allowHost))
      throw new UserError('--host and --allow-host need --http');
    const { env } = openWorkspace();
    const desk = new Desk({ work: 'detached' }, flags.experiment);
    const surface = studySurface(desk);
    const factory = (): McpServer => createServer(surface);
    const stopped = once(signal, 'abort');
    try {
      if (flags.experiment !== undefined) await desk.get();
      await (flags.http === undefined ? overStdio(factory, stopped) : overHttp(factory, stopped, flags, env));
    } finally {
      await desk.close();
    }
    return PASSED;
  });
}

async function overStdio(factory: () => McpServer, stopped: Promise<unknown>): Promise<void> {
  const { serveStdio } = await import('@modelcontextprotocol/server/stdio');
  const server = serveStdio(factory, { onerror: ({ message }) => process.stderr.write(`${message}\n`) });
  await Promise.race([stopped, once(process.stdin, 'end')]);
  await server.close();
}

async function overHttp(
  factory: () => McpServer,
  stopped: Promise<unknown>,
  { http = '', host, allowHost, json }: McpFlags,
  { NX_EDA_MCP_TOKEN: given }: NodeJS.ProcessEnv,
): Promise<void> {
  if (!/^\d{1,5}$/.test(http) || Number(http) > 65_535)
    throw new UserError(`--http takes a port from 0 (any) to 65535, not "${http}"`);
  if (host === '') throw new UserError('--host is empty');
  if (given && !/^[!-~]{16,}$/.test(given))
    throw new UserError('NX_EDA_MCP_TOKEN needs 16 or more ASCII characters, without spaces');
  const token = given || randomBytes(24).toString('base64url');
  const { serveHttp } = await import('../mcp/http.js');
  const server = await serveHttp(factory, { token, port: Number(http), host, allowHosts: allowHost });
  await printResult({ url: server.url, token: given ? undefined : token }, json, (shown) =>
    [`Listening on ${shown.url}`, `Token: ${shown.token ?? 'that of NX_EDA_MCP_TOKEN'}`].join('\n'),
  );
  await stopped;
  await server.close();
}
