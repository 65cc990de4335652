import { constants } from 'node:os';
import { shellWord } from '../../../../tools/shared/script.js';
import type { Cause } from '../backend.js';
import type { Process } from './processes.js';

/** A tool under its supervisor. */
export interface Supervised {
  /** What the supervisor, and whatever started it, have said so far. */
  report(): string;
  members(processes: readonly Process[]): Process[];
  kill(): void;
  /** Settles once the log is complete. `status` is how the supervisor itself ended. */
  ended: Promise<{ confirmed: boolean; report: string; status: string }>;
}

const NAME = 'nx-eda-start';

/**
 * A shell that starts the tool and reports on its own standard error: that it began, how the tool ended, and the CPU
 * time. In a sandbox it is process 1, so its end is the end of all. The tool does not start if nobody is listening.
 */
const SCRIPT = `trap : HUP INT TERM; echo began >&2 || exit; (exec "$@" 2>&1); echo "ended $?" >&2; times >&2`;

/** Bubblewrap takes 9,000 arguments in all, so a longer command is passed in bundles. */
const MOST_WORDS = 4000;
const BUNDLE_WORDS = 20;

export function shellWords(words: readonly string[]): string {
  return words.map(shellWord).join(' ');
}

function bundled(command: readonly string[]): readonly string[] {
  if (command.length <= MOST_WORDS) return command;
  const size = Math.max(BUNDLE_WORDS, Math.ceil(command.length / MOST_WORDS));
  const bundles = [];
  for (let at = 0; at < command.length; at += size) bundles.push(shellWords(command.slice(at, at + size)));
  return ['/bin/sh', '-c', 'eval "exec $*"', NAME, ...bundles];
}

export function supervised(command: readonly string[], mark?: number): string[] {
  // Dash calls the limit on file locks -w, and other shells -x.
  const marking = mark === undefined ? '' : `{ ulimit -S -w ${mark} || ulimit -S -x ${mark}; } 2>/dev/null; `;
  return ['/bin/sh', '-c', marking + SCRIPT, NAME, ...bundled(command)];
}

export function hasEnded(report: string): boolean {
  return /^ended \d+$/m.test(report);
}

/** Undefined where the supervisor did not see the tool end. */
export function causeIn(report: string, logHead: string): Cause | undefined {
  const [, remark, code] = /^began\n([^]*)^ended (\d+)$/m.exec(report) ?? [];
  if (code === undefined) return undefined;
  const exitCode = Number(code);
  if ((exitCode === 126 || exitCode === 127) && logHead.startsWith(`${NAME}: `)) {
    return { kind: 'not-started', detail: logHead.replace(/^.*?: (?:(?:line )?\d+: )?(?:exec: )?/, '').trim() };
  }
  // A shell gives 139 for `exit 139` and for SIGSEGV alike, but remarks only on the signal.
  const signal = remark && Object.entries(constants.signals).find(([, number]) => number === exitCode - 128)?.[0];
  return signal ? { kind: 'crashed', signal } : { kind: 'exited', exitCode };
}

export function cpuMsIn(report: string): number | undefined {
  const times = [...report.matchAll(/(\d+)m(\d+[.,]\d+)s/g)].slice(-2);
  if (times.length < 2) return undefined;
  const seconds = times.reduce(
    (sum, [, minutes, rest]) => sum + 60 * Number(minutes) + Number(rest!.replace(',', '.')),
    0,
  );
  return Math.round(1000 * seconds);
}
