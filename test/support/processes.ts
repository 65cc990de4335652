import { randomInt } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { vi } from 'vitest';
import { livingProcesses } from '../../plugins/eda/backends/runner/processes.js';

export function commandLine(pid: number) {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8').split('\0').join(' ').trim();
  } catch {
    return '';
  }
}

/** A `sleep` that no other test runs, and a shell line that starts three: forked, disowned and in the foreground. */
export function sleepers() {
  const sleep = `sleep 200.${randomInt(1e12)}`;
  const background = `${sleep} & (env -i "$(command -v setsid)" "$(command -v sleep)" ${sleep.slice(6)} >/dev/null 2>&1 &)`;
  const pids = () =>
    livingProcesses().flatMap(({ pid }) => (commandLine(pid).replace(/^\/\S*\//, '') === sleep ? pid : []));
  return { background, all: `${background}; ${sleep}`, pids };
}

/** Waits for a condition, however loaded the machine is. */
export function until<T>(condition: () => T) {
  return vi.waitUntil(condition, { timeout: 120_000, interval: 100 });
}
