import { fork, type ChildProcess } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import type { Cause, Ending } from '../backend.js';
import type { PlainJob, Running } from '../runner/job.js';
import { processOf, residentBytes } from '../runner/processes.js';

/** With a smaller budget, V8 spends more time on optimising Yosys's large functions than their runs then save. */
const V8_FLAGS = ['--expose-gc', '--wasm-lazy-validation', '--wasm-tiering-budget=2000000000'];

/** What Node and the compiled code may take. The tool's own memory is checked exactly whenever it writes. */
const RUNTIME_BYTES = 384 << 20;
/** An idle process holds much memory, which other stages may need. */
const IDLE_MS = 30_000;

/** A process that runs embedded Yosys, one job at a time, and keeps the compiled code between them. */
class Host {
  readonly child: ChildProcess;
  readonly gone: Promise<void>;
  errors = '';
  idleTimer: NodeJS.Timeout | undefined;

  constructor() {
    this.child = fork(new URL('host.js', import.meta.url), {
      execArgv: V8_FLAGS,
      stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
      detached: true,
    });
    this.child.stderr?.on('data', (text) => (this.errors += text));
    this.gone = new Promise<void>((resolve) => {
      this.child.on('close', () => resolve());
      this.child.on('error', (error) => {
        this.errors += error.message;
        resolve();
      });
    }).then(() => void idle.delete(this));
  }

  end(): Promise<void> {
    idle.delete(this);
    clearTimeout(this.idleTimer);
    this.child.kill('SIGKILL');
    return this.gone;
  }

  /** The cause where the process ended in the middle of a job. */
  breakdown(): Cause {
    const { signalCode } = this.child;
    if (signalCode) return { kind: 'crashed', signal: signalCode };
    return { kind: 'infrastructure', detail: `embedded Yosys failed: ${this.errors.trim()}` };
  }
}

const idle = new Set<Host>();

export function startEmbedded(job: PlainJob): Running {
  // A job has a log even if it is stopped before Yosys has loaded.
  writeFileSync(`${job.folder}/log`, '');
  const host = [...idle].pop() ?? new Host();
  const { child } = host;
  idle.delete(host);
  clearTimeout(host.idleTimer);
  const cpuMs = (): number | undefined => processOf(child.pid!)?.cpuMs;
  const cpuBefore = cpuMs() ?? 0;
  const cpuSince = (): number | undefined => {
    const now = cpuMs();
    return now === undefined ? undefined : now - cpuBefore;
  };
  let stopped: Cause | undefined;
  let answered = false;

  const ended = new Promise<Ending>((resolve) => {
    const died = (): void => resolve({ cause: stopped ?? host.breakdown(), confirmed: true, usage: {} });
    child.once('close', died).once('error', died);
    child.once('message', (ending: Ending) => {
      if (stopped) return;
      answered = true;
      child.off('close', died).off('error', died);
      idle.add(host);
      host.idleTimer = setTimeout(() => void host.end(), IDLE_MS);
      resolve({ ...ending, usage: { ...ending.usage, cpuMs: cpuSince() } });
    });
  });
  if (child.connected) child.send(job, () => {});
  return {
    ended,
    sample() {
      const beyond = residentBytes(child.pid!) - RUNTIME_BYTES;
      return { cpuMs: cpuSince(), peakMemoryBytes: beyond > 0 ? beyond : undefined };
    },
    stop(cause) {
      if (answered) return;
      stopped ??= cause;
      void host.end();
    },
  };
}

export async function closeEmbedded(): Promise<void> {
  await Promise.all([...idle].map((host) => host.end()));
}
