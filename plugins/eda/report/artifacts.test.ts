import { chmodSync, mkdirSync, readFileSync, renameSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Blobs } from '../../../cache/blobs.js';
import { Digests, walk } from '../../../cache/digests.js';
import { temporaryFolder } from '../../../test/support/system.js';
import { syncArtifacts } from './artifacts.js';

const DAMAGE = {
  'an edit of the same size': (at) => writeFileSync(`${at}/a/s/out`, 'ONE'),
  'a new mode': (at) => chmodSync(`${at}/a/s/out`, 0o755),
  'a removed file': (at) => rmSync(`${at}/a/s/deep/er/out`),
  'a stray file': (at) => writeFileSync(`${at}/a/s/deep/er/stray`, ''),
  'a stray stage': (at) => mkdirSync(`${at}/a/old`),
  'a stray candidate': (at) => mkdirSync(`${at}/old`),
  'a file for a folder': (at) => (rmSync(`${at}/a/s/deep`, { recursive: true }), writeFileSync(`${at}/a/s/deep`, '')),
  'a link for a folder': (at) => (renameSync(`${at}/a/s`, `${at}/../moved`), symlinkSync('../../moved', `${at}/a/s`)),
  'another return': (_, files, blobs) => (files.out = blobs.put('uno')),
};

test.for(Object.entries(DAMAGE))('copies that were found in order are mended after %s', async ([, damage]) => {
  const [results, memo] = [temporaryFolder(), new Map()];
  const digests = new Digests(memo);
  const blobs = new Blobs(temporaryFolder(), digests);
  const files = { out: blobs.put('one'), 'deep/er/out': blobs.put('two') };
  const artifacts = new Map([
    ['a/s', files],
    ['b/s', { out: blobs.put('three') }],
  ]);
  const sync = () => syncArtifacts(results, artifacts, { blobs, digests, memo }, { whole: true, name: 'stamps' });
  const at = `${results}/artifacts`;
  sync();
  // A stamp counts once it is two seconds old, and the damage must fall in a later tick of the clock.
  vi.setSystemTime(Date.now() + 5_000);
  onTestFinished(() => void vi.useRealTimers());
  await sleep(20);
  sync();
  expect(memo.get('stamps').split(' ')).toHaveLength(2);

  const untouched = statSync(`${at}/b/s/out`).ino;
  damage(at, files, blobs);
  sync();
  const { files: found, links } = walk(at, { links: 'keep' });
  expect(links).toEqual([]);
  expect(found.map(({ name, stats }) => [name, readFileSync(`${at}/${name}`, 'utf8'), stats.mode & 0o100])).toEqual([
    ['a/s/deep/er/out', 'two', 0],
    ['a/s/out', blobs.read(files.out.digest).toString(), 0],
    ['b/s/out', 'three', 0],
  ]);
  for (const stray of ['old', 'a/old']) expect(statSync(`${at}/${stray}`, { throwIfNoEntry: false })).toBeUndefined();
  expect(statSync(`${at}/b/s/out`).ino).toBe(untouched);
});
