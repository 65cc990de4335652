import { createRequire } from 'node:module';
import Fraction from 'fraction.js';
import { StageFailure } from '../tool.js';
import { convert, parseQuantity, toNearest, type Exact } from './units.js';

/** Where a study says that a metric stands. */
export interface Source {
  file?: string;
  key?: string;
  column?: string;
  regex?: string;
  take?: 'first' | 'last' | 'min' | 'max' | 'sum' | 'mean';
  unit?: string;
}

/** Parsers are loaded by the first run that reads such a file. */
const require = createRequire(import.meta.url);

const NO_VALUE = /^([+-]?(nan|inf|infinity)|null|none|n\/?a|-|)$/i;

/** The metric's value in a file or log, or why there is none. Throws where the text is ambiguous or malformed. */
export function readMetric(name: string, source: Source, text: string): Exact | { missing: string } {
  const file = source.file ?? 'the log';
  const fail = (message: string): StageFailure => new StageFailure('parser-failure', `${name}: ${message}`);
  let found: string[];
  let sought: string;
  if (source.regex !== undefined) {
    found = [...text.matchAll(new RegExp(source.regex, 'gm'))].map((match) => match[1] ?? match[0]);
    sought = `match of /${source.regex}/`;
  } else if (source.column !== undefined || (source.key === undefined && /\.[ct]sv$/i.test(file))) {
    found = csvColumn(text, source.column ?? name, file);
    sought = `column "${source.column ?? name}"`;
  } else if (source.file !== undefined || source.key !== undefined) {
    found = jsonValues(text, source.key ?? name, file);
    sought = `key "${source.key ?? name}"`;
  } else throw fail('say where it stands, with `file` or `regex`');

  const taken = source.take === 'first' ? found.slice(0, 1) : source.take === 'last' ? found.slice(-1) : found;
  if (taken.length === 0) return { missing: `${file} has no ${sought}` };
  const absent = taken.find((value) => NO_VALUE.test(value.trim()));
  if (absent !== undefined) return { missing: `${file} gives "${absent}"` };
  const values = taken.map((value) => {
    const given = parseQuantity(value);
    const number = given?.unit ? source.unit && convert(given.magnitude, given.unit, source.unit) : given?.magnitude;
    if (number) return number;
    const expected = source.unit ? `a number in ${source.unit}` : 'a plain number';
    throw fail(`"${value.slice(0, 60)}" in ${file} is not ${expected}`);
  }) as [Fraction, ...Fraction[]];
  const sum = (): Fraction => values.reduce((a, b) => a.add(b), new Fraction(0));
  if (source.take === 'sum') return toNearest(sum());
  if (source.take === 'mean') return toNearest(sum().div(values.length));
  if (source.take === 'min') return toNearest(values.reduce((a, b) => (b.lt(a) ? b : a)));
  if (source.take === 'max') return toNearest(values.reduce((a, b) => (b.gt(a) ? b : a)));
  const other = values.find((value) => !value.equals(values[0]));
  if (!other) return toNearest(values[0]);
  const both = `${toNearest(values[0])} and ${toNearest(other)}`;
  throw fail(`${file} gives several values (${both}). Say which to \`take\`: first, last, min, max, sum or mean.`);
}

/** Every value at a key or dotted path, with its digits as written. Tools repeat keys, and Python writes NaN. */
function jsonValues(text: string, key: string, file: string): string[] {
  const { visit, printParseErrorCode } = require('jsonc-parser') as typeof import('jsonc-parser');
  if (text.trim() === '') throw new StageFailure('incomplete', `${file} is empty`);
  const json = text.replace(/([:,[]\s*)(NaN|-?Infinity)(?=\s*[,}\]])/g, '$1null');
  const values: string[] = [];
  visit(json, {
    onLiteralValue: (value: unknown, offset, length, _line, _column, path) => {
      if (path().join('.') !== key) return;
      if (typeof value === 'boolean') values.push(String(Number(value)));
      else values.push(typeof value === 'string' ? value : json.slice(offset, offset + length));
    },
    onError: (code, offset, length, line) => {
      const atEnd = offset + length >= json.trimEnd().length;
      if (atEnd && /^\s*[{[]/.test(json)) throw new StageFailure('incomplete', `${file} is cut short`);
      const help = /\.json$/i.test(file) ? '' : '. For other text, give a `regex`.';
      throw new StageFailure('parser-failure', `${file}:${line + 1} is not JSON (${printParseErrorCode(code)})${help}`);
    },
  });
  return values;
}

function csvColumn(text: string, column: string, file: string): string[] {
  const { parse } = require('csv-parse/sync') as typeof import('csv-parse/sync');
  const [firstLine = ''] = text.trimStart().split('\n', 1);
  const delimiter = [',', '\t', ';'].find((mark) => firstLine.includes(mark)) ?? ',';
  let table: string[][];
  try {
    table = parse(text, { delimiter, trim: true, relax_column_count: true, skip_records_with_empty_values: true });
  } catch (error) {
    throw new StageFailure('parser-failure', `${file} is not CSV: ${(error as Error).message}`);
  }
  const [header = [], ...rows] = table;
  const width = (row: string[]): number => row.findLastIndex((cell) => cell !== '') + 1;
  if (rows.length === 0 || rows.some((row) => row.length < width(header)))
    throw new StageFailure('incomplete', `${file} is cut short`);
  if (rows.some((row) => width(row) > header.length)) {
    throw new StageFailure('parser-failure', `${file} has a row with more cells than its header`);
  }
  const indices = [...header.keys()].filter((index) => header[index] === column);
  return rows.flatMap((row) => indices.map((index) => row[index] ?? ''));
}
