import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { z } from 'zod';
import type { Digest } from '../../../../cache/hash.js';
import { ViewError, type ViewFile } from './files.js';

const FORMAT = 1;

/** Digests by `VIEW NAME`, such as `liberty@slow ss.lib`. Folders are left out: they differ between machines. */
export type Pinned = Record<string, Digest>;
export type Lock = Map<string, Pinned>;

/** A lock that `bind` may replace. */
export class DamagedLock extends ViewError {}

const lockSchema = z.object({
  format: z.literal(FORMAT),
  sets: z.record(z.string(), z.record(z.string(), z.string())),
});

export function readLock(path: string): Lock | undefined {
  if (!existsSync(path)) return undefined;
  const text = new TextDecoder().decode(readFileSync(path));
  const format = [...text.matchAll(/^ *\{? *"format": *(\d+)/gm)].find(([, number]) => Number(number) > FORMAT)?.[1];
  if (format) throw new ViewError(`views.lock has format ${format}, from a newer nx-eda. Upgrade nx-eda.`);
  const marker = text.split('\n').findIndex((line) => /^(<{7}|={7}|>{7})/.test(line));
  if (marker >= 0) throw new DamagedLock(`views.lock:${marker + 1} has an unresolved merge conflict.`);
  try {
    return new Map(Object.entries(lockSchema.parse(JSON.parse(text)).sets));
  } catch {
    throw new DamagedLock('views.lock is damaged.');
  }
}

function sorted<Value>(entries: Iterable<[string, Value]>): Record<string, Value> {
  return Object.fromEntries([...entries].sort(([left], [right]) => (left < right ? -1 : 1)));
}

export function writeLock(path: string, lock: Lock): void {
  const text = `${JSON.stringify({ format: FORMAT, sets: sorted(lock) }, null, 2)}\n`;
  if (existsSync(path) && readFileSync(path, 'utf8') === text) return;
  const draft = `${path}.${randomUUID()}`;
  try {
    writeFileSync(draft, text);
    renameSync(draft, path);
  } catch (error) {
    rmSync(draft, { force: true });
    throw new ViewError(`views.lock cannot be written: ${(error as Error).message}`);
  }
}

function labelled(files: readonly ViewFile[]): Map<string, ViewFile> {
  const labels = new Map<string, ViewFile>();
  for (const file of files) {
    const label = `${file.kind}${file.corner === undefined ? '' : `@${encodeURI(file.corner)}`} ${basename(file.path)}`;
    let unique = label;
    for (let count = 2; labels.has(unique); count++) unique = `${label} (${count})`;
    labels.set(unique, file);
  }
  return labels;
}

export function pin(files: readonly ViewFile[]): Pinned {
  return sorted([...labelled(files)].map(([label, { digest }]) => [label, digest]));
}

/** Which files differ from the lock, and which do not. A file that was only renamed has not moved. */
export function drift(files: readonly ViewFile[], pinned: Pinned): { moved: string[]; unmoved: string[] } {
  const view = (label: string): string => label.slice(0, label.indexOf(' '));
  const unmatched = new Map(Object.entries(pinned));
  const [differing, unmoved]: [Array<[string, string]>, string[]] = [[], []];
  for (const [label, { path, digest }] of labelled(files)) {
    const same =
      unmatched.get(label) === digest
        ? label
        : [...unmatched].find(([other, its]) => its === digest && view(other) === view(label))?.[0];
    if (same !== undefined && unmatched.delete(same)) unmoved.push(`${path} (${view(label)})`);
    else differing.push([label, `${path} (${view(label)})`]);
  }
  const moved = differing.map(([label, file]) => `${file} ${unmatched.delete(label) ? 'changed' : 'was added'}`);
  for (const label of unmatched.keys())
    moved.push(`${label.slice(view(label).length + 1)} (${view(label)}) was removed`);
  return { moved, unmoved };
}
