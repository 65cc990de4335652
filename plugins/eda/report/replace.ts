import { randomUUID } from 'node:crypto';
import { appendFileSync, closeSync, mkdirSync, openSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** Lets `write` fill a file in `drafts`, then moves it into place. Readers see the old file or the new one. */
export function replaceFile(path: string, drafts: string, write: (draft: string) => void): void {
  const draft = join(drafts, `.draft-${randomUUID()}`);
  try {
    write(draft);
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
  const descriptor = openSync(path, 'w');
  try {
    for (const chunk of inChunks(pieces)) appendFileSync(descriptor, chunk);
  } finally {
    closeSync(descriptor);
  }
}
