// The runtime of @yowasp/yosys. Its public `runYosys` has no working folder, ignores `..` in a path, cannot append,
// and copies a whole file on each write. So we use the classes behind it, which is why its version is pinned.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';

export interface MemoryFile {
  data: Uint8Array;
  readonly size: number;
}

export interface TraverseFlags {
  create?: 'file' | 'directory' | false;
  remove?: boolean;
}

export interface MemoryFolder {
  files: Record<string, MemoryFile | MemoryFolder>;
  /** Throws the name of a WASI error, such as `no-entry`. */
  traverse(path: string, flags?: TraverseFlags): MemoryFile | MemoryFolder;
}

export interface WriteStream {
  file: MemoryFile;
  offset: bigint;
  write(this: WriteStream, bytes: Uint8Array): void;
  checkWrite(): number;
}

interface Descriptor {
  entry: MemoryFile;
  writeViaStream(offset: bigint): WriteStream;
  appendViaStream(this: Descriptor): WriteStream;
}

interface Environment {
  args: string[];
  vars: Array<[string, string]>;
  root: MemoryFolder;
  stdout: (bytes: Uint8Array | null) => void;
  stderr: (bytes: Uint8Array | null) => void;
  exports: object;
}

/** Node's type declarations lack WebAssembly. */
export interface Instance {
  exports: { memory?: { buffer: ArrayBuffer } };
}
declare const WebAssembly: {
  Module: new (bytes: Uint8Array) => object;
  Instance: new (module: object, imports: object) => Instance;
};

interface Runtime {
  Exit: new () => Error & { code: number };
  File: new (data?: Uint8Array) => MemoryFile;
  Directory: new (files?: MemoryFolder['files']) => MemoryFolder;
  WriteStream: { prototype: WriteStream };
  Descriptor: { prototype: Descriptor };
  Environment: new () => Environment;
  instantiate(
    module: (name: string) => object,
    imports: { runtime: object },
    instance: (module: object, imports: object) => Instance,
  ): { run: { run(): void } };
}

export interface Resources {
  [name: string]: Resources | URL | string;
}

const bundle = pathToFileURL(createRequire(import.meta.url).resolve('@yowasp/yosys'));
const source = `${readFileSync(bundle, 'utf8')}
export { File, Directory, WriteStream, Descriptor, Environment, instantiate };`;

export const runtime: Runtime = await import(`data:text/javascript;base64,${Buffer.from(source).toString('base64')}`);

const resources: { modules: Record<string, URL>; filesystem: { share: Resources } } = await import(
  new URL('resources-yosys.js', bundle).href
);

/** Yosys's own data folder. */
export const share = resources.filesystem.share;

const modules = new Map(
  Object.entries(resources.modules).map(([name, url]) => [name, new WebAssembly.Module(readFileSync(url))]),
);

/** A new Yosys, with memory of its own. */
export function instantiate(environment: Environment): { run(): void; memoryBytes(): number } {
  let memory: Instance['exports']['memory'];
  const command = runtime.instantiate(
    (name) => modules.get(name)!,
    { runtime: environment.exports },
    (module, imports) => {
      const instance = new WebAssembly.Instance(module, imports);
      memory ??= instance.exports.memory;
      return instance;
    },
  );
  return { run: () => command.run.run(), memoryBytes: () => memory!.buffer.byteLength };
}
