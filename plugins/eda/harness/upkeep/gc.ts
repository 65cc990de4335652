import { existsSync, lstatSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { walk } from '../../../../cache/digests.js';
import type { Digest } from '../../../../cache/hash.js';
import type { OpenAttempt } from '../../store/open-attempts.js';
import { PINS, readPins } from '../../store/pins.js';
import { newId, type Store } from '../../store/store.js';
import { removeFolder } from '../collect.js';
import type { Draft } from '../draft.js';
import { removeLeftovers } from '../recover.js';

export interface CollectionLimits {
  /** Of blobs and image snapshots together. */
  maxBytes?: number;
  /** Since the last use. */
  maxAgeMs?: number;
}

export interface Amount {
  blobs: number;
  images: number;
  bytes: number;
}

export interface Collection {
  format: 1;
  freed: Amount;
  kept: Amount;
  /** Those of `kept` that the limits would free, were they not in use. */
  inUse: Amount;
  /** Drafts, quarantined folders and other remains that were removed. */
  leftovers: number;
}

interface Item {
  kind: 'blobs' | 'images';
  digest: Digest;
  path: string;
  bytes: number;
  usedAt: number;
}

/** For what is no return, where no age is given. */
const DEFAULT_AGE_MS = 7 * 24 * 3_600_000;
/** Runs wait for the write lock, and look for it at least every 100 ms. */
const [LOCKED_MS, UNLOCKED_MS] = [1_000, 150];
const SNAPSHOT = /^([\da-f]{64})\.\d+$/;

function childrenOf(folder: string): Array<{ name: string; path: string }> {
  return existsSync(folder) ? readdirSync(folder).map((name) => ({ name, path: join(folder, name) })) : [];
}

/** Frees image snapshots, which cost only a copy to make again, and then blobs, least recently used first. */
export async function collectGarbage(store: Store, { maxBytes, maxAgeMs }: CollectionLimits): Promise<Collection> {
  const now = Date.now();
  retirePins(store);
  const uses = lastUses(store);
  const items = inventory(store, uses);
  const amount = (): Amount => ({ blobs: 0, images: 0, bytes: 0 });
  const [freed, kept, inUse] = [amount(), amount(), amount()];
  const count = (into: Amount, { kind, bytes }: Item, sign = 1): void => {
    into[kind] += sign;
    into.bytes += sign * bytes;
  };
  for (const item of items) count(kept, item);
  const isDue = ({ kind, usedAt }: Item): boolean =>
    kept.bytes > (maxBytes ?? Infinity) || now - usedAt > (maxAgeMs ?? (kind === 'images' ? DEFAULT_AGE_MS : Infinity));

  const left = new Set(items);
  const discarded = join(store.folder, 'images', `draft-${newId()}`);
  for (let next = 0; next < items.length;) {
    if (next > 0) await sleep(UNLOCKED_MS);
    whileMarked(store, (pinned) => {
      const until = Date.now() + LOCKED_MS;
      do {
        const item = items[next++] as Item;
        if (!isDue(item)) continue;
        if (pinned.has(item.digest)) count(inUse, item);
        else {
          discard(store, item, discarded);
          left.delete(item);
          count(freed, item);
          count(kept, item, -1);
        }
      } while (next < items.length && Date.now() < until);
    });
  }
  removeFolder(discarded);
  const needed = new Set([...left].map(({ digest }) => uses.get(digest)?.list));
  // The lists that runs wrote meanwhile are not among `uses`.
  for (const { name, path } of childrenOf(join(store.folder, PINS.last))) {
    const writtenAt = lstatSync(path, { throwIfNoEntry: false })?.ctimeMs ?? now;
    if (name.startsWith('@') && !needed.has(path) && writtenAt < now) rmSync(path, { force: true });
  }
  return { format: 1, freed, kept, inUse, leftovers: sweep(store, now - (maxAgeMs ?? DEFAULT_AGE_MS)) };
}

/** A dead run's pins become a list of past uses, once no attempt of it is left to be closed from them. */
function retirePins({ folder, owners, open }: Store): void {
  mkdirSync(join(folder, PINS.last), { recursive: true });
  for (const { name, path } of childrenOf(join(folder, PINS.live))) {
    if (owners.isAlive(name) || open.list().some((attempt) => runsOf(attempt).includes(name))) continue;
    try {
      renameSync(path, join(folder, PINS.last, `@${name}.dead`));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
    }
  }
}

/** An adopted job still reads what the run that submitted it pinned. */
function runsOf({ owner, body }: OpenAttempt): string[] {
  return [owner, (JSON.parse(body) as Draft).asked.run];
}

function lastUses({ folder }: Store): Map<Digest, { usedAt: number; list: string }> {
  const uses = new Map<Digest, { usedAt: number; list: string }>();
  for (const { path } of [PINS.live, PINS.last].flatMap((name) => childrenOf(join(folder, name)))) {
    const { digests = [], usedAt = 0 } = readPins(path) ?? {};
    const use = { usedAt, list: path };
    for (const digest of digests) if (usedAt > (uses.get(digest)?.usedAt ?? 0)) uses.set(digest, use);
  }
  return uses;
}

/** In the order in which to free them. */
function inventory({ folder, blobs }: Store, uses: ReadonlyMap<Digest, { usedAt: number }>): Item[] {
  const itemAt = (kind: Item['kind'], digest: Digest, path: string): Item[] => {
    try {
      const stats = lstatSync(path);
      const files = kind === 'images' ? walk(path, { links: 'keep' }).files : [{ stats }];
      const bytes = files.reduce((sum, file) => sum + file.stats.size, 0);
      return [{ kind, digest, path, bytes, usedAt: uses.get(digest)?.usedAt ?? stats.ctimeMs }];
    } catch (error) {
      // Another `gc` was first.
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') return [];
      throw error;
    }
  };
  const images = childrenOf(join(folder, 'images')).flatMap(({ name, path }) => {
    const digest = SNAPSHOT.exec(name)?.[1];
    return digest ? itemAt('images', digest, path) : [];
  });
  const files = [...blobs.list()].flatMap((digest) => itemAt('blobs', digest, blobs.path(digest)));
  return [images, files].flatMap((items) => items.sort((a, b) => a.usedAt - b.usedAt));
}

/** The collector's half of the protocol in `Pins`. */
function whileMarked({ folder, database }: Store, body: (pinned: ReadonlySet<Digest>) => void): void {
  const mark = join(folder, PINS.collecting);
  database.transaction(() => {
    writeFileSync(mark, '');
    try {
      body(new Set(childrenOf(join(folder, PINS.live)).flatMap(({ path }) => readPins(path)?.digests ?? [])));
    } finally {
      rmSync(mark, { force: true });
    }
  });
}

/** A snapshot vanishes whole, by a rename into `discarded`, and is taken apart once the lock is free. */
function discard({ blobs }: Store, { kind, digest, path }: Item, discarded: string): void {
  if (kind === 'blobs') return blobs.remove(digest);
  if (!existsSync(path)) return;
  renameSync(path, existsSync(discarded) ? join(discarded, newId()) : discarded);
}

/** Removes what killed runs left, and what was quarantined before `quarantinedBefore`. Returns how many things that was. */
function sweep(store: Store, quarantinedBefore: number): number {
  const { folder, owners, owner, blobs } = store;
  const changedAt = (path: string): number => lstatSync(path, { throwIfNoEntry: false })?.ctimeMs ?? Infinity;
  // A draft does not name its run, but none that lives can have begun it before it began itself.
  const starts = [owner, ...owners.alive()].map((name) => changedAt(join(folder, 'owners', name)));
  const drafts = [
    ...childrenOf(blobs.drafts),
    ...childrenOf(join(folder, 'images')).filter(({ name }) => name.startsWith('draft-')),
  ];
  const unborn = childrenOf(join(folder, 'owners')).filter(({ name }) => name.includes('.'));
  const stale = [
    ...drafts.filter(({ path }) => changedAt(path) < Math.min(...starts)),
    ...unborn.filter(({ path }) => changedAt(path) < Date.now() - DEFAULT_AGE_MS),
    ...childrenOf(join(folder, 'quarantine')).filter(({ path }) => changedAt(path) < quarantinedBefore),
  ];
  for (const { path } of stale) removeFolder(path);
  return stale.length + removeLeftovers(store);
}
