import type { BudgetLine } from '../harness/summary.js';
import type { Metric, Observed, Value } from '../store/record.js';

// oxlint-disable-next-line no-control-regex
const COLOURS = /\u001b\[[\d;]*[mK]/g;
/** Controls, half characters, the two that XML forbids, and those that break a line or turn its direction. */
const UNPRINTABLE = /[\p{Cc}\p{Cs}\ufffe\uffff\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

/** One line that no terminal obeys: colours are dropped, and other controls are spelled out. */
export function plain(text: string): string {
  if (/^[ -~]*$/.test(text)) return text;
  return text
    .replace(COLOURS, '')
    .replace(/\r?\n|\t/g, ' ')
    .replace(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

export function plainLines(text: string): string[] {
  return text.split(/\r\n|[\r\n]/).map(plain);
}

export function shorten(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1).replace(/\p{Cs}$/u, '')}…` : text;
}

/** For reading: a whole number in full, any other to four digits or to the unit. */
export function formatNumber(value: number | string): string {
  if (typeof value === 'number') {
    const size = Math.abs(value);
    if (size >= 1e21 || (size < 1e-4 && size > 0)) return Number(value.toPrecision(4)).toExponential();
    if (size < 1000) return String(Number(value.toPrecision(4)));
  }
  return String(typeof value === 'number' ? Math.round(value) : value).replace(/\B(?=(\d{3})+$)/g, ',');
}

export function formatMetric({ value, unit }: Metric): string {
  return value === 'unreported' || !unit ? formatNumber(value) : `${formatNumber(value)} ${unit}`;
}

export function withUnit(label: string, unit: string | undefined): string {
  return unit ? `${label} (${unit})` : label;
}

/** `corner=slow,seed=2` */
export function formatValues(values: Record<string, Value>): string {
  return Object.entries(values)
    .map(([name, value]) => `${name}=${value}`)
    .join(',');
}

export function counted(count: number, noun: string): string {
  return `${formatNumber(count)} ${noun}${count === 1 ? '' : 's'}`;
}

function scaled(value: number, units: Array<[name: string, size: number]>): string {
  const [name, size] = units.findLast((unit) => value >= unit[1]) ?? units[0]!;
  return `${formatNumber(Number((value / size).toFixed(size === 1 ? 0 : 1)))} ${name}`;
}

export function formatDuration(ms: number): string {
  return scaled(ms, [
    ['ms', 1],
    ['s', 1000],
    ['min', 60_000],
    ['h', 3_600_000],
  ]);
}

export function formatBytes(bytes: number): string {
  return scaled(
    bytes,
    ['B', 'KiB', 'MiB', 'GiB', 'TiB'].map((name, power) => [name, 1024 ** power]),
  );
}

export function formatObserved(value: Observed, format: (value: number) => string): string {
  return typeof value === 'number' ? format(value) : value;
}

export function budgetName({ stage, resource }: BudgetLine): string {
  const name = { attempts: 'attempts', wall: 'tool time', cpu: 'CPU time', storage: 'storage', seats: 'seat time' };
  return stage ? `${stage} ${name[resource]}` : name[resource];
}

/** `12 s of 2 h` */
export function budgetUse({ resource, spent, quota }: BudgetLine): string {
  return `${formatAmount(resource, spent)} of ${formatAmount(resource, quota)}`;
}

/** `tool time 2 h` */
export function budgetLeft(line: BudgetLine): string {
  return `${budgetName(line)} ${formatAmount(line.resource, Math.max(0, line.quota - line.spent))}`;
}

function formatAmount(resource: BudgetLine['resource'], amount: number): string {
  return (resource === 'attempts' ? formatNumber : resource === 'storage' ? formatBytes : formatDuration)(amount);
}

/** `sta[corner=slow] of rows-4` */
export function formatOrigin({
  stage,
  member,
  candidate,
}: {
  stage: string;
  member?: Record<string, Value>;
  candidate: { name: string };
}): string {
  return plain(`${stage}${member ? `[${formatValues(member)}]` : ''} of ${candidate.name}`);
}
