import { spawn } from 'node:child_process';
import { setMaxListeners } from 'node:events';
import { text } from 'node:stream/consumers';

/**
 * Slurm saves the environment of `sbatch` with the job, so it gets no secrets. Variables such as SQUEUE_STATES and
 * SBATCH_WAIT would change what the commands do.
 */
const PASSED = /^(PATH|LD_LIBRARY_PATH|HOME|USER|SLURM_CONF(_SERVER)?|SBATCH_(ACCOUNT|PARTITION|QOS|RESERVATION))$/;

export interface Said {
  stdout: string;
  /** Absent if the command succeeded. */
  error?: string;
  /** It was killed, so it may or may not have had its effect. */
  cutShort?: boolean;
}

/** Slurm's client commands. */
export class Commands {
  private readonly env: NodeJS.ProcessEnv;
  private readonly closing = new AbortController();

  constructor(
    env: NodeJS.ProcessEnv,
    private readonly timeoutMs: number,
  ) {
    this.env = Object.fromEntries(Object.entries(env).filter(([name]) => PASSED.test(name)));
    setMaxListeners(0, this.closing.signal);
  }

  run(program: string, args: readonly string[], input = '', env: NodeJS.ProcessEnv = {}): Promise<Said> {
    // In a session of its own, which Ctrl-C does not reach.
    const child = spawn(program, args, { env: { ...this.env, ...env }, detached: true });
    child.stdin.on('error', () => {}).end(input);
    const output = Promise.all([child.stdout, child.stderr].map((stream) => text(stream).catch(() => '')));
    const { signal } = this.closing;
    return new Promise((resolve) => {
      const finish = (said: Said): void => {
        clearTimeout(timer);
        signal.removeEventListener('abort', giveUp);
        resolve(said);
      };
      const giveUp = (): void => {
        child.kill('SIGKILL');
        for (const stream of child.stdio) stream?.destroy();
        finish({ stdout: '', error: `${program} did not answer`, cutShort: true });
      };
      const timer = setTimeout(giveUp, this.timeoutMs);
      signal.addEventListener('abort', giveUp);
      child.on('error', ({ code, message }: NodeJS.ErrnoException) =>
        finish({ stdout: '', error: code === 'ENOENT' ? `${program} is not on PATH` : message }),
      );
      child.on('close', async (code, killedBy) => {
        const [stdout = '', stderr = ''] = await output;
        const error =
          oneLine(stderr.replace(/^\w+: (error|fatal): /gm, '')) || `${program} ended (${killedBy ?? code})`;
        finish(code === 0 ? { stdout } : { stdout, error, cutShort: killedBy !== null });
      });
    });
  }

  /** Kills those that still hang. */
  close(): void {
    this.closing.abort();
  }
}

/** The last few lines, which say why a program failed. */
export function oneLine(output: string): string {
  const lines = output.split('\n').map((line) => line.trim());
  return lines.filter(Boolean).slice(-4).join('; ').slice(-600);
}
