import { chmodSync, constants, copyFileSync, lstatSync, readdirSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { FileEntry } from '../../../cache/digests.js';
import type { Run } from '../harness/run.js';
import type { Store } from '../store/store.js';
import { replaceFile } from './replace.js';

/**
 * Makes `artifacts/` hold copies of what the requests kept, and nothing else. Narrowed runs share their folder, so
 * with `whole` false only the folders of this run's own requests are cleared.
 */
export function syncArtifacts(
  results: string,
  artifacts: Run['artifacts'],
  { blobs, digests }: Store,
  whole: boolean,
): void {
  const root = join(results, 'artifacts');
  const wanted = new Map<string, FileEntry>();
  const folders = new Set<string>();
  for (const [folder, files] of artifacts) {
    for (const [name, entry] of Object.entries(files)) {
      const path = `${root}/${folder}/${name}`;
      wanted.set(path, entry);
      for (let above = dirname(path); above !== root && !folders.has(above); above = dirname(above)) folders.add(above);
    }
  }

  const isCopy = (path: string, { digest, size, executable }: FileEntry): boolean => {
    const stats = lstatSync(path);
    const found = stats.size === size ? digests.file(path, stats) : undefined;
    return found?.digest === digest && found.executable === executable;
  };
  const clear = (folder: string): void => {
    for (const child of readdirSync(folder, { withFileTypes: true })) {
      const path = `${folder}/${child.name}`;
      const entry = wanted.get(path);
      if (child.isDirectory() && folders.has(path)) clear(path);
      else if (!entry || !child.isFile()) rmSync(path, { recursive: true, force: true });
      else if (isCopy(path, entry)) wanted.delete(path);
    }
  };
  for (const folder of whole ? [root] : [...artifacts.keys()].map((name) => `${root}/${name}`)) {
    if (lstatSync(folder, { throwIfNoEntry: false })?.isDirectory()) clear(folder);
    else rmSync(folder, { force: true });
  }

  for (const [path, { digest, executable }] of wanted) {
    replaceFile(path, results, (draft) => {
      copyFileSync(blobs.path(digest), draft, constants.COPYFILE_FICLONE);
      if (executable) chmodSync(draft, 0o755);
    });
  }
}
