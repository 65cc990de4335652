import type { Stats } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { describeFile, fileStamp, type Listing, type Manifest } from '../../../../cache/digests.js';
import { sha256 } from '../../../../cache/hash.js';
import { isWithin } from '../../../../cache/paths.js';
import type { LivePart } from '../image.js';
import type { Closure } from './closure.js';
import { COPY_BYTES, type Folder } from './folder.js';
import { stampAt, type Host, type HostFile } from './host.js';
import { isLinkTo } from './places.js';

/** One thing in an image, at its path in the sandbox. What is `live` is mounted from the host instead of copied. */
export type Item = { at: string } & (
  | { kind: 'file'; path: string; file: HostFile; live: boolean }
  | { kind: 'folder'; folder: Folder; live: boolean }
  | { kind: 'link'; path: string; target: string; hostTarget: string }
  | { kind: 'text'; text: string; executable: boolean; path?: string; file?: HostFile }
  /** A subfolder of a live folder that shows only what the image itself puts there. */
  | { kind: 'mask' }
);

const FIXED_FILES = {
  '/etc/passwd': 'eda:x:1000:1000::/tmp:/bin/sh\n',
  '/etc/group': 'eda:x:1000:\n',
  '/etc/hosts': '127.0.0.1 localhost\n::1 localhost\n',
};

/** Lists each thing once, with folders before what lies in them. */
export function contentsOf(closure: Closure, host: Host): Item[] {
  const folders: Array<Item & { kind: 'folder' }> = [];
  const widestFirst = [...closure.folders].sort(
    ([a], [b]) => a.path.length - b.path.length || a.hidden.length - b.hidden.length,
  );
  for (const [folder, live] of widestFirst) {
    if (folders.some((outer) => outer.folder.covers(folder.path) && (outer.live || !live))) continue;
    folders.push({ at: host.place(folder.path), kind: 'folder', folder, live });
  }
  const isLoose = (path: string): boolean =>
    !(path in FIXED_FILES) && !folders.some(({ folder }) => folder.covers(path));

  const items: Item[] = [...folders];
  for (const path of folders.flatMap(({ folder }) => folder.hidden)) {
    if (isLoose(path)) items.push({ at: host.place(path), kind: 'mask' });
  }
  for (const [path, file] of closure.files) {
    if (!isLoose(path) || closure.rewritten.has(path)) continue;
    items.push({ at: host.place(path), kind: 'file', path, file, live: file.stats.size > COPY_BYTES });
  }
  for (const [path, target] of closure.links) {
    if (!isLoose(path)) continue;
    items.push({
      at: host.place(path),
      kind: 'link',
      path,
      target: placedTarget(path, target, host),
      hostTarget: target,
    });
  }
  for (const [path, text] of closure.rewritten) {
    items.push({ at: host.place(path), kind: 'text', text, executable: true, path, file: closure.files.get(path) });
  }
  for (const [at, text] of Object.entries(FIXED_FILES)) items.push({ at, kind: 'text', text, executable: false });
  return items.sort((a, b) => (a.at < b.at ? -1 : Number(a.at > b.at)));
}

/** Where a link points in the sandbox. */
export function placedTarget(link: string, target: string, host: Host): string {
  const absolute = resolve(dirname(link), target);
  const isInPlace = host.place(link) === link && host.place(absolute) === absolute;
  return isInPlace ? target : host.place(absolute);
}

export function manifestOf(items: readonly Item[], env: Readonly<Record<string, string>>): Manifest {
  const manifest: Manifest = {};
  for (const item of items) manifest[item.at] = describe(item);
  for (const [name, value] of Object.entries(env)) manifest[`$${name}`] = value;
  return manifest;
}

function describe(item: Item): string {
  switch (item.kind) {
    case 'file':
      return describeFile(item.file.entry);
    case 'folder':
      return `tree:${item.folder.tree.digest}`;
    case 'link':
      return `link:${item.target}`;
    case 'text':
      return sha256(item.text) + (item.executable ? '+x' : '');
    case 'mask':
      return 'hidden';
  }
}

export function isLive(item: Item): boolean {
  return 'live' in item && item.live;
}

/** Whether a live folder would hide this item, unless it is mounted over that. */
export function isOverlay(item: Item, items: readonly Item[]): boolean {
  if (item.kind !== 'text' && item.kind !== 'mask') return false;
  return items.some((outer) => isLive(outer) && isWithin(item.at, outer.at));
}

export function alone(stats: Stats): Listing {
  return { files: [{ name: '', stats }], links: [] };
}

export function livePartsOf(items: readonly Item[]): LivePart[] {
  return items.flatMap((item): LivePart | [] => {
    if (item.kind === 'folder') {
      const { path, tree, listing, hidden } = item.folder;
      return { kind: 'install', path, content: tree.digest, listing, hidden };
    }
    if (item.kind === 'link')
      return { kind: 'link', path: item.path, content: item.hostTarget, listing: { files: [], links: [] } };
    if (item.kind === 'mask' || !item.path || !item.file) return [];
    return { kind: 'file', path: item.path, content: item.file.entry.digest, listing: alone(item.file.stats) };
  });
}

/** A file of the host that was written since these items were read. */
export async function firstChanged(items: readonly Item[]): Promise<string | undefined> {
  const changes = items.map((item) => {
    if (item.kind === 'folder') return item.folder.changed();
    if (item.kind === 'link') return isLinkTo(item.path, item.hostTarget) ? undefined : item.path;
    if (item.kind === 'mask' || !item.path || !item.file) return undefined;
    return stampAt(item.path) === fileStamp(item.file.stats) ? undefined : item.path;
  });
  return (await Promise.all(changes)).find((path) => path !== undefined);
}
