import { once } from 'node:events';
import type { Refusal } from '../experiment/refusal.js';
import { plainLines } from '../report/text.js';

/** Exit codes. */
export const PASSED = 0;
export const FAILED = 1;
export const REFUSED = 2;

const REFUSED_BY_SYSTEM = /^(EACCES|EPERM|EROFS|SQLITE_(CANTOPEN|READONLY|CORRUPT|NOTADB))/;

export async function printPieces(pieces: Iterable<string | Uint8Array>): Promise<void> {
  for (const piece of pieces) if (!process.stdout.write(piece)) await once(process.stdout, 'drain');
}

export async function print(text: string): Promise<void> {
  await printPieces([text.endsWith('\n') ? text : `${text}\n`]);
}

/** Prints a command's result as JSON or, through `format`, for people. */
export async function printResult<Result>(
  result: Result,
  json: boolean | undefined,
  format: (result: Result) => string,
): Promise<void> {
  await print(json ? JSON.stringify(result, undefined, 1) : format(result));
}

/** Nx sets FORCE_COLOR whatever the output is, so it says nothing. */
export function wantsColor(stream: { isTTY?: boolean } = process.stdout): boolean {
  return stream.isTTY === true && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
}

function refusalOf({ refused, reply }: Error & Partial<Pick<Refusal, 'refused' | 'reply'>>): object {
  return { refused, ...reply };
}

/** Runs a command. A user's mistake is one message and no stack trace; anything else is a fault, and thrown on. */
export async function reportingErrors(json: boolean | undefined, command: () => Promise<number>): Promise<number> {
  try {
    return await command();
  } catch (error) {
    if (!(error instanceof Error)) throw error;
    const code = String((error as NodeJS.ErrnoException).code);
    if (error.name !== 'UserError' && error.name !== 'StageFailure' && !REFUSED_BY_SYSTEM.test(code)) throw error;
    const inStore = code.startsWith('SQLITE') ? '.nx-eda/store.db: ' : '';
    process.stderr.write(`${inStore}${plainLines(error.message).join('\n')}\n`);
    if (json) await print(JSON.stringify({ error: error.message, ...refusalOf(error) }));
    return REFUSED;
  }
}
