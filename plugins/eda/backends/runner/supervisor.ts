import { constants } from 'node:os';
import type { Cause } from '../backend.js';

const NAME = 'nx-eda-start';

/**
 * A shell that starts the tool and reports on its own standard error: that it began, how the tool ended, and the CPU
 * time. In a sandbox it is process 1, so its end is the end of all. The tool does not start if nobody is listening.
 */
const SCRIPT = `trap : HUP INT TERM; echo began >&2 || exit; (exec "$@" 2>&1); echo "ended $?" >&2; times >&2`;

export function supervised(command: readonly string[], mark?: number): string[] {
  // Dash calls the limit on file locks -w, and other shells -x.
  const marking = mark === undefined ? '' : `{ ulimit -S -w ${mark} || ulimit -S -x ${mark}; } 2>/dev/null; `;
  return ['/bin/sh', '-c', marking + SCRIPT, NAME, ...command];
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
