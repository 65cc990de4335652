import { closeSync, readFileSync, readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { sha256 } from '../../../../cache/hash.js';
import type { Usage } from '../backend.js';

export interface Process {
  pid: number;
  parent: number;
  session: number;
  /** In ticks since the host started. */
  began: number;
  /** Its own and that of the children that it has waited for. */
  cpuMs: number;
}

const TICK_MS = 10;
const CLOSE_ON_EXEC = 0o2000000;

/** How long a killed process gets to go. One that waits on a dead file server may never. */
export const KILL_WAIT_MS = 10_000;

/** Empty where the process has gone. */
function read(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}

export function processOf(pid: number): Process | undefined {
  const stat = read(pid, 'stat');
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  // A process whose first thread has ended looks like a zombie while the others run.
  if (!stat || (/[ZX]/.test(fields[0]!) && Number(fields[17]) <= 1)) return undefined;
  const ticks = fields.slice(11, 15).reduce((sum, field) => sum + Number(field), 0);
  return {
    pid,
    parent: Number(fields[1]),
    session: Number(fields[3]),
    began: Number(fields[19]),
    cpuMs: ticks * TICK_MS,
  };
}

export function livingProcesses(fromPid = 1): Process[] {
  return readdirSync('/proc').flatMap((name) => (Number(name) >= fromPid && processOf(Number(name))) || []);
}

let recent = { at: -Infinity, young: [] as Process[], elders: new Set<string>() };

/** The processes that are younger than this one. Jobs share a listing, so polling many costs little more than one. */
export function recentProcesses(): Process[] {
  const age = performance.now() - recent.at;
  if (age < 40) return recent.young;
  const since = processOf(process.pid)!.began;
  const young: Process[] = [];
  const elders = new Set<string>();
  for (const name of readdirSync('/proc').filter(Number)) {
    // An id is not given out again this soon, so most of the host's processes need not be read again.
    const found = age < 1000 && recent.elders.has(name) ? undefined : processOf(Number(name));
    if (found && found.began >= since) young.push(found);
    else elders.add(name);
  }
  recent = { at: performance.now(), young, elders };
  return young;
}

/** The lowest id that a process can have which started just after `pid` did. */
export function lowestPidSince(pid: number): number {
  const latest = Number(readFileSync('/proc/loadavg', 'utf8').split(' ')[4]);
  return latest >= pid ? pid : 1;
}

/** Parents come before their children. */
export function descendants(pid: number, processes: readonly Process[]): Process[] {
  const children = new Map<number, Process[]>();
  for (const each of processes) {
    if (!children.has(each.parent)) children.set(each.parent, []);
    children.get(each.parent)!.push(each);
  }
  const found = new Set(children.get(pid));
  for (const each of found) for (const child of children.get(each.pid) ?? []) found.add(child);
  return [...found];
}

/**
 * Outside a sandbox, a job's processes carry this number as their limit on file locks. Linux ignores that limit, and
 * it is inherited through `setsid`, `env -i` and the death of a parent, which lose every other trace.
 */
export function markOf(folder: string): number {
  return 2 ** 48 + parseInt(sha256(folder).slice(0, 12), 16);
}

export function isMarked(pid: number, mark: number): boolean {
  return Number(/^Max file locks +(\d+)/m.exec(read(pid, 'limits'))?.[1]) === mark;
}

/** Of the loopback interface in a process's network. True too where the process has gone. */
export function hasCarriedPackets(pid: number): boolean {
  return !/^ *lo:( +0)+$/m.test(read(pid, 'net/dev'));
}

/** A file that the caller left open, as `flock` and `make` do, would reach every tool, through the sandbox too. */
export function closeInheritedFiles(): void {
  for (const descriptor of readdirSync('/proc/self/fd').map(Number)) {
    const flags = /^flags:\s+(\d+)/m.exec(read(process.pid, `fdinfo/${descriptor}`))?.[1];
    if (descriptor > 2 && flags && !(parseInt(flags, 8) & CLOSE_ON_EXEC)) closeSync(descriptor);
  }
}

export function kill(pid: number): void {
  try {
    process.kill(pid, 'SIGKILL');
  } catch {
    // It has gone, or it is not ours to end, which the caller sees when it looks again.
  }
}

/** Kills what `find` gives until it gives nothing. False if something outlasts that. */
export async function killAll(find: () => readonly Process[]): Promise<boolean> {
  const giveUp = performance.now() + KILL_WAIT_MS;
  for (let pause = 2; performance.now() < giveUp; pause = Math.min(2 * pause, 200)) {
    const left = find();
    if (left.length === 0) return true;
    for (const { pid } of left) kill(pid);
    await sleep(pause);
  }
  return false;
}

function bytesOf(text: string, field: string): number {
  return 1024 * Number(new RegExp(`^${field}:\\s+(\\d+)`, 'm').exec(text)?.[1] ?? 0);
}

export function residentBytes(pid: number): number {
  return bytesOf(read(pid, 'status'), 'VmRSS');
}

export function usageOf(processes: readonly Process[], memoryLimit = Infinity): Usage {
  if (processes.length === 0) return {};
  let cpuMs = 0;
  let together = 0;
  let largest = 0;
  for (const each of processes) {
    const status = read(each.pid, 'status');
    cpuMs += each.cpuMs;
    together += bytesOf(status, 'VmRSS');
    largest = Math.max(largest, bytesOf(status, 'VmHWM'));
  }
  // Forked processes share pages. Counting each page once is slow, so it is done only where it decides.
  if (together > memoryLimit) {
    together = processes.reduce((sum, { pid }) => sum + bytesOf(read(pid, 'smaps_rollup'), 'Pss'), 0);
  }
  return { cpuMs, peakMemoryBytes: Math.max(together, largest) || undefined };
}
