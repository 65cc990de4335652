import { spawnSync } from 'node:child_process';
import { lstatSync, readdirSync, readFileSync, readlinkSync, rmSync, statSync, type Stats } from 'node:fs';
import { dirname, isAbsolute, join, relative } from 'node:path';
import type { Blob, Blobs } from '../../../cache/blobs.js';
import type { FileEntry } from '../../../cache/digests.js';
import { isWithin } from '../../../cache/paths.js';
import type { Request } from '../store/record.js';
import { fixedPart, matcher } from './patterns.js';

export interface Found {
  name: string;
  path: string;
  size: number;
  executable: boolean;
}

const MOST_LINKS = 40;

/** The files that a tool left in its work folder. Links are resolved as the tool saw them, and only within that folder. */
export class WorkFolder {
  /** Outputs that are links out of the folder. */
  readonly escaping = new Set<string>();
  private readonly work: string;

  constructor(
    folder: string,
    private readonly request: Request,
    private readonly blobs: Blobs,
  ) {
    this.work = join(folder, 'work');
  }

  find(patterns: readonly string[] = []): Found[] {
    const found = new Map<string, Found>();
    for (const pattern of patterns) {
      const matches = matcher(pattern);
      const visit = (name: string, ancestors: string[]): void => {
        if (this.isGiven(name)) return;
        const place = this.resolve(join(this.request.cwd, name));
        if (place === 'outside' && matches(name)) this.escaping.add(name);
        if (place === undefined || place === 'outside') return;
        const { path, stats } = place;
        if (stats.isDirectory() && !ancestors.includes(path)) {
          for (const child of readdirSync(path).sort()) visit(join(name, child), [...ancestors, path]);
        } else if (stats.isFile() && matches(name)) {
          found.set(name, { name, path, size: stats.size, executable: (stats.mode & 0o100) !== 0 });
        }
      };
      visit(fixedPart(pattern), []);
    }
    return [...found.values()];
  }

  /** An input or a generated script is no output, though a glob matches it. */
  private isGiven(name: string): boolean {
    const { inputs, files, writable } = this.request;
    return Object.hasOwn(files, name) || (Object.hasOwn(inputs, name) && !writable?.includes(name));
  }

  private resolve(path: string, links = 0): { path: string; stats: Stats } | 'outside' | undefined {
    if (isWithin(path, '..') || links > MOST_LINKS) return 'outside';
    const parts = path.split('/');
    let stats: Stats | undefined;
    for (let depth = 1; depth <= parts.length; depth++) {
      if (stats && !stats.isDirectory()) return undefined;
      const step = parts.slice(0, depth).join('/');
      stats = lstatSync(join(this.work, step), { throwIfNoEntry: false });
      if (!stats) return undefined;
      if (!stats.isSymbolicLink()) continue;
      const target = readlinkSync(join(this.work, step));
      const root = isWithin(target, this.work) ? this.work : '/work';
      const next = isAbsolute(target) ? relative(root, target) : join(dirname(step), target);
      return this.resolve(join(next, ...parts.slice(depth)), links + 1);
    }
    // Where an input was mounted, the host has only an empty mount point.
    const name = relative(this.request.cwd, path);
    if (links === 0 || !this.isGiven(name)) return stats && { path: join(this.work, path), stats };
    const digest = this.request.inputs[name]?.match(/^[\da-f]{64}/)?.[0];
    return digest ? { path: this.blobs.path(digest), stats: statSync(this.blobs.path(digest)) } : 'outside';
  }
}

export async function retain(found: readonly Found[], blobs: Blobs): Promise<Record<string, FileEntry>> {
  const entries: Array<[string, FileEntry]> = [];
  for (const { name, path, size, executable } of found) {
    const blob = await blobs.putFile(path, size);
    entries.push([name, executable ? { ...blob, executable } : blob]);
  }
  return Object.fromEntries(entries);
}

export function redact(text: string, secrets: readonly string[]): string {
  return secrets.reduce((rest, secret) => rest.replaceAll(secret, '[secret]'), text);
}

/** Longest first, since one may hold another. A secret of several lines may be printed line by line. */
export function secretValues(names: readonly string[] = [], env: NodeJS.ProcessEnv): string[] {
  const values = names.map((name) => env[name] ?? '');
  const lines = values.flatMap((value) => value.split(/\r?\n/)).filter((line) => line.trim().length >= 8);
  // As `set -x`, JSON and URLs write it.
  const quoted = values.flatMap((value) => [
    value.replaceAll("'", "'\\''"),
    JSON.stringify(value).slice(1, -1),
    encodeURIComponent(value),
  ]);
  return [...new Set([...values, ...lines, ...quoted])].filter(Boolean).sort((a, b) => b.length - a.length);
}

/** Keeps a log or report without the secrets in it. Latin-1 carries every other byte through unchanged. */
export function retainRedacted(path: string, secrets: readonly string[], blobs: Blobs, isCut: boolean): Blob {
  const bytes = secrets.map((secret) => Buffer.from(secret).toString('latin1'));
  const text = redact(readFileSync(path, 'latin1'), bytes);
  // A kill, or the limit on its size, can cut a log in the middle of a secret.
  const starts = isCut ? bytes.flatMap((secret) => Array.from(secret, (_, end) => secret.slice(0, end))) : [];
  const cut = Math.max(0, ...starts.filter((start) => text.endsWith(start)).map(({ length }) => length));
  return blobs.put(Buffer.from(cut > 0 ? `${text.slice(0, -cut)}[secret]` : text, 'latin1'));
}

export function removeFolder(folder: string): void {
  try {
    rmSync(folder, { recursive: true, force: true, maxRetries: 2 });
  } catch (error) {
    openUp(folder, error);
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Tools and users leave files that their owner may not read or remove. Throws any other error than that. */
export function openUp(folder: string, error: unknown): void {
  if ((error as NodeJS.ErrnoException).code !== 'EACCES') throw error;
  spawnSync('chmod', ['-R', 'u+rwX', folder]);
}
