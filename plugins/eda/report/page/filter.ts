import type { Value } from '../../store/record.js';
import type { Column, PageRow } from '../data.js';

export type Test = (value: Value | null) => boolean;

/** NaN for what is missing, unreported or text. */
export function numeric(value: Value | null | undefined): number {
  return typeof value === 'number' ? value : typeof value === 'string' && /^-?\d+$/.test(value) ? Number(value) : NaN;
}

const NUMBER = String.raw`\s*(-?(?:\d+(?:\.\d+)?|\.\d+)(?:e[+-]?\d+)?)\s*`;
const COMPARISON = new RegExp(`^(<=|>=|<|>|=|)${NUMBER}$`);
const RANGE = new RegExp(`^${NUMBER}\\.\\.${NUMBER}$`);

/** `<5`, `>=5`, `5`, `2..8`, or words that the value must contain. */
export function parseFilter(typed: string): Test {
  const text = typed.trim().toLowerCase();
  const digits = text.replace(/(?<=\d),(?=\d{3}\b)/g, '');
  const [, low, high] = RANGE.exec(digits) ?? [];
  if (low) return (value) => numeric(value) >= Number(low) && numeric(value) <= Number(high);
  const words = text.split(/\s+/);
  const contains: Test = (value) =>
    words.every((word) =>
      String(value ?? '')
        .toLowerCase()
        .includes(word),
    );
  const [, sign, limit] = COMPARISON.exec(digits) ?? [];
  if (sign === undefined) return contains;
  return (value) => {
    const difference = numeric(value) - Number(limit);
    if (Number.isNaN(difference)) return sign === '' && contains(value);
    return difference < 0 ? sign.includes('<') : difference > 0 ? sign.includes('>') : sign !== '<' && sign !== '>';
  };
}

export interface Order {
  column: Column;
  descending: boolean;
}

const collator = new Intl.Collator('en', { numeric: true });

/** By a metric, only candidates that came through every stage are ranked: the others follow in the study's order. */
export function sortRows(
  visible: number[],
  rows: PageRow[],
  { column, descending }: Order,
  isMetric: boolean,
): number[] {
  const ranks = (row: number): boolean =>
    isMetric
      ? ['clean', 'violation'].includes(rows[row]!.standing) && !Number.isNaN(numeric(column.values[row]))
      : column.values[row] !== null;
  const compare = (left: number, right: number): number => {
    const [one, other] = [column.values[left], column.values[right]];
    return numeric(one) - numeric(other) || collator.compare(String(one), String(other));
  };
  const ranked = visible
    .filter(ranks)
    .sort((left, right) => (descending ? compare(right, left) : compare(left, right)));
  return ranked.concat(visible.filter((row) => !ranks(row)));
}
