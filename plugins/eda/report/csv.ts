import { csvFormatValue } from 'd3-dsv';
import { paretoFront } from '../experiment/front.js';
import type { CandidateResult, Summary } from '../harness/summary.js';
import type { Value } from '../store/record.js';
import { columnsOf, slotsOf, type MetricColumn } from './columns.js';
import { verdictOf } from './standing.js';
import { plain, withUnit } from './text.js';

type Cell = Value | undefined;
type Column = [header: string, cell: (candidate: CandidateResult) => Cell];

/** Where a cell starts for a spreadsheet, also for one that splits at semicolons. A negative number is no formula. */
const FORMULA = /(^|;)(?=[\s"]*[=+\-@＝＋－＠])(?!-\d+$)/g;

function field(cell: Cell): string {
  if (typeof cell !== 'string') return cell === undefined ? '' : String(cell);
  const text = plain(cell);
  return csvFormatValue(/^\W|;/.test(text) ? text.replace(FORMULA, "$1'") : text);
}

function metricColumn({ label, unit, metric }: MetricColumn): Column {
  return [withUnit(label, unit), (candidate) => metric(candidate)?.value];
}

/** One row a candidate, with exact values. The fixed headers have a space, so that no parameter is named like one. */
export function resultsCsv(summary: Summary): string {
  const stages = Object.keys(summary.stages);
  const slots = slotsOf(summary);
  const { objectives } = columnsOf(summary, slots);
  const front = new Set(paretoFront(summary));
  const columns: Column[] = [
    ['candidate name', ({ name }) => name],
    ['candidate id', ({ id }) => id],
    ...Object.entries(summary.parameters).map(([name, { unit }]): Column => {
      return [withUnit(name, unit), ({ parameters }) => parameters[name]];
    }),
    ['overall standing', (candidate) => verdictOf(candidate, stages).standing],
    ...(objectives.length > 0 ? [['on front', (candidate) => front.has(candidate)] satisfies Column] : []),
    ...objectives.filter(({ origin }) => !origin).map(metricColumn),
    ...slots.flatMap(({ label, result, metrics }): Column[] => [
      [`${label}.outcome`, (candidate) => result(candidate)?.outcome],
      ...metrics.map(metricColumn),
    ]),
    ['overall reason', (candidate) => verdictOf(candidate, stages).result?.reason],
  ];
  const fields = columns.map(([header]) => field(header));
  const lines = [fields.join(',')];
  // Most cells equal the one above, whose field is kept.
  const above: Cell[] = columns.map(([header]) => header);
  for (const candidate of summary.candidates) {
    for (let index = 0; index < columns.length; index++) {
      const cell = columns[index]![1](candidate);
      if (cell !== above[index]) fields[index] = field((above[index] = cell));
    }
    lines.push(fields.join(','));
  }
  return `${lines.join('\n')}\n`;
}
