import { styleText } from 'node:util';
import stringWidth from 'fast-string-width';
import { wrapAnsi } from 'fast-wrap-ansi';
import type { Summary } from '../harness/summary.js';
import { causesOf, causeTitle, decisiveLines, nextCommand } from './causes.js';
import { shownValue, varyingParameters } from './columns.js';
import { formatRequests, shortlistOf, type Row } from './shortlist.js';
import type { ReportSource } from './source.js';
import { formatCounts, formatVerdict, funnelOf, type Standing } from './standing.js';
import { budgetName, budgetUse, counted, formatNumber, plain, plainLines, shorten } from './text.js';

export interface TerminalOptions {
  /** The folder of results, as it should be printed. */
  results: string;
  columns: number;
  color: boolean;
}

export type Style = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan';

interface Column {
  /** Two lines of header, then the rows. */
  cells: string[];
  width: number;
  isText: boolean;
}

const MOST_ITEMS = 5;
const MOST_REASON_LINES = 4;
const LONGEST_LINE = 300;
const GAP = 2;
const STYLES: Record<Standing, Style | undefined> = {
  clean: undefined,
  violation: 'yellow',
  failed: 'red',
  'over-budget': 'red',
  blocked: 'dim',
  gated: 'dim',
};

export function paint({ color }: Pick<TerminalOptions, 'color'>, style: Style | undefined, text: string): string {
  return color && style ? styleText(style, text, { validateStream: false }) : text;
}

export function wrap({ columns }: Pick<TerminalOptions, 'columns'>, text: string, indent = ''): string[] {
  return wrapAnsi(plain(text), Math.max(columns - indent.length, 10), { hard: true })
    .split('\n')
    .map((line) => indent + line);
}

function column(header: string, unit: string | undefined, cells: string[], isText = false): Column {
  const all = [header, unit ?? '', ...cells].map(plain);
  return { cells: all, width: Math.max(...all.map((cell) => stringWidth(cell))), isText };
}

function widthOf(columns: Column[]): number {
  return columns.reduce((sum, { width }) => sum + width + GAP, 0);
}

function fit(cell: string, { width, isText }: Column): string {
  if (stringWidth(cell) > width) cell = `${wrapAnsi(cell, width - 1, { hard: true, wordWrap: false }).split('\n')[0]}…`;
  const padding = ' '.repeat(Math.max(0, width - stringWidth(cell)));
  return isText ? cell + padding : padding + cell;
}

/** Names, or where they are long and the parameters tell candidates apart in less room, the parameters. */
function identify(summary: Summary, rows: Row[], room: number): Column[] {
  const candidates = rows.map(({ candidate }) => candidate);
  const names = column(
    'candidate',
    '',
    candidates.map(({ name }) => name),
    true,
  );
  if (names.width + GAP <= room) return [names];
  const varying = varyingParameters({ ...summary, candidates }).filter((name) => !summary.parameters[name]!.derived);
  const parameters = varying.map((name) =>
    column(
      name,
      summary.parameters[name]!.unit,
      candidates.map((one) => String(one.parameters[name] ?? '')),
    ),
  );
  const distinct = new Set(candidates.map((one) => JSON.stringify(varying.map((name) => one.parameters[name]))));
  const serves = varying.length > 0 && distinct.size === candidates.length && widthOf(parameters) <= room;
  if (serves) return parameters;
  // Cut short, long names would all read alike. Their values do not.
  const values = candidates.map((one) => varying.map((name) => one.parameters[name]).join());
  const brief =
    varying.length > 0 && distinct.size === candidates.length ? column(varying.join(), '', values, true) : names;
  return [{ ...brief, width: Math.min(brief.width, Math.max(room - GAP, 2)) }];
}

