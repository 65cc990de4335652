import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, mkdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { entriesIn, listening, repacked, withManifest } from '../../test/support/remote.js';
import { temporaryFolder } from '../../test/support/system.js';
import { Blobs } from '../blobs.js';
import { Digests } from '../digests.js';
import { sha256 } from '../hash.js';
import { addressOf } from './entry.js';
import { FolderStore } from './folder.js';
import { HttpStore, nxProtocol } from './http.js';
import { Patience } from './patience.js';
import { Remote, SLOTS, type RemoteOptions } from './remote.js';
import { cacheServer } from './server.js';
import { newPrivateKey, signerOf } from './signing.js';
import type { RemoteStore } from './store.js';

const payloadOf = ({ payload }) => payload;

function machine(store: RemoteStore, options: Partial<RemoteOptions> = {}) {
  const blobs = new Blobs(temporaryFolder(), new Digests(new Map()));
  const remote = new Remote(store, {
    blobs,
    scope: 's',
    trusted: [''],
    mostBytes: 1 << 21,
    patienceMs: 1e5,
    ...options,
  });
  onTestFinished(() => remote.close());
  return {
    blobs,
    remote,
    find: async (name = 'key') => (await remote.find(name, payloadOf))?.value,
    publish: (content: Buffer | string, payload = 'good', name = 'key') =>
      remote.publish(name, payloadOf, async () => ({ payload, blobs: [blobs.put(content)] })),
  };
}

const overHttp = (url: string, token = 'write') => new HttpStore(nxProtocol(new URL(url), token));

async function served(mostBytes = 1 << 20) {
  const folder = temporaryFolder();
  const tokens = { read: ['read'], write: ['write'] };
  const server = cacheServer({ folder, tokens, mostBytes, onError: (error) => expect.unreachable(String(error)) });
  return { folder, server, url: await listening(server) };
}

describe.each([
  ['a small entry', Buffer.from('netlist')],
  ['a streamed entry', randomBytes(300_000)],
])('%s', (_size, content) => {
  const flipped = (bytes: Buffer, at: number) => Buffer.from(bytes.map((byte, index) => byte ^ Number(index === at)));
  const zeros = Buffer.alloc(1 << 22);

  it.each<[string, (entry: Buffer) => Buffer, RegExp]>([
    ['a flipped bit', (entry) => flipped(entry, entry.length - 6), /damaged/],
    ['a changed file', (entry) => repacked(entry, (all) => (all[2].bytes = flipped(content, 3))), /digest/],
    ['a cut body', (entry) => entry.subarray(0, -20), /cut short/],
    ['no body', () => Buffer.alloc(0), /cut short/],
    ['another key', (entry) => withManifest(entry, (manifest) => (manifest.name = 'other')), /another key/],
    ['another scope', (entry) => withManifest(entry, (manifest) => (manifest.scope = 't')), /another scope/],
    ['a path out of the folder', (entry) => repacked(entry, (all) => (all[2].path = '../../out')), /something else/],
    [
      'a link',
      (entry) => repacked(entry, (all) => Object.assign(all[2], { type: 'SymbolicLink', linkpath: '../out' })),
      /something else/,
    ],
    ['a file past its size', (entry) => repacked(entry, (all) => (all[2].bytes = zeros)), /larger/],
    ['a huge declared size', (entry) => withManifest(entry, ({ blobs }) => (blobs[0].size = 2 ** 50)), /maxSize/],
    ['more members', (entry) => repacked(entry, (all) => all.push({ path: 'x', bytes: zeros })), /more than it/],
  ])('with %s is a reported miss, and does not block its key', async (_fault, spoil, reason) => {
    const folder = temporaryFolder();
    const store = new FolderStore(folder);
    await machine(store).publish(content);
    const [path] = entriesIn(folder);
    const spoiled = spoil(readFileSync(path));
    rmSync(path);
    writeFileSync(path, spoiled);

    const reader = machine(store);
    expect(await reader.find()).toBeUndefined();
    expect([...reader.remote.refused.values()]).toEqual([expect.stringMatching(reason)]);
    expect([...reader.blobs.list()].filter((digest) => digest !== sha256(content))).toEqual([]);
    expect(await machine(store).publish(content, 'again')).toBe(true);
    const later = machine(store);
    expect(await later.find()).toBe('again');
    expect(later.blobs.has(sha256(content))).toBe(true);
  });

  it('is stored once by writers that race, in a folder and through the server', async () => {
    const [folder, server] = [temporaryFolder(), await served()];
    for (const [open, where] of [
      [() => new FolderStore(folder), folder],
      [() => overHttp(server.url), server.folder],
    ] as const) {
      const stored = await Promise.all(['a', 'b', 'c', 'd'].map((name) => machine(open()).publish(content, name)));
      expect(stored).toEqual([true, true, true, true]);
      expect(entriesIn(where)).toHaveLength(1);
      const reader = machine(open());
      expect(await reader.find()).toMatch(/^[a-d]$/);
      expect(reader.blobs.read(sha256(content)).equals(content)).toBe(true);
    }
  });
});

