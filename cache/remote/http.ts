import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { pipeline } from 'node:stream';
import { urlToHttpOptions } from 'node:url';
import { Refusal, SMALL_BYTES, type Download, type RemoteStore, type Stored, type Upload } from './store.js';

export type Headers = Record<string, string | number>;

/** How one kind of server wants to be asked. */
export interface Protocol {
  origin: URL;
  path(address: string): string;
  /** `upload` is given for a PUT. */
  headers(path: string, upload?: Upload): Headers;
  /** The status that says that an address is in use. */
  taken: number;
  largestBytes?: number;
  /** What to check after a 401 or 403. */
  advice: string;
}

/** Nx's protocol for self-hosted caches. */
export function nxProtocol(url: URL, token: string | undefined): Protocol {
  const base = url.pathname.replace(/\/+$/, '');
  const headers: Headers = token ? { authorization: `Bearer ${token}` } : {};
  return {
    origin: url,
    path: (address) => `${base}/v1/cache/${address}`,
    headers: () => headers,
    taken: 409,
    advice: 'check the access token',
  };
}

/** Talks to one origin, and follows no redirect. */
export class HttpStore implements RemoteStore {
  private readonly client: typeof http | typeof https;
  private readonly agent: http.Agent;
  private readonly origin: http.RequestOptions;

  constructor(private readonly protocol: Protocol) {
    this.client = protocol.origin.protocol === 'https:' ? https : http;
    this.agent = new this.client.Agent({ keepAlive: true });
    const { hostname, port, auth } = urlToHttpOptions(protocol.origin);
    this.origin = { hostname, port, auth, agent: this.agent };
  }

  async get(address: string): Promise<Download | undefined> {
    const reply = await this.send(address);
    if (reply.statusCode === 404) return void reply.resume();
    if (reply.statusCode !== 200) throw await this.failure(reply);
    const size = reply.headers['content-length'] === undefined ? undefined : Number(reply.headers['content-length']);
    return { body: size !== undefined && size <= SMALL_BYTES ? await beginning(reply) : reply, size };
  }

  async put(address: string, upload: Upload): Promise<Stored> {
    if (upload.size > (this.protocol.largestBytes ?? Infinity)) return 'too-large';
    const reply = await this.send(address, upload);
    const { statusCode = 0 } = reply;
    const known: Record<number, Stored> = { [this.protocol.taken]: 'taken', 403: 'read-only', 413: 'too-large' };
    const stored = statusCode >= 200 && statusCode < 300 ? 'stored' : known[statusCode];
    if (!stored) throw await this.failure(reply);
    reply.resume();
    return stored;
  }

  close(): void {
    this.agent.destroy();
  }

  private send(address: string, upload?: Upload): Promise<IncomingMessage> {
    const path = this.protocol.path(address);
    const headers = {
      ...(upload && { 'content-type': 'application/octet-stream', 'content-length': upload.size }),
      ...this.protocol.headers(path, upload),
    };
    return new Promise((resolve, reject) => {
      const request = this.client.request({ ...this.origin, method: upload ? 'PUT' : 'GET', path, headers }, resolve);
      request.on('error', reject);
      const body = upload?.open();
      if (!body || Buffer.isBuffer(body)) return void request.end(body);
      pipeline(body, request, (error) => error && reject(error));
      // A server that has answered wants no more of the body.
      request.on('response', (reply) => reply.on('end', () => request.writableEnded || request.destroy()));
    });
  }

  private async failure(reply: IncomingMessage): Promise<Error> {
    const { statusCode = 0 } = reply;
    // Of the server's own text, only S3's error code is shown.
    const code = /<Code>(\w{1,60})<\/Code>/.exec((await beginning(reply)).toString())?.[1];
    const advice = statusCode === 401 || statusCode === 403 ? `; ${this.protocol.advice}` : '';
    const message = `it answered ${statusCode} ${code ?? http.STATUS_CODES[statusCode] ?? ''}${advice}`;
    const mayPass = statusCode >= 500 || [408, 409, 429].includes(statusCode);
    return mayPass ? new Error(message) : new Refusal(message);
  }
}

/** As much of a body as arrives, up to about `SMALL_BYTES`. Whoever reads it finds out if it was cut. */
function beginning(reply: IncomingMessage): Promise<Buffer> {
  return new Promise((resolve) => {
    const chunks: Buffer[] = [];
    let size = 0;
    reply.on('data', (chunk: Buffer) => {
      chunks.push(chunk);
      if ((size += chunk.length) > SMALL_BYTES) reply.destroy();
    });
    reply.on('close', () => resolve(Buffer.concat(chunks)));
  });
}
