import { z } from 'zod';
import { convert, formatExact, parseQuantity, toExact, type Exact } from './formats/units.js';

/** What a parameter can be. A parameter with a unit is its number in that unit. */
export type Scalar = Exact | string | boolean;

export const scalar = z.union([z.number(), z.bigint(), z.string(), z.boolean()]);

export function scalarText(value: Scalar): string {
  return typeof value === 'string' || typeof value === 'boolean' ? String(value) : formatExact(value);
}

const pathText = z.string().min(1);

/** A file, folder or glob: relative to the study, from elsewhere, or from the return of an upstream stage. */
export const pathOption = z.union([
  pathText,
  z.strictObject({ from: pathText, as: pathText.optional(), writable: z.boolean().optional() }),
  z.strictObject({ stage: z.string(), path: pathText, as: pathText.optional(), writable: z.boolean().optional() }),
]);

export type PathOption = z.infer<typeof pathOption>;

/** A list, where one item may stand without brackets. */
export function listOf<Item extends z.ZodType>(item: Item): z.ZodType<Array<z.output<Item>>> {
  return z.union([z.array(item), item.transform((one) => [one])]);
}

/** The order in which the study writes a map must not change a key. */
export function sortedEntries<Value>(map: Readonly<Record<string, Value>>): Array<[string, Value]> {
  return Object.entries(map).toSorted(([one], [other]) => (one < other ? -1 : 1));
}

/** Verilator takes 0 to mean a seed from the system. */
export const seedOption = z
  .int()
  .min(1, 'seeds start at 1')
  .max(2 ** 31 - 1)
  .default(1);

const EXAMPLES: Record<string, string> = { ms: '30s, 10min or 2h', B: '512MiB or 4GiB' };

/** Text such as `5ns`, as its exact number in `unit`. A bare number is refused: its unit would be a guess. */
export function quantity(unit: string): z.ZodType<number> {
  const expected = `a quantity with its unit, such as ${EXAMPLES[unit] ?? `5${unit}`}`;
  return z.string({ error: `expected ${expected}` }).transform((text, context) => {
    const given = parseQuantity(text);
    const converted = given?.unit ? convert(given.magnitude, given.unit, unit) : undefined;
    const exact = converted && toExact(converted);
    if (typeof exact === 'number') return exact;
    const message = converted ? `${text} has no exact value in ${unit}` : `expected ${expected}, not "${text}"`;
    context.addIssue({ code: 'custom', message });
    return z.NEVER;
  });
}

export function positiveQuantity(unit: string): z.ZodType<number> {
  return quantity(unit).refine((value) => value > 0, 'must be more than 0');
}
