import { chmodSync, constants, copyFileSync, lstatSync, readdirSync, rmSync, type Stats } from 'node:fs';
import { describeFile, fileStamp, isSettled, type Digests, type FileEntry } from '../../../cache/digests.js';
import { sha256, type Digest } from '../../../cache/hash.js';
import type { Run } from '../harness/run.js';
import type { Store } from '../store/store.js';
import { replaceFile } from './replace.js';

/** What one folder below `artifacts/` is to hold, by path: copies of blobs, and the folders that lead to them. */
type Contents = Map<string, FileEntry | 'folder'>;

/**
 * Makes `artifacts/` hold copies of what the requests kept, and nothing else. Narrowed runs share their folder, so
 * with `whole` false only the folders of this run's own requests are cleared. The memo `name` remembers the stamps of
 * folders that were found in order.
 */
export function syncArtifacts(
  results: string,
  artifacts: Run['artifacts'],
  { blobs, digests, memo }: Store,
  { whole, name }: { whole: boolean; name: string },
): void {
  const root = `${results}/artifacts`;
  const parts = partsOf(artifacts, whole);
  if (whole && isFolder(root)) {
    for (const child of readdirSync(root)) if (!parts.has(child)) remove(`${root}/${child}`);
  } else if (whole) remove(root);

  const [known, found] = [new Set<Digest | undefined>(memo.get(name)?.split(' ')), [] as Digest[]];
  for (const [part, requests] of parts) {
    const folder = `${root}/${part}`;
    const contents = contentsOf(root, folder, requests);
    const stamp = contents.size > 0 ? stampOf(contents) : undefined;
    if (known.has(stamp) || !clear(folder, contents, digests)) {
      if (stamp) found.push(stamp);
      continue;
    }
    for (const [path, entry] of contents) {
      if (entry === 'folder') continue;
      replaceFile(path, results, (draft) => {
        copyFileSync(blobs.path(entry.digest), draft, constants.COPYFILE_FICLONE);
        if (entry.executable) chmodSync(draft, 0o755);
      });
    }
  }
  memo.set(name, found.join(' '));
}

type Requests = Array<[folder: string, files: Readonly<Record<string, FileEntry>>]>;

/** The requests by the folder that is cleared for them: their candidate's, or their own. */
function partsOf(artifacts: Run['artifacts'], whole: boolean): Map<string, Requests> {
  const parts = new Map<string, Requests>();
  for (const request of artifacts) {
    const part = whole ? request[0].slice(0, request[0].indexOf('/')) : request[0];
    if (!parts.get(part)?.push(request)) parts.set(part, [request]);
  }
  return parts;
}

function contentsOf(root: string, top: string, requests: Requests): Contents {
  const contents: Contents = new Map();
  // Requests end in no fixed order, and a stamp must not depend on it.
  for (const [folder, files] of requests.sort(([a], [b]) => (a < b ? -1 : 1))) {
    for (const name in files) {
      let path = `${root}/${folder}/${name}`;
      contents.set(path, files[name]!);
      while (path.length > top.length && !contents.has((path = path.slice(0, path.lastIndexOf('/')))))
        contents.set(path, 'folder');
    }
  }
  return contents;
}

/** Covers what is wanted and what is there. Undefined where a part is missing, or too new for its stamp to be trusted. */
function stampOf(contents: Contents): Digest | undefined {
  const now = Date.now();
  let text = '';
  for (const [path, entry] of contents) {
    const stats = statsOf(path);
    if (!stats || !isSettled(stats, now)) return undefined;
    text += `${path}\0${entry === 'folder' ? '' : describeFile(entry)} ${fileStamp(stats)}\0`;
  }
  return sha256(text);
}

/** Removes what does not belong, and takes the copies that are right out of `contents`. False if all was in order. */
function clear(top: string, contents: Contents, digests: Digests): boolean {
  let removed = false;
  const visit = (path: string): void => {
    const [entry, stats] = [contents.get(path), statsOf(path)];
    if (!stats) return;
    if (entry === 'folder' && stats.isDirectory()) {
      for (const child of readdirSync(path)) visit(`${path}/${child}`);
    } else if (typeof entry === 'object' && stats.isFile()) {
      if (stats.size === entry.size && describeFile(digests.file(path, stats)) === describeFile(entry))
        contents.delete(path);
    } else {
      remove(path);
      removed = true;
    }
  };
  visit(top);
  return removed || [...contents.values()].some((entry) => entry !== 'folder');
}

function statsOf(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOTDIR') throw error;
    return undefined;
  }
}

function isFolder(path: string): boolean {
  return statsOf(path)?.isDirectory() ?? false;
}

function remove(path: string): void {
  rmSync(path, { recursive: true, force: true });
}
