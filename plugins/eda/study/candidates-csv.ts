import { parse } from 'csv-parse/sync';
import type { Scalar } from '../../../tools/options.js';
import { errorAt, lookalike, UserError } from './errors.js';
import { count, LIMITS, readUserFile } from './limits.js';
import { fromText, isNumeric, type Fail, type Parameter } from './values.js';

export interface Row {
  values: Record<string, Scalar>;
  fail: Fail;
}

/** `1,5` and `1.234,5`: a decimal comma or a thousands separator, and nothing says which. */
const GROUPED_NUMBER = /^[+-]?\d+([,'’\s]\d+|\.\d{3}(?=[.,]))+([.,]\d+)?\s*[A-Za-z]*$/;
const THOUSANDS_OR_DECIMAL = /^[+-]?[1-9]\d{0,2}\.\d{3}$/;

/** The rows of a CSV file. `known` has the declared parameters, and the names that the rest of the study mentions. */
export function readCandidateRows(
  path: string,
  file: string,
  declared: ReadonlyMap<string, Parameter>,
  mentioned: ReadonlySet<string>,
): Row[] {
  const text = readUserFile(path, file, LIMITS.csvBytes);
  const lines = text.split(/\r\n|\r|\n/);
  if (lines.length > LIMITS.candidates + 1_000) {
    throw new UserError(`${file}: more rows than the limit of ${count(LIMITS.candidates)} candidates`);
  }
  const at =
    (line: number): Fail =>
    (message) =>
      errorAt({ file, line, text: lines[line - 1] }, message);
  const known = [...declared.keys(), ...mentioned];
  const nameOf = (cell: string): string | undefined => {
    const plain = cell.trim().replace(/[\s-]+/g, '_');
    return known.find((name) => name === plain) ?? known.find((name) => name.toLowerCase() === plain.toLowerCase());
  };
  const header = findHeader(lines, nameOf);
  if (!header) {
    const first = lines.findIndex((line) => line.trim() !== '') + 1;
    throw first
      ? at(first)('no header line names a parameter that the study uses')
      : new UserError(`${file}: the file is empty`);
  }
  const records: Array<{ cells: string[]; line: number }> = [];
  try {
    parse(lines.slice(header.index).join('\n'), {
      delimiter: header.delimiter,
      record_delimiter: '\n',
      relax_column_count: true,
      trim: true,
      on_record: (cells: string[], { lines: line }) => {
        if (cells.some((cell) => cell.trim() !== '')) records.push({ cells, line: line + header.index });
        return null;
      },
    });
  } catch (error) {
    const { message, lines: line = 1 } = error as Error & { lines?: number };
    throw at(line + header.index)(message.replace(/ at line \d+/, ''));
  }
  const [head, ...rows] = records;
  const names = (head?.cells ?? []).map((cell) => {
    const name = nameOf(cell);
    if (cell === '' || name) return name;
    const near = lookalike(cell, [...declared.keys()]);
    const help = near ? `Did you mean "${near}"?` : 'Use it in a stage, list it in `params`, or remove the column.';
    throw at(header.index + 1)(`the study uses no parameter "${cell}". ${help}`);
  });
  const twice = names.find((name, index) => name && names.indexOf(name) < index);
  if (twice) throw at(header.index + 1)(`two columns are named ${twice}`);
  if (rows.length === 0) throw at(header.index + 1)('no row follows the header');

  const firstValues = new Map<string, Scalar>();
  return rows.map(({ cells, line }) => {
    const fail = at(line);
    const values: Record<string, Scalar> = {};
    if (cells.some((cell, index) => cell !== '' && !names[index]))
      throw fail('this row has a value in a column without a name');
    for (const [index, name] of names.entries()) {
      if (!name) continue;
      const cell = cells[index]?.trim();
      const parameter = declared.get(name) ?? {};
      if (!cell) throw fail(`no value for ${name}`);
      const ambiguous = GROUPED_NUMBER.test(cell) || (header.delimiter === ';' && THOUSANDS_OR_DECIMAL.test(cell));
      if (ambiguous && !parameter.values?.includes(cell)) {
        throw fail(
          `"${cell}" may have a decimal comma or a thousands separator. Write it like 1500 or 1.5, between commas.`,
        );
      }
      const value = fromText(cell, parameter, fail);
      const first = firstValues.get(name) ?? value;
      if (isNumeric(first) !== isNumeric(value) && !parameter.values) {
        throw fail(`${name} mixes numbers and text: "${first}" and "${cell}". If that is meant, list its \`values\`.`);
      }
      firstValues.set(name, first);
      values[name] = value;
    }
    return { values, fail };
  });
}

/** The line among the first ones that names the most parameters. What stands above it is a title. */
function findHeader(
  lines: string[],
  nameOf: (cell: string) => string | undefined,
): { index: number; delimiter: string } | undefined {
  let best: { index: number; delimiter: string; named: number } | undefined;
  for (const [index, line] of lines.slice(0, 20).entries()) {
    for (const delimiter of [',', ';', '\t', '|']) {
      const named = new Set(line.split(delimiter).flatMap((cell) => nameOf(cell.replaceAll('"', '')) ?? [])).size;
      if (named > (best?.named ?? 0)) best = { index, delimiter, named };
    }
  }
  return best;
}
