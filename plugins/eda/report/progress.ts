import { endedIn, type Progress, type StageProgress } from '../harness/progress.js';
import { paint, wrap, type Style, type TerminalOptions } from './terminal.js';
import { budgetLeft, formatDuration, formatNumber, shorten } from './text.js';

export interface Screen extends Pick<TerminalOptions, 'columns' | 'color'> {
  rows: number;
}

const COUNTS: Array<[name: Exclude<keyof StageProgress, 'stage'>, header: string, style?: Style]> = [
  ['done', 'done', 'green'],
  ['reused', 'reused'],
  ['running', 'run', 'cyan'],
  ['seat', 'seat', 'yellow'],
  ['gated', 'gated'],
  ['blocked', 'blocked'],
  ['failed', 'failed', 'red'],
];
const [SHORTEST_NAME, LONGEST_NAME] = [5, 24];
const [SHORTEST_BAR, LONGEST_BAR] = [8, 20];

function seconds(ms: number): string {
  return formatDuration(Math.max(1, Math.round(ms / 1000)) * 1000);
}

function timing({ study, elapsedMs, leftMs, atLeast }: Progress): string {
  const left = leftMs === undefined ? '' : `, ${atLeast ? 'at least' : 'about'} ${seconds(leftMs)} to go`;
  return `${study}: ${seconds(elapsedMs)}${left}`;
}

function budget(progress: Progress): string[] {
  return progress.budget.length > 0 ? [`Budget left: ${progress.budget.map(budgetLeft).join(', ')}`] : [];
}

/** The whole run in one line, for a log. */
export function progressLine(progress: Progress): string {
  const sum = (count: (stage: StageProgress) => number): string =>
    formatNumber(progress.stages.reduce((total, stage) => total + count(stage), 0));
  const counts = COUNTS.flatMap(([name]) => {
    const count = sum((stage) => stage[name]);
    return count === '0' ? [] : `${count} ${name === 'seat' ? 'waiting for a seat' : name}`;
  });
  const ended = `${sum(endedIn)} of ${sum(({ total }) => total)} ended${counts.length > 0 ? ` (${counts.join(', ')})` : ''}`;
  return [timing(progress), ended, ...budget(progress)].join('. ');
}

/** The funnel as a table that fits the screen. Where there are too many stages, the busy ones are shown. */
export function progressFrame(progress: Progress, screen: Screen): string[] {
  const { stages } = progress;
  // A line that fills the last column wraps on some terminals.
  const room = { columns: screen.columns - 1 };
  const columns = [
    ...COUNTS.filter(([name]) => stages.some((stage) => stage[name] > 0) || name === 'done' || name === 'running').map(
      ([name, header, style]) => ({ header, style, cell: (stage: StageProgress) => stage[name] }),
    ),
    { header: 'of', style: undefined, cell: ({ total }: StageProgress) => total },
  ].map((one) => ({
    ...one,
    width: Math.max(one.header.length, ...stages.map((stage) => `${one.cell(stage)}`.length)),
  }));
  const free = columns.reduce((rest, { width }) => rest - width - 1, room.columns);
  const head = wrap(room, timing(progress)).map((line) => paint(screen, 'bold', line));
  const foot = budget(progress).flatMap((line) => wrap(room, line));
  const most = screen.rows - head.length - foot.length - 3;
  if (free < SHORTEST_NAME || most < 1)
    return wrap(room, progressLine(progress)).slice(0, Math.max(1, screen.rows - 1));

  const nameWidth = Math.min(free, LONGEST_NAME, Math.max(SHORTEST_NAME, ...stages.map(({ stage }) => stage.length)));
  const gap = free - nameWidth >= columns.length ? 2 : 1;
  const barWidth = Math.min(LONGEST_BAR, free - nameWidth - (gap - 1) * columns.length - 2);
  const row = (stage: StageProgress): string => {
    const cells = columns.map(({ cell, width, style }) =>
      paint(screen, cell(stage) ? style : 'dim', String(cell(stage) || '-').padStart(width + gap)),
    );
    const filled = Math.floor((barWidth * endedIn(stage)) / Math.max(1, stage.total));
    const bar =
      barWidth < SHORTEST_BAR ? '' : `  ${'█'.repeat(filled)}${paint(screen, 'dim', '░'.repeat(barWidth - filled))}`;
    return shorten(stage.stage, nameWidth).padEnd(nameWidth) + cells.join('') + bar;
  };
  const urgency = (stage: StageProgress): number =>
    stage.running + stage.seat > 0 ? 2 : endedIn(stage) < stage.total ? 1 : 0;
  const shown = new Set(stages.toSorted((a, b) => urgency(b) - urgency(a)).slice(0, most));
  return [
    ...head,
    paint(
      screen,
      'dim',
      'stage'.padEnd(nameWidth) + columns.map(({ header, width }) => header.padStart(width + gap)).join(''),
    ),
    ...stages.filter((stage) => shown.has(stage)).map(row),
    ...(shown.size < stages.length ? [paint(screen, 'dim', `and ${stages.length - shown.size} more`)] : []),
    ...foot,
  ];
}
