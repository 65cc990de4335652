import { constants } from 'node:os';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/**
 * Runs a command with a signal that aborts on Ctrl-C, SIGTERM, or the death of the Nx that forked this process. The
 * exit code is then that of the signal.
 */
export async function interruptible(command: (signal: AbortSignal) => Promise<number>): Promise<number> {
  const control = new AbortController();
  let code: number | undefined;
  const interrupt = (signal: NodeJS.Signals = 'SIGHUP'): void => {
    code ??= 128 + constants.signals[signal];
    control.abort();
  };
  const disconnected = (): void => interrupt();
  for (const signal of SIGNALS) process.on(signal, interrupt);
  if (process.connected) process.on('disconnect', disconnected);
  try {
    const ended = await command(control.signal);
    return code ?? ended;
  } finally {
    for (const signal of SIGNALS) process.off(signal, interrupt);
    process.off('disconnect', disconnected);
  }
}
