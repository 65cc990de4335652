import { randomUUID } from 'node:crypto';
import { chmodSync, constants, copyFileSync, existsSync, lutimesSync, mkdirSync, readFileSync } from 'node:fs';
import { renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { FIXED_TIME } from '../../../../cache/blobs.js';
import { walk } from '../../../../cache/digests.js';
import { digestOf, type Digest } from '../../../../cache/hash.js';
import { isWithin } from '../../../../cache/paths.js';
import { StageFailure } from '../../../../tools/tool.js';
import type { ImageLayout } from '../image.js';
import { firstChanged, isLive, isOverlay, placedTarget, type Item } from './contents.js';
import type { Host } from './host.js';
import { ancestors, RESERVED, statOf } from './places.js';

/**
 * Finds or makes the copy of an image at `stem`. A copy appears whole, by a rename, and is never changed, since another
 * process may be using it. So a damaged one is passed over for the next number.
 */
export async function snapshot(stem: string, items: readonly Item[], host: Host): Promise<Omit<ImageLayout, 'env'>> {
  for (let number = 0; ; number++) {
    const folder = `${stem}.${number}`;
    const isOurs = !existsSync(folder) && (await build(folder, items, host));
    if (!isOurs && !isIntact(folder, items, host)) continue;
    const root = `${folder}/root`;
    const mounts = items.flatMap((item) => {
      if (item.kind === 'file' && item.live) return { host: item.path, at: item.at };
      if (item.kind === 'folder' && item.live) return { host: item.folder.path, at: item.at };
      return isOverlay(item, items) ? { host: root + item.at, at: item.at } : [];
    });
    return { root, mounts: [...coveredParts(items).map((at) => ({ host: root + at, at })), ...mounts] };
  }
}

/** The parts of the copy that the sandbox's own /work and /tmp would cover, each as narrow as it can be. */
function coveredParts(items: readonly Item[]): string[] {
  const parts = new Map<string, string>();
  for (const { kind, at } of items) {
    const path = kind === 'link' ? dirname(at) : at;
    const top = path.split('/', 3).join('/');
    if (!RESERVED.includes(dirname(top))) continue;
    const common = ancestors(parts.get(top) ?? path).find((folder) => isWithin(path, folder));
    parts.set(top, common ?? top);
  }
  return [...parts.values()];
}

function emptyFolders(items: readonly Item[]): string[] {
  return [...RESERVED, ...items.flatMap(({ kind, at }) => (kind === 'folder' || kind === 'mask' ? at : []))];
}

function sealOf(root: string, host: Host): Digest {
  const listing = walk(root, { links: 'keep' });
  const attributes = listing.files.map(({ stats }) => `${stats.mode} ${stats.mtimeMs}`);
  return digestOf([host.digests.tree(root, listing).digest, attributes]);
}

function isIntact(folder: string, items: readonly Item[], host: Host): boolean {
  const root = `${folder}/root`;
  if (!existsSync(`${folder}/seal`) || !emptyFolders(items).every((at) => statOf(root + at)?.isDirectory()))
    return false;
  return readFileSync(`${folder}/seal`, 'utf8') === sealOf(root, host);
}

/** False if another process was first. */
async function build(folder: string, items: readonly Item[], host: Host): Promise<boolean> {
  const draft = `${dirname(folder)}/draft-${randomUUID()}`;
  const refuseChanged = async (): Promise<void> => {
    const changed = await firstChanged(items.filter((item) => !isLive(item)));
    if (changed) throw new StageFailure('infrastructure-failure', `${changed} changed during the run: run again`);
  };
  try {
    try {
      write(`${draft}/root`, items, host);
    } finally {
      // Also the better message where a file went missing under the copy.
      await refuseChanged();
    }
    writeFileSync(`${draft}/seal`, sealOf(`${draft}/root`, host));
    renameSync(draft, folder);
    return true;
  } catch (error) {
    rmSync(draft, { recursive: true, force: true });
    if ((error as NodeJS.ErrnoException).syscall === 'rename' && existsSync(folder)) return false;
    throw error;
  }
}

function write(root: string, items: readonly Item[], host: Host): void {
  const folders = new Set<string>();
  const makeFolder = (at: string): void => {
    if (folders.has(at)) return;
    if (at !== '/') makeFolder(dirname(at));
    mkdirSync(root + at, { recursive: true });
    chmodSync(root + at, 0o755);
    folders.add(at);
  };
  const make = (at: string, create: (path: string) => void, executable?: boolean): void => {
    makeFolder(dirname(at));
    create(root + at);
    if (executable !== undefined) chmodSync(root + at, executable ? 0o755 : 0o644);
    lutimesSync(root + at, FIXED_TIME, FIXED_TIME);
  };
  const copy = (at: string, source: string, mode: number): void =>
    make(at, (path) => copyFileSync(source, path, constants.COPYFILE_FICLONE), (mode & 0o100) !== 0);
  const link = (at: string, target: string): void => make(at, (path) => symlinkSync(target, path));

  emptyFolders(items).forEach(makeFolder);
  for (const item of items) {
    if (item.kind === 'link') link(item.at, item.target);
    else if (item.kind === 'text') make(item.at, (path) => writeFileSync(path, item.text), item.executable);
    else if (item.kind === 'file' && item.live) make(item.at, (path) => writeFileSync(path, ''), false);
    else if (item.kind === 'file') copy(item.at, item.path, item.file.stats.mode);
    else if (item.kind === 'folder' && !item.live) {
      const { path, listing } = item.folder;
      for (const { name, stats } of listing.files) copy(`${item.at}/${name}`, `${path}/${name}`, stats.mode);
      for (const { name, target } of listing.links)
        link(`${item.at}/${name}`, placedTarget(`${path}/${name}`, target, host));
    }
  }
  for (const at of folders) lutimesSync(root + at, FIXED_TIME, FIXED_TIME);
}
