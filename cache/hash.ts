import { createHash, hash } from 'node:crypto';
import { closeSync, openSync, readSync } from 'node:fs';

/** A SHA-256 in lower-case hexadecimal. */
export type Digest = string;

export type Json = string | number | boolean | null | readonly Json[] | { readonly [key: string]: Json | undefined };

export function sha256(data: string | Uint8Array): Digest {
  return hash('sha256', data, 'hex');
}

/** The same text for the same value: keys in code-unit order, no spaces, `undefined` left out. */
export function canonicalJson(value: unknown): string {
  if (typeof value === 'bigint') return value.toString();
  if (typeof value !== 'object' || value === null) return JSON.stringify(value) ?? 'null';
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(',')}]`;
  let text = '';
  for (const key of Object.keys(value).sort()) {
    const member = (value as Record<string, unknown>)[key];
    if (member !== undefined) text += `${text && ','}${JSON.stringify(key)}:${canonicalJson(member)}`;
  }
  return `{${text}}`;
}

export function digestOf(value: unknown): Digest {
  return sha256(canonicalJson(value));
}

const chunk = Buffer.allocUnsafe(1 << 20);

/** With `expectedSize`, a small file takes one read. */
export function hashFile(path: string, expectedSize?: number): { digest: Digest; size: number } {
  const descriptor = openSync(path, 'r');
  try {
    let length = readSync(descriptor, chunk, 0, chunk.length, null);
    if (length === expectedSize && length < chunk.length)
      return { digest: sha256(chunk.subarray(0, length)), size: length };
    const running = createHash('sha256');
    let size = 0;
    for (; length > 0; length = readSync(descriptor, chunk, 0, chunk.length, null)) {
      running.update(chunk.subarray(0, length));
      size += length;
    }
    return { digest: running.digest('hex'), size };
  } finally {
    closeSync(descriptor);
  }
}
