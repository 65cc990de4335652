import { createRequire } from 'node:module';
import { posix } from 'node:path';

export function isGlob(path: string): boolean {
  return /[*?[{]/.test(path);
}

const matchers = new Map<string, (path: string) => boolean>();

/** Tells the files that a file name, a folder or a glob stands for. */
export function matcher(pattern: string): (path: string) => boolean {
  let matches = matchers.get(pattern);
  if (!matches) {
    const plain = trimmed(pattern);
    const glob =
      isGlob(plain) &&
      (createRequire(import.meta.url)('picomatch') as typeof import('picomatch'))([plain, `${plain}/**`]);
    matches = (path) => plain === '.' || path === plain || path.startsWith(`${plain}/`) || (glob && glob(path));
    matchers.set(pattern, matches);
  }
  return matches;
}

export function trimmed(pattern: string): string {
  return posix.normalize(pattern).replace(/\/$/, '');
}

/** What a pattern has before its first wildcard, up to a whole name. */
export function fixedPart(pattern: string): string {
  const parts = trimmed(pattern).split('/');
  const wild = parts.findIndex(isGlob);
  return (wild < 0 ? parts : parts.slice(0, wild)).join('/') || '.';
}
