import { closeSync, openSync, writeFileSync } from 'node:fs';
import type { Cause } from '../backend.js';

const HEAD_BYTES = 500;

/** A job's log file, which never grows past its limit. */
export class Log {
  /** Why the job must end: the log is too long, or cannot be written. */
  failure: Cause | undefined;
  /** How it begins. */
  head = '';
  private readonly descriptor: number;

  constructor(
    folder: string,
    private room: number,
  ) {
    this.descriptor = openSync(`${folder}/log`, 'w');
  }

  write(bytes: Uint8Array): void {
    if (this.failure) return;
    if (this.head.length < HEAD_BYTES) this.head += Buffer.from(bytes.subarray(0, HEAD_BYTES)).toString();
    try {
      writeFileSync(this.descriptor, bytes.subarray(0, this.room));
    } catch (error) {
      this.failure = { kind: 'infrastructure', detail: `cannot write the log: ${(error as Error).message}` };
    }
    this.room -= bytes.length;
    if (this.room < 0) this.failure ??= { kind: 'limit', limit: 'log-size' };
  }

  close(): void {
    closeSync(this.descriptor);
  }
}
