import type Fraction from 'fraction.js';
import { convert, parseQuantity } from '../../../tools/formats/units.js';
import type { StudyDocument } from './document.js';
import { suggest } from './errors.js';
import type { Expression } from './expression/compile.js';
import type { Stage } from './stage.js';
import type { Fail } from './values.js';

/** How far a metric in `unit` may move from a value: `2%` of that value, or a quantity such as `10ps`. */
export function readTolerance(text: string, unit: string | undefined, fail: Fail): (from: Fraction) => Fraction {
  const isRelative = text.trim().endsWith('%');
  const given = parseQuantity(text.trim().replace(/%$/, ''));
  if (!given || given.magnitude.lt(0) || (isRelative && given.unit))
    throw fail(`"${text}" is no tolerance. Write a share such as 2%, or an amount such as 10${unit ?? ''}.`);
  const { magnitude } = given;
  if (isRelative) return (from) => from.abs().mul(magnitude).div(100);
  const amount = magnitude.equals(0) ? magnitude : convert(magnitude, given.unit ?? '', unit ?? '');
  if (!amount)
    throw fail(unit ? `"${text}" does not convert to ${unit}` : `"${text}" has a unit, and the metric has none`);
  return () => amount;
}

export function checkTolerances(
  tolerances: Readonly<Record<string, string>>,
  stages: readonly Stage[],
  objectives: readonly Expression[],
  document: StudyDocument,
): void {
  const units = new Map(objectives.map(({ text, unitName }) => [text, unitName]));
  for (const { name, metrics } of stages) {
    for (const [metric, { unit }] of Object.entries(metrics)) units.set(`${name}.${metric}`, unit);
  }
  for (const [name, text] of Object.entries(tolerances)) {
    const path = ['tolerances', name];
    if (!units.has(name))
      throw document.error(path, `"${name}" is no metric or objective. ${suggest(name, units.keys())}`, 'key');
    readTolerance(text, units.get(name), (message) => document.error(path, message));
  }
}
