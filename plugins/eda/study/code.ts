import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { basename, dirname, join, resolve } from 'node:path';
import { init, parse } from 'es-module-lexer';
import { walk } from '../../../cache/digests.js';
import { digestOf, hashFile, sha256, type Digest } from '../../../cache/hash.js';

export interface Code {
  /** The same wherever the files lie. */
  digest: Digest;
  /** The module and the files that it imports, with the digest of each. */
  files: ReadonlyMap<string, Digest>;
}

/** A module with all that it imports. An installed package counts by its version, a linked one by its files. */
export async function readCode(entry: string): Promise<Code> {
  await init();
  const files = new Map<string, Digest>();
  const packages = new Set<string>();
  const visit = (file: string): void => {
    if (files.has(file) || !existsSync(file)) return;
    const text = readFileSync(file, 'utf8');
    files.set(file, sha256(text));
    if (!/\.[cm]?js$/.test(file)) return;
    const required = [...text.matchAll(/\brequire\(\s*['"]([^'"]+)['"]/g)].map((match) => match[1]);
    for (const specifier of [...parse(text)[0].map((found) => found.specifier), ...required]) {
      if (!specifier || isBuiltin(specifier)) continue;
      if (!/^[./]/.test(specifier)) packages.add(describePackage(specifier, dirname(file)));
      else for (const ending of ['', '.js', '.json']) visit(resolve(dirname(file), specifier + ending));
    }
  };
  visit(entry);
  return { digest: digestOf([[...files.values()], [...packages]]), files };
}

function describePackage(specifier: string, from: string): string {
  const name = specifier.split('/', specifier.startsWith('@') ? 2 : 1).join('/');
  const folder = join(from, 'node_modules', name);
  if (!existsSync(join(folder, 'package.json'))) return from === '/' ? name : describePackage(name, dirname(from));
  const real = realpathSync(folder);
  if (name === 'nx-eda' || real.includes('/node_modules/')) {
    return `${name}@${(JSON.parse(readFileSync(join(real, 'package.json'), 'utf8')) as { version?: string }).version}`;
  }
  const { files } = walk(real, { links: 'keep', skip: (path) => /^(node_modules|\..*)$/.test(basename(path)) });
  return digestOf(files.map((file) => [file.name, hashFile(join(real, file.name)).digest]));
}
