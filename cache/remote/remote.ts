import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Blobs } from '../blobs.js';
import { ArchiveReader } from './archive.js';
import { addressOf, packEntry, readBlobs, readManifest, type Entry, type Label } from './entry.js';
import { Patience } from './patience.js';
import type { Signer } from './signing.js';
import { BadEntry, Refusal, type RemoteStore, type Stored, type Upload } from './store.js';

/** Stores never overwrite, so a bad entry is passed over for the next address. This many are tried. */
export const SLOTS = 4;
const RETRY_AFTER_MS = [100, 400];

export interface RemoteOptions {
  blobs: Blobs;
  scope: string;
  /** Whose entries are read, in this order. The empty name stands for unsigned ones. */
  trusted: readonly string[];
  signer?: Signer;
  /** The most that one entry may unpack to. */
  mostBytes: number;
  patienceMs: number;
}

/** Makes a value of an entry, or throws to refuse it. It is called before any blob is unpacked. */
export type Accept<Value> = (entry: Entry) => Value;

type Slot<Value> = 'free' | 'bad' | { value: Value };

/** Checked entries by name, in a store that may be damaged, hostile, slow or gone. No method fails because of it. */
export class Remote {
  /** Why the store is no longer asked, unless it was closed. */
  failure?: string;
  /** The entries that were refused, by address, with the reason. */
  readonly refused = new Map<string, string>();
  /** Why entries were not stored, with their count. */
  readonly unsent = new Map<string, number>();
  isReadOnly = false;
  readonly patience: Patience;
  private readonly control = new AbortController();
  private readonly waiting = new Set<(reason: unknown) => void>();
  private readonly finding = pLimit(32);
  private readonly publishing = pLimit(8);

  constructor(
    private readonly store: RemoteStore,
    private readonly options: RemoteOptions,
  ) {
    setMaxListeners(0, this.control.signal);
    this.patience = new Patience(options.patienceMs, () => this.fail(new Error('it is too slow')));
  }

  get absence(): RemoteStore['absence'] {
    return this.store.absence;
  }

  /** The first good entry of a trusted signer. Its blobs are then in the local store. */
  find<Value>(name: string, accept: Accept<Value>): Promise<{ value: Value; signer: string } | undefined> {
    const { scope, trusted, blobs } = this.options;
    return this.finding(async () => {
      for (const signer of trusted) {
        for (let index = 0; index < SLOTS; index++) {
          const slot = await this.read({ scope, signer, name }, index, accept, blobs);
          if (slot === 'free') break;
          if (slot !== 'bad') return { value: slot.value, signer };
        }
      }
      return undefined;
    }).catch((error: unknown) => this.fail(error));
  }

  /** True if a good entry has the name now, this one or an earlier. `make` is called only if there is none. */
  publish(name: string, accept: Accept<unknown>, make: () => Promise<Entry | undefined>): Promise<boolean | undefined> {
    const label = this.ownLabel(name);
    return this.publishing(async () => {
      let upload: Awaited<ReturnType<typeof packEntry>>;
      try {
        for (let index = 0; index < SLOTS && !this.isReadOnly; index++) {
          let slot = await this.read(label, index, accept);
          if (slot === 'free') {
            if (!upload) {
              const entry = await make();
              if (!entry) return false;
              upload = await packEntry(label, entry, this.options, this.control.signal);
            }
            const stored = upload ? await this.write(addressOf(label, index), upload) : 'too-large';
            if (stored === 'stored') return true;
            if (stored === 'too-large') return this.leave('too large');
            if (stored === 'read-only') this.isReadOnly = true;
            else slot = await this.read(label, index, accept);
            // Taken, but not to be seen yet: another writer is at work, or NFS still remembers the miss.
            if (slot === 'free') return false;
          }
          if (slot !== 'bad') return true;
        }
        return !this.isReadOnly && this.leave(`bad entries fill all ${SLOTS} addresses`);
      } finally {
        upload?.discard();
      }
    }).catch((error: unknown) => this.fail(error));
  }

