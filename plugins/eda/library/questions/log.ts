import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Draft } from '../../harness/draft.js';
import type { Outcome } from '../../store/record.js';
import type { Store } from '../../store/store.js';
import { UserError } from '../../study/errors.js';
import { withStore } from '../with-store.js';
import { openWorkspace } from '../workspace.js';
import { findAttempt, recordOf, type SubjectOptions } from './subject.js';

export interface LogOptions extends SubjectOptions {
  /** False gives what a running attempt has printed so far. Default: wait for its end. */
  follow?: boolean;
  /** Gets the bytes as they come, and the result then has no `text`. */
  onData?(bytes: Buffer): Promise<void> | void;
  /** Only these bytes of it. */
  range?: { start: number; length: number };
  /** Aborting it stops following. */
  signal?: AbortSignal;
}

export interface AttemptLog {
  format: 1;
  attempt: string;
  /** `orphaned`: its run died, and the next one will close it. */
  outcome: Outcome | 'running' | 'orphaned';
  reason?: string;
  text?: string;
}

const POLL_MS = 100;
const UNREDACTED = 'it was given secrets, so its log is shown only once they are struck out, at its end';

/** What an attempt printed. `subject` is the beginning of its id, or a study. */
export async function log(subject: string, options: LogOptions = {}): Promise<AttemptLog> {
  return withStore(openWorkspace(options), async (store) => {
    const chunks: Buffer[] = [];
    const onData = options.onData ?? ((bytes: Buffer): void => void chunks.push(bytes));
    const ending = await stream(store, findAttempt(store, subject, options), { ...options, onData });
    return { format: 1, ...ending, text: options.onData ? undefined : Buffer.concat(chunks).toString() };
  });
}

async function stream(
  store: Store,
  id: string,
  { follow = true, signal, onData, range }: LogOptions,
): Promise<Pick<AttemptLog, 'attempt' | 'outcome' | 'reason'>> {
  let sent = range?.start ?? 0;
  const end = range ? range.start + range.length - 1 : Infinity;
  const sendRest = async (path: string): Promise<void> => {
    if (sent > end) return;
    for await (const bytes of createReadStream(path, { start: sent, end }) as AsyncIterable<Buffer>) {
      sent += bytes.length;
      await onData?.(bytes);
    }
  };
  for (let open; (open = store.open.list().find((one) => one.id === id)); await sleep(POLL_MS)) {
    const isAlive = store.owners.isAlive(open.owner);
    const { secrets } = (JSON.parse(open.body) as Draft).asked.request;
    if (!secrets) {
      await sendRest(join(store.attemptFolder(id), 'log')).catch((error: NodeJS.ErrnoException) => {
        if (error.code !== 'ENOENT') throw error;
      });
    }
    // Its run may have recorded it and ended since the list was read.
    if (store.records.seqOf(id) !== undefined) break;
    if (!isAlive || !follow || signal?.aborted)
      return { attempt: id, outcome: isAlive ? 'running' : 'orphaned', reason: secrets && UNREDACTED };
  }
  const { attempt, outcome, reason, log: kept } = recordOf(store, id);
  if (kept && !store.blobs.has(kept.digest)) throw new UserError(`the log of attempt ${attempt} is no longer stored`);
  if (kept) await sendRest(store.blobs.path(kept.digest));
  return { attempt, outcome, reason };
}
