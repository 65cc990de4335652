import { statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname } from 'node:path';
import type { Digests, Manifest } from '../../../../cache/digests.js';
import type { Image, LivePart } from '../image.js';
import { alone } from './contents.js';
import { namesIn, statOf } from './places.js';

/** Yosys's WebAssembly build. Its `share` folder is for people: the module reads its own copy from the bundle. */
export function embeddedImage(digests: Digests): Image {
  const folder = dirname(createRequire(import.meta.url).resolve('@yowasp/yosys'));
  const read = (): Manifest =>
    Object.fromEntries(
      namesIn(folder)
        .filter((name) => statOf(`${folder}/${name}`)?.isFile())
        .map((name) => [`@yowasp/yosys/${name}`, digests.file(`${folder}/${name}`).digest]),
    );
  const manifest = read();
  const parts = Object.entries(manifest).map(([name, content]): LivePart => {
    const path = `${folder}/${basename(name)}`;
    return { kind: 'file', path, content, listing: alone(statSync(path)) };
  });
  return {
    digest: digests.saveManifest(manifest),
    embedded: true,
    licenseServers: [],
    hostEnv: {},
    layout: () => Promise.reject(new Error('the embedded image runs without a sandbox')),
    live: () => parts,
    changed: async () => {
      const now = read();
      return Object.keys({ ...manifest, ...now }).find((name) => manifest[name] !== now[name]);
    },
  };
}
