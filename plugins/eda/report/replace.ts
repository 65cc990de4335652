import { randomUUID } from 'node:crypto';
import { appendFileSync, closeSync, lstatSync, mkdirSync, openSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { hashFile } from '../../../cache/hash.js';

/** Lets `write` fill a file in `drafts`, then moves it into place. Readers see the old file or the new one. */
export function replaceFile(path: string, drafts: string, write: (draft: string) => 'same' | void): void {
  const draft = join(drafts, `.draft-${randomUUID()}`);
  try {
    if (write(draft) === 'same') return rmSync(draft);
    mkdirSync(dirname(path), { recursive: true });
    renameSync(draft, path);
  } catch (error) {
    rmSync(draft, { force: true });
    throw error;
  }
}

/** Joins small pieces, so that each write is worth its cost. */
export function* inChunks(pieces: Iterable<string>): Generator<Buffer> {
  let buffered = '';
  for (const piece of pieces) {
    buffered += piece;
    if (buffered.length < 1 << 20) continue;
    yield Buffer.from(buffered);
    buffered = '';
  }
  yield Buffer.from(buffered);
}

/** Writes text that may be too long for one string. */
export function writePieces(path: string, pieces: Iterable<string>): void {
  writeChunks(path, inChunks(pieces));
}

/** Leaves a file that has these bytes already as it is, with its time. */
export function replaceIfChanged(path: string, drafts: string, chunks: Iterable<Buffer>): void {
  replaceFile(path, drafts, (draft) => {
    writeChunks(draft, chunks);
    const old = lstatSync(path, { throwIfNoEntry: false });
    return old?.isFile() && old.size === lstatSync(draft).size && hashFile(path).digest === hashFile(draft).digest
      ? 'same'
      : undefined;
  });
}

function writeChunks(path: string, chunks: Iterable<Buffer>): void {
  const descriptor = openSync(path, 'w');
  try {
    for (const chunk of chunks) appendFileSync(descriptor, chunk);
  } finally {
    closeSync(descriptor);
  }
}