  /** True if nothing readable stands where `publish` would first put the name. It unpacks nothing. */
  lacks(name: string): Promise<boolean | undefined> {
    return this.transfer(async () => {
      const { body } = (await this.store.get(addressOf(this.ownLabel(name), 0))) ?? {};
      if (body && !Buffer.isBuffer(body)) body.destroy();
      return !body;
    }).catch((error: unknown) => error instanceof BadEntry || this.fail(error));
  }

  /** Ends all transfers. What is asked afterwards is a miss. */
  close(): void {
    this.control.abort();
    for (const reject of this.waiting) reject(this.control.signal.reason);
    this.store.close();
  }

  private ownLabel(name: string): Label {
    return { scope: this.options.scope, signer: this.options.signer?.name ?? '', name };
  }

  private fail(error: unknown): undefined {
    if (this.control.signal.aborted) return;
    const { message, code } = error as NodeJS.ErrnoException;
    this.failure = message || code;
    this.close();
  }

  private leave(reason: string): false {
    this.unsent.set(reason, (this.unsent.get(reason) ?? 0) + 1);
    return false;
  }

  private async read<Value>(label: Label, index: number, accept: Accept<Value>, into?: Blobs): Promise<Slot<Value>> {
    const address = addressOf(label, index);
    if (this.refused.has(address)) return 'bad';
    try {
      return await this.transfer(async (onBytes) => {
        const { body } = (await this.store.get(address)) ?? {};
        if (!body) return 'free';
        try {
          const archive = new ArchiveReader(body, onBytes);
          const entry = await readManifest(archive, label, this.options.mostBytes);
          const value = accept(entry);
          const isHeld = !Buffer.isBuffer(body) && entry.blobs.every(({ digest }) => into?.has(digest));
          if (!into || !isHeld) await readBlobs(archive, entry, into);
          return { value };
        } catch (error) {
          throw asBadEntry(error);
        } finally {
          if (!Buffer.isBuffer(body)) body.destroy();
        }
      });
    } catch (error) {
      if (!(error instanceof BadEntry) || this.control.signal.aborted) throw error;
      this.refused.set(address, error.message);
      return 'bad';
    }
  }

  private write(address: string, upload: Upload): Promise<Stored> {
    return this.transfer((onBytes) => {
      async function* metered(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
        for await (const chunk of chunks) {
          onBytes(chunk.length);
          yield chunk;
        }
      }
      const open = (): Buffer | AsyncIterable<Buffer> => {
        const body = upload.open();
        if (!Buffer.isBuffer(body)) return metered(body);
        onBytes(body.length);
        return body;
      };
      return this.store.put(address, { ...upload, open });
    });
  }

  /** Rejects as soon as the remote is closed, even where the request itself cannot be ended. */
  private async transfer<Result>(request: (onBytes: (count: number) => void) => Promise<Result>): Promise<Result> {
    const { signal } = this.control;
    signal.throwIfAborted();
    const transfer = this.patience.begin();
    const onBytes = (count: number): void => {
      signal.throwIfAborted();
      this.patience.moved(transfer, count);
    };
    try {
      for (let retries = 0; ; retries++) {
        try {
          return await new Promise<Result>((resolve, reject) => {
            this.waiting.add(reject);
            request(onBytes)
              .then(resolve, reject)
              .finally(() => this.waiting.delete(reject));
          });
        } catch (error) {
          const pause = RETRY_AFTER_MS[retries];
          if (pause === undefined || error instanceof Refusal || error instanceof BadEntry) throw error;
          await sleep(pause, undefined, { signal });
        }
      }
    } finally {
      this.patience.end(transfer);
    }
  }
}

/** The messages of zlib and of the JSON parser say little, and the latter quote the entry. */
function asBadEntry(error: unknown): BadEntry {
  if (error instanceof BadEntry) return error;
  const { code, syscall } = error as NodeJS.ErrnoException;
  if (code === 'Z_BUF_ERROR' || code === 'ECONNRESET') return new BadEntry('it is cut short');
  return new BadEntry(syscall ? `it could not be copied (${code})` : 'it is damaged');
}
