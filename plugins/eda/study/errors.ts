import { distance } from 'fastest-levenshtein';

/** A mistake in what the user gave. Its message is all that is printed. */
export class UserError extends Error {
  override readonly name = 'UserError';
}

export interface Place {
  file: string;
  line: number;
  column?: number;
  length?: number;
  /** The text of that line. */
  text?: string;
}

const LONGEST_SHOWN = 160;

/** `file:line:column: message`, then the line with the place underlined. */
export function errorAt({ file, line, column, length = 1, text }: Place, message: string): UserError {
  const head = `${file}:${line}${column ? `:${column}` : ''}: ${message}`;
  if (!text || text.length > LONGEST_SHOWN) return new UserError(head);
  const shown = `${head}\n  ${text.replace(/\p{Cc}/gu, ' ')}`;
  if (!column) return new UserError(shown);
  const underline = '~'.repeat(Math.max(1, Math.min(length, text.length - column + 1)));
  return new UserError(`${shown}\n  ${' '.repeat(column - 1)}${underline}`);
}

function byDistance(name: string, names: readonly string[]): Array<{ other: string; gap: number }> {
  const gaps = names.map((other) => ({ other, gap: distance(name.toLowerCase(), other.toLowerCase()) }));
  return gaps.sort((a, b) => a.gap - b.gap);
}

/** One of the names that looks like another spelling of this one. */
export function lookalike(name: string, names: readonly string[]): string | undefined {
  return byDistance(name, names).find(({ gap }) => gap <= Math.max(2, name.length / 2))?.other;
}

/** A sentence that offers the nearest of the valid names. */
export function suggest(name: string, valid: Iterable<string>): string {
  const names = [...new Set(valid)];
  const near = lookalike(name, names);
  if (near !== undefined) return `Did you mean "${near}"?`;
  if (names.length === 0) return 'There are none.';
  return names.length <= 8
    ? `Valid here: ${names.join(', ')}.`
    : `The nearest is "${byDistance(name, names)[0]?.other}".`;
}

/** The place in a user's wrapper from which an error came, as a suffix for its message. */
export function thrownAt(error: unknown): string {
  const place = error instanceof Error ? /([^/]+\.m?js)\?[\da-f]{64}(:\d+)/.exec(error.stack ?? '') : null;
  return place ? ` (at ${place[1]}${place[2]})` : '';
}