function table(summary: Summary, options: TerminalOptions): string[] {
  const { rows, caption, columns } = shortlistOf(summary);
  if (rows.length === 0) return [];
  const standing = column(
    'standing',
    '',
    rows.map(({ verdict }) => formatVerdict(verdict)),
    true,
  );
  standing.width = Math.min(standing.width, Math.ceil(options.columns / 3));
  const metrics = columns.map((one) =>
    column(
      one.label,
      one.unit,
      rows.map(({ candidate }) => formatNumber(shownValue(one, candidate) ?? '-')),
    ),
  );
  const marks = rows.map(({ onFront, isBaseline }) => (onFront ? '*' : '') + (isBaseline ? 'b' : ''));
  const margin = Math.max(...marks.map((mark) => mark.length)) + 1;
  const room = options.columns - margin - standing.width;
  const shown = identify(summary, rows, Math.max(room - widthOf(metrics.slice(0, 2)), Math.floor(room / 3)));
  const fixed = shown.length;
  for (const metric of metrics) if (widthOf([...shown, metric]) <= room) shown.push(metric);
  const hidden = metrics.length - (shown.length - fixed);

  const line = (index: number, mark = ''): string =>
    (
      mark.padEnd(margin) + [...shown, standing].map((one) => fit(one.cells[index]!, one)).join(' '.repeat(GAP))
    ).trimEnd();
  const notes = [
    rows.some(({ onFront }) => onFront) && '* best trade-off (Pareto front)',
    rows.some(({ isBaseline }) => isBaseline) && 'b baseline',
    hidden > 0 && `${counted(hidden, 'more metric')} in results.csv`,
  ].filter(Boolean);
  return [
    ...(caption ? wrap(options, `${caption}:`) : []),
    paint(options, 'bold', line(0)),
    ...(line(1) ? [paint(options, 'dim', line(1))] : []),
    ...rows.map(({ onFront, verdict }, index) =>
      paint(options, onFront ? 'green' : STYLES[verdict.standing], line(index + 2, marks[index])),
    ),
    ...(notes.length > 0 ? wrap(options, notes.join('; ')).map((text) => paint(options, 'dim', text)) : []),
  ];
}

function funnel(summary: Summary, options: TerminalOptions): string[] {
  const steps = funnelOf(summary);
  const width = Math.max(...steps.map(({ stage }) => stage.length));
  return steps.flatMap(({ stage, counts }) => wrap(options, `${stage.padEnd(width)}  ${formatCounts(counts)}`));
}

function problems(source: ReportSource, options: TerminalOptions): string[][] {
  const causes = causesOf(source.summary, source);
  const blocks = causes.slice(0, MOST_ITEMS).map((cause) => {
    const others = cause.count > 1 ? ` and ${counted(cause.count - 1, 'other')}` : '';
    const title = wrap(options, `${causeTitle(cause)} in ${shorten(cause.candidate.name, LONGEST_LINE)}${others}`);
    const reason = plainLines(cause.result.reason ?? '')
      .filter(Boolean)
      .slice(0, MOST_REASON_LINES);
    return [
      ...title.map((line) => paint(options, cause.isViolation ? 'yellow' : 'red', line)),
      ...reason.flatMap((line) => wrap(options, shorten(line, LONGEST_LINE), '  ')),
      ...decisiveLines(source, cause).flatMap((line) => wrap(options, shorten(line, LONGEST_LINE), '  | ')),
      // Never wrapped, so that it can be copied.
      `  Next: ${paint(options, 'cyan', nextCommand(source.summary.study, cause))}`,
    ];
  });
  const more = causes.length - blocks.length;
  return more > 0 ? [...blocks, wrap(options, `${counted(more, 'more cause')} in report.html`)] : blocks;
}

function ending(summary: Summary, options: TerminalOptions): string[] {
  const warnings = summary.warnings.slice(0, MOST_ITEMS);
  const more = summary.warnings.length - warnings.length;
  if (more > 0) warnings.push(`${formatNumber(more)} more in summary.json`);
  const budget = summary.budget.map((line) => `${budgetName(line)} ${budgetUse(line)}`);
  const verdict = `${summary.study} ${summary.passed ? 'passed' : 'failed'}${summary.reason ? `: ${summary.reason}` : '.'}`;
  return [
    ...warnings.flatMap((text) => wrap(options, `Warning: ${text}`)).map((line) => paint(options, 'yellow', line)),
    ...wrap(options, formatRequests(summary)),
    ...(budget.length > 0 ? wrap(options, `Budget: ${budget.join('; ')}.`) : []),
    `Results are in ${paint(options, 'cyan', plain(options.results))} (open report.html).`,
    ...wrap(options, verdict).map((line) => paint(options, summary.passed ? 'green' : 'red', line)),
  ];
}

/** What is printed at the end of a run, with a final newline. Its length does not grow with the study. */
export function formatRun(source: ReportSource, options: TerminalOptions): string {
  const { summary } = source;
  const blocks = [
    table(summary, options),
    funnel(summary, options),
    ...problems(source, options),
    ending(summary, options),
  ];
  return `${blocks
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.join('\n'))
    .join('\n\n')}\n`;
}
