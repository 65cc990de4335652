import { readdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { JobInput } from '../backend.js';
import type { PlainJob } from './job.js';

/** Bubblewrap reads the whole mount table for each mount, so their cost grows with the square of their number. */
const MOUNTED_FILES = 64;

/**
 * The job's inputs, with none inside another. A folder is replaced by its members where the job needs room in it: for
 * another input, or for a folder to write in.
 */
export function separateInputs({ inputs, folders, cwd }: PlainJob): readonly JobInput[] {
  if (!inputs.some(({ kind }) => kind === 'folder')) return inputs;
  const declared = new Set(inputs.map(({ path }) => join(path)));
  const shared = new Set<string>();
  for (const start of [cwd, ...folders, ...inputs.map(({ path }) => dirname(path))]) {
    for (let path = join(start); !shared.has(path); path = dirname(path)) shared.add(path);
  }
  const separate = (input: JobInput): JobInput[] => {
    if (input.kind !== 'folder' || !shared.has(join(input.path))) return [input];
    return membersOf(input).flatMap((member) => (declared.has(member.path) ? [] : separate(member)));
  };
  return inputs.flatMap(separate);
}

/** The inputs, with each folder replaced by the files in it. */
export function* filesOf(inputs: readonly JobInput[]): Generator<JobInput> {
  for (const input of inputs) {
    if (input.kind === 'folder') yield* filesOf(membersOf(input));
    else yield input;
  }
}

function membersOf(folder: JobInput): JobInput[] {
  return readdirSync(folder.source).flatMap((name): JobInput[] => {
    const member = { ...folder, path: join(folder.path, name), source: join(folder.source, name) };
    const stats = statSync(member.source, { throwIfNoEntry: false });
    if (stats?.isDirectory()) return [member];
    return stats?.isFile() ? [{ ...member, kind: stats.mode & 0o100 ? 'executable' : 'file' }] : [];
  });
}

/** Of the read-only inputs: every folder, and the largest files. */
export function worthMounting(inputs: readonly JobInput[]): JobInput[] {
  const readOnly = inputs.filter((input) => !input.writable);
  const files = readOnly.filter((input) => input.kind !== 'folder');
  if (files.length <= MOUNTED_FILES) return readOnly;
  const sizes = new Map(files.map((input) => [input, statSync(input.source).size]));
  files.sort((a, b) => sizes.get(b)! - sizes.get(a)!);
  return [...readOnly.filter((input) => input.kind === 'folder'), ...files.slice(0, MOUNTED_FILES)];
}
