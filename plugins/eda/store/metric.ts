import type { Exact } from '../../../tools/formats/units.js';
import type { Scalar } from '../../../tools/options.js';
import type { Metrics } from '../../../tools/tool.js';
import type { Metric, Value } from './record.js';

export function toMetric(number: Exact | undefined, unit: string | undefined): Metric {
  const large = typeof number === 'bigint' && !Number.isSafeInteger(Number(number));
  const value = number === undefined ? 'unreported' : large ? (`${number}` as const) : Number(number);
  return unit === undefined ? { value } : { value, unit };
}

export function fromMetric(metric: Metric | undefined): Exact | undefined {
  if (metric === undefined || metric.value === 'unreported') return undefined;
  return typeof metric.value === 'string' ? BigInt(metric.value) : metric.value;
}

export function unreported(specs: Metrics): Record<string, Metric> {
  return Object.fromEntries(Object.entries(specs).map(([name, { unit }]) => [name, toMetric(undefined, unit)]));
}

export function toValues(point: Readonly<Record<string, Scalar>>): Record<string, Value> {
  const entries = Object.entries(point);
  if (entries.every(([, value]) => typeof value !== 'bigint')) return point as Record<string, Value>;
  return Object.fromEntries(entries.map(([name, value]) => [name, typeof value === 'bigint' ? String(value) : value]));
}
