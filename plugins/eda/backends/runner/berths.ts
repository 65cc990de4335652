// A network and devices are a third of what a sandbox costs, so jobs take them over from one another.
import { spawnSync } from 'node:child_process';
import { BERTH, bubblewrap, trial, type Place } from '../bubblewrap.js';
import { hasCarriedPackets } from './processes.js';
import { Shell } from './shell.js';

/** A shell that starts one sandbox at a time, and where it lives. */
export interface Berth {
  shell: Shell;
  place: Place;
}

const idle: Berth[] = [];
let nests: boolean | undefined;

export async function takeBerth(): Promise<Berth> {
  for (let berth; (berth = idle.pop()); berth.shell.pipe.discard()) if (berth.shell.alive) return berth;
  const program = bubblewrap();
  // AppArmor may allow a sandbox, and none inside it.
  nests ??= spawnSync(program, [...BERTH, program, ...trial('berth')], { env: {}, timeout: 30_000 }).status === 0;
  if (!nests) return { shell: await Shell.start(), place: 'host' };
  return { shell: await Shell.start([program, ...BERTH, '/bin/sh']), place: 'berth' };
}

/** `isEmpty` says that no process of the job is left. A network that was used may still hold its closed connections. */
export function giveBack(berth: Berth, isEmpty: boolean): void {
  const { shell, place } = berth;
  if (isEmpty && (place === 'host' || (place === 'berth' && !hasCarriedPackets(shell.pid)))) {
    shell.hold(false);
    idle.push(berth);
  } else {
    shell.end();
    shell.pipe.discard();
  }
}
