import { parse } from 'csv-parse/sync';
import { StageFailure, type Returned } from '../tool.js';
import { readNumber, type Exact } from './units.js';

export type Row = Readonly<Record<string, string | undefined>>;

/** A report of CACTI or SCALE-Sim, whose cells are padded and each followed by a comma. It has at least one row. */
export function readPaddedCsv(returned: Returned, path: string): Row[] {
  const options = { bom: true, trim: true, quote: false, skip_empty_lines: true, relax_column_count: true };
  const [names = [], ...rows]: string[][] = parse(returned.text(path), options);
  if (rows.length === 0) throw new StageFailure('incomplete', `${path} has no row of results`);
  return rows.map((cells, index) => {
    if (cells.length < names.length) throw new StageFailure('incomplete', `row ${index + 1} of ${path} is cut short`);
    return Object.fromEntries(names.map((name, column) => [name, cells[column]]));
  });
}

/** A cell that must hold a number. */
export function numberIn(row: Row, column: string, path: string): Exact {
  const cell = row[column];
  if (cell === undefined) throw new StageFailure('parser-failure', `${path} has no column "${column}"`);
  const value = readNumber(cell);
  if (value === undefined) throw new StageFailure('tool-failure', `"${column}" in ${path} is "${cell}", not a number`);
  return value;
}
