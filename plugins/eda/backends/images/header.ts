import { closeSync, openSync, readSync } from 'node:fs';
import { shebangOf, type Shebang } from '../../../../tools/formats/shebang.js';

/** What the dynamic loader reads from a program or a shared library. */
export interface Elf {
  /** Word size and processor. The loader passes over a library of another kind. */
  kind: string;
  loader?: string;
  needed: string[];
  rpath: string[];
  runpath: string[];
}

/** What the start of a file says that it needs in order to run. */
export interface Header {
  elf?: Elf;
  shebang?: Shebang;
}

type Read = (position: number, length: number) => Buffer;

const PT = { LOAD: 1, DYNAMIC: 2, INTERP: 3 };
const DT = { NEEDED: 1, STRTAB: 5, RPATH: 15, RUNPATH: 29 };
const PATH_MAX = 4096;
const TABLE_MAX = 1 << 16;

/** Unlike `ldd`, this starts no process, runs none of the file's code, and depends on the file's bytes alone. */
export function readHeader(path: string): Header {
  const descriptor = openSync(path, 'r');
  const read: Read = (position, length) => {
    const bytes = Buffer.allocUnsafe(Math.min(length, TABLE_MAX));
    return bytes.subarray(0, readSync(descriptor, bytes, 0, bytes.length, position));
  };
  try {
    const start = read(0, PATH_MAX);
    const isLittleEndianElf = start.toString('latin1', 0, 4) === '\x7fELF' && start[5] === 1;
    return isLittleEndianElf ? { elf: readElf(start, read) } : { shebang: shebangOf(start.toString()) };
  } catch (error) {
    // A file that is cut short cannot be loaded, so it needs nothing.
    if (error instanceof RangeError) return {};
    throw error;
  } finally {
    closeSync(descriptor);
  }
}

function readElf(start: Buffer, read: Read): Elf {
  const size = start[4] === 2 ? 8 : 4;
  const word = (bytes: Buffer, at: number): number =>
    size === 8 ? Number(bytes.readBigUInt64LE(at)) : bytes.readUInt32LE(at);
  const text = (position: number): string => {
    const bytes = read(position, PATH_MAX);
    return bytes.toString('utf8', 0, bytes.indexOf(0));
  };
  const rows = (position: number, width: number, count: number): Buffer[] => {
    const table = read(position, width * count);
    return Array.from({ length: Math.floor(table.length / width) || 0 }, (_, row) => table.subarray(row * width));
  };

  const [width, count] = [start.readUInt16LE(30 + 3 * size), start.readUInt16LE(32 + 3 * size)];
  const segments = rows(word(start, 24 + size), width, count).map((row) => ({
    type: row.readUInt32LE(0),
    offset: word(row, size),
    address: word(row, 2 * size),
    length: word(row, 4 * size),
  }));
  const loader = segments.find(({ type }) => type === PT.INTERP);
  const dynamic = segments.find(({ type }) => type === PT.DYNAMIC);
  const tags = dynamic ? rows(dynamic.offset, 2 * size, Math.floor(dynamic.length / (2 * size))) : [];
  const values = (tag: number): number[] => tags.filter((row) => word(row, 0) === tag).map((row) => word(row, size));
  const [strings = -1] = values(DT.STRTAB);
  const holder = segments.find(
    ({ type, address, length }) => type === PT.LOAD && address <= strings && strings < address + length,
  );
  const texts = (tag: number): string[] =>
    holder ? values(tag).map((offset) => text(holder.offset + strings - holder.address + offset)) : [];
  return {
    kind: `${size}:${start.readUInt16LE(18)}`,
    loader: loader && text(loader.offset),
    needed: texts(DT.NEEDED),
    rpath: texts(DT.RPATH).flatMap((list) => list.split(':')),
    runpath: texts(DT.RUNPATH).flatMap((list) => list.split(':')),
  };
}