it('serves the true entry or none, whichever bit is flipped', async () => {
  const folder = temporaryFolder();
  await machine(new FolderStore(folder)).publish('netlist');
  const entry = readFileSync(entriesIn(folder)[0]);
  const property = fc.asyncProperty(fc.nat(entry.length * 8 - 1), async (bit) => {
    const body = Buffer.from(entry);
    body[bit >> 3] ^= 1 << (bit & 7);
    const reader = machine({ get: async () => ({ body }), put: async () => 'taken', close() {} });
    const found = await reader.find();
    expect([found, reader.remote.refused.size]).toEqual(found ? ['good', 0] : [undefined, SLOTS]);
    expect(reader.blobs.has(sha256('netlist'))).toBe(found !== undefined);
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

it("takes no entry at a trusted signer's address that another key signed", async () => {
  const [main, other] = [signerOf(newPrivateKey()), signerOf(newPrivateKey())];
  const store = new FolderStore(temporaryFolder());
  await machine(store).publish('x', 'unsigned');
  await machine(store, { signer: other }).publish('x', 'untrusted');
  await machine(store, { signer: { ...other, name: main.name } }).publish('x', 'mislabelled');
  const reader = machine(store, { trusted: [main.name] });
  expect(await reader.find()).toBeUndefined();
  expect([...reader.remote.refused.values()]).toEqual(['its signature is not valid']);
  await machine(store, { signer: main }).publish('x', 'signed');
  expect(await reader.find()).toBe('signed');
});

it('follows no link in a shared folder, and says so when every slot is bad', async () => {
  const folder = temporaryFolder({ target: 'x' });
  for (let slot = 0; slot < SLOTS; slot++) {
    const address = addressOf({ scope: 's', signer: '', name: 'key' }, slot);
    mkdirSync(join(folder, address.slice(0, 2)), { recursive: true });
    symlinkSync('../target', join(folder, address.slice(0, 2), address));
  }
  const { publish, remote } = machine(new FolderStore(folder));
  expect(await publish('x')).toBe(false);
  expect([...remote.refused.values()][0]).toContain('link');
  expect([...remote.unsent.keys()]).toEqual(['bad entries fill all 4 addresses']);
});

it("gives entries the shared folder's permissions, whatever the umask", async () => {
  const folder = temporaryFolder();
  chmodSync(folder, 0o2770);
  await machine(new FolderStore(folder)).publish('x');
  const [path] = entriesIn(folder);
  expect([statSync(dirname(path)).mode & 0o7777, statSync(path).mode & 0o777]).toEqual([0o2770, 0o440]);
});

describe('a failing remote', () => {
  it('is asked again after a passing error', async () => {
    const statuses = [503, 404];
    const reader = machine(overHttp(await listening((_, reply) => reply.writeHead(statuses.shift()).end())));
    expect([await reader.find(), reader.remote.failure, statuses]).toEqual([undefined, undefined, []]);
  });

  it.each([
    ['never answers', () => {}],
    ['stalls in a body', (_, reply) => reply.writeHead(200, { 'content-length': 1e6 }).write('\x1f')],
  ])('that %s is given up once for all requests', async (_how, listener) => {
    const reader = machine(overHttp(await listening(listener)), { patienceMs: 100 });
    const found = await Promise.all(Array.from({ length: 200 }, (_, index) => reader.find(`key${index}`)));
    expect([new Set(found), reader.remote.failure]).toEqual([new Set([undefined]), 'it is too slow']);
  });

  it('uses up one allowance by late replies, but none by a long transfer that moves', () => {
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
    const exhausted = vi.fn<() => void>();
    const patience = new Patience(3_000, exhausted);
    const long = patience.begin();
    for (let second = 0; second < 600; second++) {
      patience.moved(long, 300_000);
      vi.advanceTimersByTime(1_000);
    }
    patience.end(long);
    let late = 0;
    for (; late < 100 && exhausted.mock.calls.length === 0; late++) {
      const transfer = patience.begin();
      vi.advanceTimersByTime(1_500);
      patience.end(transfer);
    }
    expect(late).toBe(3);
  });
});

describe('the server', () => {
  const put = (url: string, hash: string, token = 'write') =>
    request(url, { method: 'PUT', path: `/v1/cache/${hash}`, headers: { authorization: `Bearer ${token}` } });
  const statusOf = async (sent) => (await once(sent, 'response'))[0].resume().statusCode;

  it('checks tokens, names and sizes, and never overwrites', async () => {
    const { url, folder } = await served(10);
    expect(await statusOf(put(url, 'abc', 'wrong').end('x'))).toBe(401);
    expect(await statusOf(put(url, 'abc', 'read').end('x'))).toBe(403);
    expect(await statusOf(put(url, '..%2Fabc').end('x'))).toBe(400);
    expect(await statusOf(put(url, 'abc').end('x'.repeat(11)))).toBe(413);
    const chunked = put(url, 'abc');
    chunked.write('x'.repeat(6));
    expect(await statusOf(chunked.end('x'.repeat(6)))).toBe(413);
    expect(await statusOf(put(url, 'abc').end('first'))).toBe(200);
    expect(await statusOf(put(url, 'abc').end('second'))).toBe(409);
    expect(entriesIn(folder)).toHaveLength(1);
    const get = (token: string) => fetch(`${url}/v1/cache/abc`, { headers: { authorization: `Bearer ${token}` } });
    expect([await (await get('read')).text(), (await get('')).status]).toEqual(['first', 401]);
  });

  it('keeps nothing of an upload that breaks off', async () => {
    const { url, folder } = await served();
    const sent = put(url, 'abc').setHeader('content-length', 100);
    sent.on('error', () => {}).write('begun');
    await expect.poll(() => entriesIn(folder), { timeout: 60_000 }).toHaveLength(1);
    sent.destroy();
    await expect.poll(() => entriesIn(folder), { timeout: 60_000 }).toEqual([]);
  });

  it('leaves a writer able to read after it refuses a large upload', async () => {
    const { url } = await served(100_000);
    const [writer, reader] = [machine(overHttp(url)), machine(overHttp(url, 'read'))];
    const large = randomBytes(1 << 21);
    expect([await writer.publish(large), await reader.publish(large)]).toEqual([false, false]);
    expect([[...writer.remote.unsent.keys()], reader.remote.isReadOnly]).toEqual([['too large'], true]);
    await writer.publish('small');
    expect(await reader.find()).toBe('good');
  });
});
