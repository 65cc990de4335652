import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, constants, openSync } from 'node:fs';
import { Socket } from 'node:net';

/**
 * A tool's output must be a true pipe: opening /dev/stdout fails on a socket, which is what Node calls a pipe, and
 * truncates a file. Node cannot make one, so it is taken from a shell, and then serves one job after another.
 */
export interface Pipe {
  /** The end to give to a child, and then to close. */
  writer: number;
  /** Ends once every process has closed the other end. */
  reader: Socket;
}

const idle: number[] = [];

async function takeFromShell(): Promise<number> {
  const script = 'exec 3<&0; : | { read -r pid rest </proc/self/stat; echo "$pid"; read -r rest; } 4<&0 <&3';
  const shell = spawn('/bin/sh', ['-c', script], { env: {}, stdio: ['pipe', 'pipe', 'ignore'] });
  await once(shell, 'spawn');
  try {
    const [pid] = await once(shell.stdout, 'data', { signal: AbortSignal.timeout(60_000) });
    return openSync(`/proc/${Number(pid)}/fd/4`, constants.O_RDONLY | constants.O_NONBLOCK);
  } finally {
    shell.stdin.end();
    await once(shell, 'close');
  }
}

export async function openPipe(): Promise<Pipe> {
  const kept = idle.pop() ?? (await takeFromShell());
  const writer = openSync(`/proc/self/fd/${kept}`, constants.O_WRONLY);
  const fd = openSync(`/proc/self/fd/${kept}`, constants.O_RDONLY | constants.O_NONBLOCK);
  const reader = new Socket({ fd, readable: true, writable: false });
  reader.once('close', () => (reader.readableEnded ? idle.push(kept) : closeSync(kept)));
  return { writer, reader };
}
