import { existsSync, mkdirSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { Digests } from '../../../../cache/digests.js';
import { temporaryFolder, writeFiles } from '../../../../test/support/system.js';
import { Host } from './host.js';
import { Images } from './images.js';
import type { SiteImage } from './site.js';

const NOTHING = { programs: [], optionalPrograms: [], data: [] };
const MANY_FILES = Object.fromEntries(Array.from({ length: 1001 }, (_, n) => [`share/${n}`, '']));

function imagesOf(workspace: string, site: Record<string, SiteImage> = {}) {
  const digests = new Digests(new Map());
  return new Images({ workspace, folder: `${workspace}/images`, digests, site, env: { PATH: '/usr/bin:/bin' } });
}

/** Files then count as old, so the short cuts that trust time stamps are taken. */
function laterBy(ms: number, context: { onTestFinished(cleanUp: () => void): void }) {
  const now = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + ms);
  context.onTestFinished(() => now.mockRestore());
}

test('resolving writes nothing, and runs that lay out one image together share a copy', async () => {
  const workspace = temporaryFolder();
  const images = await Promise.all([1, 2].map(() => imagesOf(workspace).resolve('path', NOTHING)));
  expect(existsSync(`${workspace}/images`)).toBe(false);
  const [first, second] = await Promise.all(images.map((image) => image.layout()));
  expect(second).toEqual(first);
  expect(first?.mounts).toEqual([]);
  expect(readdirSync(`${workspace}/images`)).toHaveLength(1);
});

test.for([
  ['edited', (folder: string) => writeFiles(folder, { 'share/7': 'x' }), 'share/7'],
  ['added', (folder: string) => writeFiles(folder, { 'share/new': '' }), 'share/new'],
  ['removed', (folder: string) => rmSync(`${folder}/share/8`), 'share/8'],
] as const)('a mounted folder names a file that was %s', async ([, change, name]) => {
  const folder = temporaryFolder(MANY_FILES);
  const image = await imagesOf(temporaryFolder(), { big: { folders: [folder] } }).resolve('big', NOTHING);
  expect(await image.changed(true)).toBeUndefined();
  change(folder);
  expect(await Promise.all([image.changed(true), image.changed(true)])).toEqual(Array(2).fill(`${folder}/${name}`));
});

test('a tool that changes between its digest and its copy is refused', async () => {
  const workspace = temporaryFolder({ 'vendor/sim': '#!/bin/sh\necho 1' });
  const image = await imagesOf(workspace, { vendor: { folders: ['vendor'] } }).resolve('vendor', NOTHING);
  writeFiles(workspace, { 'vendor/sim': '#!/bin/sh\necho 22' });
  expect(await image.changed(true)).toBeUndefined();
  expect(await image.changed(false)).toBe(`${workspace}/vendor/sim`);
  await expect(image.layout()).rejects.toMatchObject({ outcome: 'infrastructure-failure' });
  expect(readdirSync(`${workspace}/images`)).toEqual([]);
});

test("a link in a tool's folder brings its target along, but not the machine's settings", async () => {
  const elsewhere = temporaryFolder({ 'cells.lib': 'cells' });
  const workspace = temporaryFolder({ 'vendor/readme': '' });
  symlinkSync(`${elsewhere}/cells.lib`, `${workspace}/vendor/cells.lib`);
  symlinkSync('/etc/ld.so.conf', `${workspace}/vendor/settings`);
  const image = await imagesOf(workspace, { vendor: { folders: ['vendor'] } }).resolve('vendor', NOTHING);
  const { root } = await image.layout();
  expect([`${elsewhere}/cells.lib`, '/etc/ld.so.conf'].map((path) => existsSync(root + path))).toEqual([true, false]);
});

test('licence variables reach the tool and name its servers', async () => {
  const setup = 'export SNPSLMD_LICENSE_FILE=27000@one:/opt/license.dat:27001@two';
  const image = await imagesOf(temporaryFolder(), { v: { setup, licenseServers: ['5280@three'] } }).resolve(
    'v',
    NOTHING,
  );
  expect(image.licenseServers).toEqual(['5280@three', '27000@one', '27001@two']);
  expect(image.hostEnv.SNPSLMD_LICENSE_FILE).toContain('27000@one');
});

test("a setup line reads the caller's variables, and passes on only those that it exports", async () => {
  const workspace = temporaryFolder();
  const site = { v: { setup: 'test "$TOKEN" = secret && export PDK=$PDK' } };
  const env = { PATH: '/usr/bin:/bin', TOKEN: 'secret', PDK: '/pdk', OTHER: '1', HOME: '/home/one' };
  const images = new Images({ workspace, folder: workspace, digests: new Digests(new Map()), site, env });
  expect((await images.resolve('v', NOTHING)).hostEnv).toEqual({ PATH: expect.any(String), PDK: '/pdk' });
});

test('a mounted folder of old files notices one in a subfolder that was empty', async (context) => {
  const folder = temporaryFolder(MANY_FILES);
  mkdirSync(`${folder}/empty`);
  // The time stamps of these files must be old enough to trust.
  await setTimeout(2100, undefined, { signal: context.signal });
  const image = await imagesOf(temporaryFolder(), { big: { folders: [folder] } }).resolve('big', NOTHING);
  expect(await image.changed(true)).toBeUndefined();
  writeFiles(folder, { 'empty/new': '' });
  expect(await image.changed(true)).toBe(`${folder}/empty/new`);
});

test("a program's answer is remembered until a file that it depends on appears", (context) => {
  const folder = temporaryFolder({ ask: '#!/bin/sh\necho >> asked; wc -l < asked' });
  laterBy(60_000, context);
  const host = new Host(folder, new Digests(new Map()));
  const ask = () => host.ask([`${folder}/ask`], {}, () => [`${folder}/settings`])?.stdout;
  expect([ask(), ask()]).toEqual(['1\n', '1\n']);
  writeFiles(folder, { settings: '' });
  expect(ask()).toBe('2\n');
});

test('the embedded image is the same in every workspace', async () => {
  const [one, two] = await Promise.all([1, 2].map(() => imagesOf(temporaryFolder()).resolve('embedded', NOTHING)));
  expect(one?.digest).toBe(two?.digest);
  expect(await one?.changed(false)).toBeUndefined();
});
