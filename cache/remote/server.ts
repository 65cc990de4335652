import { timingSafeEqual } from 'node:crypto';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { sha256 } from '../hash.js';
import { FolderStore } from './folder.js';
import { BadEntry, type Stored } from './store.js';

export interface ServerOptions {
  folder: string;
  tokens: { read: readonly string[]; write: readonly string[] };
  /** The largest body. */
  mostBytes: number;
  onError(error: unknown): void;
}

const ROUTE = /^\/v1\/cache\/([A-Za-z\d][\w-]{0,127})$/;
const IDLE_MS = 120_000;
const REPLIES: Record<Stored, [number, string]> = {
  stored: [200, 'Stored.'],
  taken: [409, 'An entry with this hash exists, and is never replaced.'],
  'read-only': [403, 'This token or this cache is read-only.'],
  'too-large': [413, 'The entry is larger than the limit of this server.'],
};

class TooLarge extends Error {}

/** A server of Nx's protocol for self-hosted caches, on a folder. It does not listen yet. */
export function cacheServer({ folder, tokens, mostBytes, onError }: ServerOptions): Server {
  const store = new FolderStore(folder);
  const [mayRead, mayWrite] = [matcherOf([...tokens.read, ...tokens.write]), matcherOf(tokens.write)];

  async function serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const token = /^Bearer +(.+)$/i.exec(request.headers.authorization ?? '')?.[1] ?? '';
    if (!mayRead(token)) return reply(response.setHeader('connection', 'close'), 401, 'The token is missing or wrong.');
    const address = ROUTE.exec(request.url ?? '')?.[1];
    if (address === undefined) return reply(response, 400, 'Expected /v1/cache/HASH.');
    if (request.method === 'GET') return send(address, response);
    if (request.method !== 'PUT') return reply(response.setHeader('allow', 'GET, PUT'), 405, 'Expected GET or PUT.');
    const stored = mayWrite(token) ? await receive(address, request) : 'read-only';
    request.resume();
    const [status, text] = REPLIES[stored];
    // Nx fails its whole run on a 413, but passes over a 403. Its hashes are decimal, and it sends no user agent.
    const isNx = /^\d+$/.test(address) && !request.headers['user-agent'];
    reply(response, status === 413 && isNx ? 403 : status, text);
  }

  async function send(address: string, response: ServerResponse): Promise<void> {
    const found = await store.get(address).catch((error: unknown) => {
      if (!(error instanceof BadEntry)) throw error;
    });
    if (!found) return reply(response, 404, 'There is no such entry.');
    response.writeHead(200, { 'content-type': 'application/octet-stream', 'content-length': found.size });
    if (Buffer.isBuffer(found.body)) response.end(found.body);
    else await pipeline(found.body, response);
  }

  async function receive(address: string, request: IncomingMessage): Promise<Stored> {
    if (Number(request.headers['content-length']) > mostBytes) return 'too-large';
    async function* open(): AsyncGenerator<Buffer> {
      let size = 0;
      for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
        if ((size += chunk.length) > mostBytes) throw new TooLarge();
        yield chunk;
      }
    }
    return store.put(address, { open }).catch((error: unknown) => {
      if (error instanceof TooLarge) return 'too-large';
      throw error;
    });
  }

  // An upload may take as long as it needs, so long as it moves.
  return createServer({ requestTimeout: 0, headersTimeout: 60_000 }, (request, response) => {
    serve(request, response).catch((error: unknown) => {
      if (request.socket.destroyed) return;
      onError(error);
      request.resume();
      if (response.headersSent) response.destroy();
      else reply(response, 500, 'The cache folder failed.');
    });
  }).setTimeout(IDLE_MS);
}

/** Compares digests, so that the time taken says nothing of a token or its length. */
function matcherOf(tokens: readonly string[]): (token: string) => boolean {
  const known = tokens.map((token) => Buffer.from(sha256(token)));
  return (token) => {
    const given = Buffer.from(sha256(token));
    return known.some((one) => timingSafeEqual(one, given));
  };
}

/** Nx shows the text of a 401 only under exactly this content type. */
function reply(response: ServerResponse, status: number, text: string): void {
  response.writeHead(status, { 'content-type': 'text/plain', 'content-length': text.length }).end(text);
}
