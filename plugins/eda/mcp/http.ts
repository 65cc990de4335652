import { timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import { isIPv6, type AddressInfo } from 'node:net';
import { hostHeaderValidation, originValidation, toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, localhostAllowedHostnames, type McpServer } from '@modelcontextprotocol/server';
import { sha256 } from '../../../cache/hash.js';
import { UserError } from '../study/errors.js';

export interface HttpOptions {
  token: string;
  /** Default: any free one. */
  port?: number;
  /** The address to listen on. Default: loopback. */
  host?: string;
  /** Names by which clients reach the server, beside its address and those of loopback. */
  allowHosts?: readonly string[];
}

export interface Listening {
  url: string;
  close(): Promise<void>;
}

const PATH = '/mcp';

/** Serves Streamable HTTP. The SDK checks no Host, Origin or token unless it is asked to. */
export async function serveHttp(
  factory: () => McpServer,
  { token, port = 0, host = '127.0.0.1', allowHosts = [] }: HttpOptions,
): Promise<Listening> {
  const address = isIPv6(host) ? `[${host}]` : host;
  const names = [...localhostAllowedHostnames(), address, ...allowHosts].map((name) => name.toLowerCase());
  const guards = [hostHeaderValidation(names), originValidation(names)];
  const handler = createMcpHandler(factory);
  const handle = toNodeHandler(handler);
  const server = createHttpServer((request, response) => {
    if (!guards.every((guard) => guard(request, response))) return;
    const [, given = ''] = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '') ?? [];
    if (!timingSafeEqual(Buffer.from(sha256(given)), Buffer.from(sha256(token))))
      response.writeHead(401, { 'WWW-Authenticate': 'Bearer' }).end('Send the header "Authorization: Bearer TOKEN".\n');
    else if (request.url?.split('?')[0] !== PATH) response.writeHead(404).end(`The server is at ${PATH}.\n`);
    else handle(request, response).catch(() => response.destroy());
  });
  await once(server.listen(port, host), 'listening').catch((error: Error) => {
    throw new UserError(`cannot listen on ${address}:${port}: ${error.message}`);
  });
  return {
    url: `http://${address}:${(server.address() as AddressInfo).port}${PATH}`,
    async close() {
      server.close();
      server.closeAllConnections();
      await handler.close();
    },
  };
}
