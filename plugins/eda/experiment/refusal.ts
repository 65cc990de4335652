import type { z } from 'zod';
import { UserError } from '../study/errors.js';
import { keysOf, validate } from '../study/validate.js';
import type { Refused, Reply } from './types.js';

function sentence(text: string): string {
  return /[.?]$/.test(text) ? text : `${text}.`;
}

/** A call or a proposal that is not accepted. Nothing was changed. */
export class Refusal extends UserError {
  readonly refused: Refused;
  /** Set once it leaves an experiment. */
  reply?: Reply;

  constructor(code: Refused['code'], message: string, accepted: string) {
    super(`${sentence(message)} Accepted: ${sentence(accepted)}`);
    this.refused = { code, message, accepted };
  }
}

const MOST_SHOWN = 12;

/** A list that stays short whatever its length. */
export function some(items: readonly unknown[]): string {
  if (items.length <= MOST_SHOWN) return items.join(', ') || 'none';
  return `${items.slice(0, MOST_SHOWN - 1).join(', ')}, … ${String(items.at(-1))} (${items.length} in all)`;
}

/** Callers in other languages have no compiler to catch a misspelt key. */
export function checked<Output>(schema: z.ZodType<Output>, value: unknown): Output {
  const result = validate(schema, value);
  if ('data' in result) return result.data;
  throw new Refusal('invalid', result.problem.message, `an object with any of ${keysOf(schema).join(', ')}`);
}
