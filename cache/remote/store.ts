import type { Readable } from 'node:stream';
import type { Digest } from '../hash.js';

/** Bytes on their way to a store. */
export interface Upload {
  size: number;
  digest: Digest;
  /** May be called again, for another try. */
  open(): Buffer | AsyncIterable<Buffer>;
}

export interface Download {
  /** Whole, if it has at most `SMALL_BYTES`. */
  body: Buffer | Readable;
  size?: number;
}

export type Stored = 'stored' | 'taken' | 'read-only' | 'too-large';

/** Bytes by address. What an address holds is never replaced, and never trusted. */
export interface RemoteStore {
  /** Set once a shared folder was found not to exist, which may be a slip in its name. */
  readonly absence?: 'found' | 'mended';
  get(address: string): Promise<Download | undefined>;
  put(address: string, upload: Upload): Promise<Stored>;
  /** Ends what is under way. */
  close(): void;
}

/** Setting up streams costs more than moving this much, and gzip cannot make it more than 17 MB. */
export const SMALL_BYTES = 16 << 10;

/** The store will say the same if it is asked again. Any other error may pass. */
export class Refusal extends Error {}

/** One address holds something that must not be used. The message completes "an entry was refused because". */
export class BadEntry extends Error {}
