import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { resolve } from 'node:path';
import { z } from 'zod';
import { cacheServer } from '../../../cache/remote/server.js';
import { newPrivateKey, signerOf } from '../../../cache/remote/signing.js';
import { positiveQuantity } from '../../../tools/options.js';
import { UserError } from '../study/errors.js';
import { interruptible } from './interruption.js';
import { PASSED, print } from './output.js';

export interface ServeFlags {
  json?: boolean;
  host: string;
  port: string;
  maxSize: string;
}

function flag<Value>(name: string, schema: z.ZodType<Value>, text: string): Value {
  const { data, error } = schema.safeParse(text);
  if (error) throw new UserError(`--${name}: ${error.issues[0]?.message}`);
  return data;
}

const portSchema = z
  .string()
  .refine((text) => /^\d+$/.test(text) && Number(text) < 65_536, 'expected a number up to 65535')
  .transform(Number);

/** Tokens come from the environment, since other users can read a command line. */
export async function serveCacheCommand(folder: string, flags: ServeFlags): Promise<number> {
  const listed = (name: string): string[] => process.env[name]?.split(/[\s,]+/).filter(Boolean) ?? [];
  const tokens = { read: listed('NX_EDA_CACHE_READ_TOKEN'), write: listed('NX_EDA_CACHE_WRITE_TOKEN') };
  if (tokens.read.length + tokens.write.length === 0)
    throw new UserError(
      'Set NX_EDA_CACHE_WRITE_TOKEN, NX_EDA_CACHE_READ_TOKEN or both, such as to `openssl rand -hex 32`.',
    );
  if (tokens.read.some((token) => tokens.write.includes(token)))
    throw new UserError('A token is in both NX_EDA_CACHE_READ_TOKEN and NX_EDA_CACHE_WRITE_TOKEN, so it could write.');
  const host = flag('host', z.string().min(1, 'expected an address'), flags.host);
  const port = flag('port', portSchema, flags.port);
  const server = cacheServer({
    folder: resolve(folder),
    tokens,
    mostBytes: flag('max-size', positiveQuantity('B'), flags.maxSize),
    onError: (error) => process.stderr.write(`${String(error)}\n`),
  });
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    await once(server.listen(port, host), 'listening');
  } catch (error) {
    throw new UserError(`cannot serve ${folder}: ${(error as Error).message}`);
  }
  const bound = server.address() as AddressInfo;
  const url = `http://${bound.family === 'IPv6' ? `[${bound.address}]` : bound.address}:${bound.port}`;
  return interruptible(async (signal) => {
    const stopped = once(signal, 'abort');
    await print(flags.json ? JSON.stringify({ url }) : `Serving ${folder} at ${url}`);
    await stopped;
    server.close().closeAllConnections();
    return PASSED;
  });
}

export async function keygenCommand(file: string, { json }: { json?: boolean }): Promise<number> {
  const key = newPrivateKey();
  try {
    writeFileSync(file, `${key}\n`, { flag: 'wx', mode: 0o600 });
  } catch (error) {
    throw new UserError(`cannot write a new key: ${(error as Error).message}`);
  }
  const signer = signerOf(key)?.name;
  await print(
    json
      ? JSON.stringify({ file, signer })
      : `The private key is in ${file}. Give its text to the writer as NX_EDA_SIGNING_KEY, and do not commit it.\n` +
          `Add the public key to the plugin option \`signers\`:\n${signer}`,
  );
  return PASSED;
}
