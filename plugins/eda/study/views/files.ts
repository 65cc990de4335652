import { createHash } from 'node:crypto';
import { createReadStream, readdirSync, readFileSync, statSync } from 'node:fs';
import { extname, isAbsolute, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { digestOf, sha256, type Digest } from '../../../../cache/hash.js';
import { FormatError } from '../../../../tools/formats/cells.js';
import { viewSources, type ViewSetSpec, type ViewSource } from './schema.js';
import type { ViewsOptions } from './views.js';

export interface ViewFile extends ViewSource {
  digest: Digest;
  /** The study does not name it: another file of the view includes or loads it. */
  included?: true;
}

/** Why a set cannot be checked at all, in words for the user. */
export class ViewError extends Error {
  override readonly name = 'ViewError';
}

const READERS = /^(cells|liberty|lef|verilog-|upf-|integer-|units)/;
let codeDigest: Digest | undefined;

/** The digest of the readers and checks themselves, so that nothing remembered outlives a change to them. */
function codeVersion(): Digest {
  const sources = (relative: string, pattern: RegExp): string[] => {
    const folder = fileURLToPath(new URL(relative, import.meta.url));
    return readdirSync(folder)
      .filter((name) => pattern.test(name) && name.slice(name.indexOf('.')) === extname(import.meta.url))
      .sort()
      .map((name) => sha256(readFileSync(join(folder, name))));
  };
  return (codeDigest ??= digestOf([sources('.', /./), sources('../../../../tools/formats', READERS)]));
}

/** Finds and reads the files of view sets. Paths stay as the study wrote them. */
export class ViewFiles {
  constructor(private readonly study: Pick<ViewsOptions, 'folder' | 'digestOf' | 'source' | 'memo'>) {}

  async list(spec: ViewSetSpec): Promise<ViewFile[]> {
    const files = new Map<string, ViewFile>();
    const add = (source: Omit<ViewFile, 'digest'>): void => {
      const absolute = this.absolute(source.path);
      const key = `${source.kind}\0${source.corner}\0${absolute}`;
      if (files.has(key) && source.included) return;
      try {
        files.set(key, { ...source, digest: this.study.digestOf(absolute) });
      } catch (error) {
        throw new ViewError(`${source.path} cannot be read: ${(error as Error).message}`);
      }
    };
    for (const source of viewSources(spec)) for (const path of await this.expand(source)) add({ ...source, path });
    // A map's iterator also visits what is added on the way, so includes are followed to any depth.
    for (const file of files.values()) {
      for (const path of await this.includes(file)) add({ kind: file.kind, path, included: true });
    }
    return [...files.values()];
  }

  /** The result of `compute`, which must depend on `inputs` alone. */
  async remember<Result>(inputs: unknown, compute: () => Promise<Result>): Promise<Result> {
    const name = `views:${digestOf([codeVersion(), inputs])}`;
    let text = this.study.memo.get(name);
    if (text === undefined) this.study.memo.set(name, (text = JSON.stringify(await compute())));
    return JSON.parse(text) as Result;
  }

  /** Streams a file, unzipped, through a reader. What was read must have the digest under which it is remembered. */
  async read<Result>(file: ViewFile, reader: (chunks: AsyncIterable<Buffer>) => Promise<Result>): Promise<Result> {
    const hash = createHash('sha256');
    const unzip = file.path.endsWith('.gz') ? (await import('node:zlib')).createGunzip({ chunkSize: 1 << 18 }) : null;
    const raw = createReadStream(this.source(file.path), { highWaterMark: 1 << 18 });
    if (unzip) raw.on('error', (error) => unzip.destroy(error)).pipe(unzip);
    raw.on('data', (chunk) => hash.update(chunk));
    try {
      const result = await reader(unzip ?? raw);
      if (hash.digest('hex') === file.digest) return result;
    } catch (error) {
      if (error instanceof FormatError) throw new ViewError(`${file.path}:${error.line}: ${error.message}`);
      if (!(error instanceof Error && 'code' in error)) throw error;
      throw new ViewError(`${file.path} cannot be ${unzip ? 'unzipped' : 'read'}: ${error.message}`);
    } finally {
      raw.destroy();
    }
    throw new ViewError(`${file.path} changed during this run. Run again.`);
  }

  async text(file: ViewFile): Promise<string> {
    return this.read(file, (await import('node:stream/consumers')).text);
  }

  absolute(path: string): string {
    return resolve(this.study.folder, path);
  }

  source(path: string): string {
    return this.study.source?.(this.absolute(path)) ?? this.absolute(path);
  }

  private isFile(path: string): boolean {
    try {
      return statSync(this.source(path)).isFile();
    } catch {
      return false;
    }
  }

  private async expand({ kind, path }: ViewSource): Promise<string[]> {
    if (this.isFile(path)) return [path];
    const { default: glob } = await import('fast-glob');
    const isGlob = glob.isDynamicPattern(path);
    const top = isAbsolute(path) ? '/' : '';
    const cwd = this.source(top);
    const matches = isGlob ? glob.sync(path.slice(top.length), { cwd, suppressErrors: true }) : [];
    if (matches.length > 0) return matches.map((match) => top + match).sort();
    throw new ViewError(`the ${kind} view ${path} ${isGlob ? 'matches no file' : 'is missing, or is no file'}`);
  }

  private async includes(file: ViewFile): Promise<string[]> {
    const { kind } = file;
    if (kind !== 'verilog' && kind !== 'upf') return [];
    const includes = await this.remember(['includes', file], async () => {
      const { includesOf } = await import('./includes.js');
      return includesOf(kind, file.path, await this.text(file));
    });
    return includes.flatMap((places) => places.find((place) => this.isFile(place)) ?? []);
  }
}
