import { readFileSync, writeFileSync } from 'node:fs';
import type { Ending } from '../backend.js';

let boot: string | undefined;

/** After a power cut the ending may be on disk and the outputs not, so it counts only until the host restarts. */
function thisBoot(): string {
  return (boot ??= readFileSync('/proc/sys/kernel/random/boot_id', 'utf8'));
}

/** Leaves the ending in the job's folder, for a harness that dies before it has recorded it. */
export function keepEnding(folder: string, ending: Ending): void {
  try {
    writeFileSync(`${folder}/ending`, JSON.stringify({ boot: thisBoot(), ending }));
  } catch (error) {
    // The disk is full, so what the tool wrote may be cut short, whatever its exit code.
    if (ending.cause.kind === 'exited') ending.cause = { kind: 'infrastructure', detail: (error as Error).message };
  }
}

/** Undefined where none was kept whole. */
export function keptEnding(folder: string): Ending | undefined {
  try {
    const kept = JSON.parse(readFileSync(`${folder}/ending`, 'utf8')) as { boot: string; ending: Ending };
    return kept.boot === thisBoot() ? kept.ending : undefined;
  } catch {
    return undefined;
  }
}
