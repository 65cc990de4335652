import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, constants, openSync } from 'node:fs';
import { Socket } from 'node:net';

const READING = constants.O_RDONLY | constants.O_NONBLOCK;

const idle: Pipe[] = [];

export interface Flow {
  /** The end to give to a child. */
  writer: number;
  /** Reads what is left. False if some process still holds the pipe after this time. */
  drain(ms: number): Promise<boolean>;
}

/**
 * A tool's output must be a true pipe: opening /dev/stdout fails on a socket, which is what Node calls a pipe, and
 * truncates a file. Node cannot make one, so it is taken from a shell, and then serves one job after another.
 */
export class Pipe {
  /** `kept` is a reading end, through which both ends can be opened anew. */
  private constructor(readonly kept: number) {}

  static async take(): Promise<Pipe> {
    if (idle.length > 0) return idle.pop()!;
    const script = 'exec 3<&0; : | { read -r pid rest </proc/self/stat; echo "$pid"; read -r rest; } 4<&0 <&3';
    const shell = spawn('/bin/sh', ['-c', script], { env: {}, stdio: ['pipe', 'pipe', 'ignore'] });
    await once(shell, 'spawn');
    const closed = once(shell, 'close');
    try {
      const [pid] = await Promise.race([once(shell.stdout, 'data'), closed]);
      return new Pipe(openSync(`/proc/${Number(pid)}/fd/4`, READING));
    } finally {
      shell.stdin.end();
      await closed;
    }
  }

  open(onBytes: (bytes: Uint8Array) => void): Flow {
    const path = `/proc/self/fd/${this.kept}`;
    const writer = openSync(path, constants.O_WRONLY);
    const reader = new Socket({ fd: openSync(path, READING), writable: false }).on('data', onBytes);
    const drain = async (ms: number): Promise<boolean> => {
      closeSync(writer);
      const timer = setTimeout(() => reader.destroy(), ms);
      await once(reader, 'close');
      clearTimeout(timer);
      return reader.readableEnded;
    };
    return { writer, drain };
  }

  /** Only for one that was drained. */
  giveBack(): void {
    idle.push(this);
  }

  discard(): void {
    closeSync(this.kept);
  }
}
