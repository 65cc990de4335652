import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer, type RequestListener, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { Header } from 'tar/header';
import { onTestFinished } from 'vitest';

/** Listens on loopback until the test ends, and gives the address. */
export async function listening(given: Server | RequestListener) {
  const server = typeof given === 'function' ? createServer(given) : given;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** The paths of the files of a folder store. */
export function entriesIn(folder: string) {
  const names = readdirSync(folder, { recursive: true }) as string[];
  return names.filter((name) => name.includes('/')).map((name) => join(folder, name));
}

export interface TarMember {
  path: string;
  bytes: Buffer;
  type?: 'File' | 'SymbolicLink';
  linkpath?: string;
}

export function membersOf(entry: Buffer) {
  const [tar, members] = [gunzipSync(entry), [] as TarMember[]];
  for (let at = 0, header; !(header = new Header(tar, at)).nullBlock;) {
    const { path = '', size = 0 } = header;
    members.push({ path, bytes: tar.subarray(at + 512, at + 512 + size) });
    at += 512 + Math.ceil(size / 512) * 512;
  }
  return members;
}

/** An entry with its members changed, and with gzip's and tar's own sums right. */
export function repacked(entry: Buffer, change: (members: TarMember[]) => unknown) {
  const members = membersOf(entry);
  change(members);
  const blocks = members.flatMap(({ bytes, type = 'File', ...rest }) => {
    const block = Buffer.alloc(512);
    new Header({ ...rest, type, size: bytes.length }).encode(block);
    return [block, bytes, Buffer.alloc(-bytes.length & 511)];
  });
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]));
}

export function withManifest(entry: Buffer, change: (manifest) => unknown) {
  return repacked(entry, ([first]) => {
    const manifest = JSON.parse(first.bytes.toString());
    change(manifest);
    first.bytes = Buffer.from(JSON.stringify(manifest));
  });
}
