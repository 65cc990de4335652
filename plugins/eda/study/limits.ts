import { readFileSync, statSync } from 'node:fs';
import { UserError } from './errors.js';

/** Input past these is refused before any work. */
export const LIMITS = {
  candidates: 1_000_000,
  members: 10_000,
  studyBytes: 4 << 20,
  csvBytes: 64 << 20,
  nesting: 32,
  aliases: 1_000,
  values: 2_000_000,
  expressionLength: 2_000,
} as const;

export const count = (value: number | bigint): string => value.toLocaleString('en-US');

/** The text of a file that a user wrote. `shown` is its name in messages. */
export function readUserFile(path: string, shown: string, mostBytes: number): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new UserError(`${shown}: there is no such file`);
  if (!stats.isFile())
    throw new UserError(`${shown}: this is a ${stats.isDirectory() ? 'folder' : 'pipe or device'}, not a file`);
  if (stats.size > mostBytes)
    throw new UserError(`${shown}: the file is larger than the limit of ${mostBytes >> 20} MiB`);
  const text = new TextDecoder().decode(readFileSync(path));
  const damaged = text.search(/[\0\uFFFD]/u);
  if (damaged < 0) return text;
  const line = text.slice(0, damaged).split('\n').length;
  throw new UserError(`${shown}:${line}: this is not UTF-8 text. Save the file as UTF-8.`);
}
