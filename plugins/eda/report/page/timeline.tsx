import type { CustomSeriesRenderItem } from 'echarts';
import type { JSX } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { isReturn } from '../../store/record.js';
import type { Attempt } from '../data.js';
import { counted, formatDuration, formatNumber, plain, shorten } from '../text.js';
import { axis, Chart, colour, Legend, tooltip, useFirstSight, type Colour } from './chart.js';
import { loadAttempts } from './load.js';
import type { View } from './view.js';

type Bar = { type: 'rect'; shape: Record<'x' | 'y' | 'width' | 'height', number>; style: { fill?: string } };

/** So many attempts are in view at first. A slider moves through the others. */
const WINDOW = 100;
const MOST_NAMED = 40;
const SHADES: Array<[Colour, string]> = [
  ['faint', 'queued'],
  ['clean', 'returned'],
  ['violation', 'violation'],
  ['failed', 'failed'],
  ['retry', 'retry that returned'],
];

function shadeOf({ outcome, kind }: Attempt): Colour {
  return !isReturn(outcome) ? 'failed' : kind === 'retry' ? 'retry' : outcome === 'violation' ? 'violation' : 'clean';
}

function nameOf({ stage, candidate, kind }: Attempt): string {
  return `${stage}${kind === 'initial' ? '' : ` (${kind})`} · ${plain(candidate)}`;
}

/** `1:02:03.5`: far into a run, rounded durations would all read the same. */
function clock(ms: number): string {
  const [minutes, seconds] = [Math.floor(ms / 60_000) % 60, (ms % 60_000) / 1000];
  const padded = [minutes, seconds].map((part) => (part < 10 ? `0${part}` : part));
  return [Math.floor(ms / 3_600_000), ...padded].join(':');
}

/** The attempts of each run as they started, the latest run first. */
function byRun(all: Attempt[]): Attempt[][] {
  const runs = new Map<string, Attempt[]>();
  for (const attempt of all.filter(({ kind }) => kind !== 'reparse').sort((a, b) => a.times[1] - b.times[1])) {
    if (!runs.get(attempt.run)?.push(attempt)) runs.set(attempt.run, [attempt]);
  }
  return [...runs.values()].reverse();
}

function chartOf(attempts: Attempt[]): Record<string, unknown> {
  const origin = attempts.reduce((least, { times }) => Math.min(least, times[0]), Infinity);
  const fills = new Map(SHADES.map(([shade]) => [shade, colour(shade)]));
  const renderItem: CustomSeriesRenderItem = (_, api) => {
    const row = Number(api.value(3));
    const [queued, started, ended] = [0, 1, 2].map((index) => api.coord([api.value(index), row]));
    const height = Math.max((api.size!([0, 1]) as number[])[1]! * 0.7, 1);
    const bar = ([from, y]: number[], [to]: number[], shade: Colour, least: number): Bar => ({
      type: 'rect',
      shape: { x: from!, y: y! - height / 2, width: Math.max(to! - from!, least), height },
      style: { fill: fills.get(shade) },
    });
    return {
      type: 'group',
      children: [bar(queued!, started!, 'faint', 0), bar(started!, ended!, shadeOf(attempts[row]!), 2)],
    };
  };
  const isLong = attempts.length > WINDOW;
  return {
    grid: { left: 8, right: isLong ? 56 : 24, top: 4, bottom: 4 },
    xAxis: { ...axis(clock), scale: true },
    yAxis: {
      type: 'category',
      inverse: true,
      show: attempts.length <= MOST_NAMED,
      data: [...attempts.keys()],
      ...axis((row) => shorten(nameOf(attempts[row]!), 48)),
    },
    dataZoom: isLong
      ? [
          {
            type: 'slider',
            yAxisIndex: 0,
            endValue: WINDOW,
            maxValueSpan: 20 * WINDOW,
            showDataShadow: false,
            showDetail: false,
            brushSelect: false,
          },
        ]
      : [],
    tooltip: tooltip(({ dataIndex }) => {
      const attempt = attempts[dataIndex]!;
      const [queued, started, ended] = attempt.times;
      return [
        nameOf(attempt),
        `${attempt.outcome}: queued ${formatDuration(started - queued)}, ran ${formatDuration(ended - started)}`,
      ];
    }),
    series: {
      type: 'custom',
      renderItem,
      progressive: 0,
      encode: { x: [0, 1, 2], y: 3 },
      data: attempts.map(({ times }, row) => [...times.map((time) => time - origin), row]),
    },
  };
}

function Runs({ view: { isDark, open }, runs }: { view: View; runs: Attempt[][] }): JSX.Element {
  const [chosen, choose] = useState(0);
  const attempts = runs[chosen];
  if (!attempts) return <p class="muted">No tool was tried.</p>;
  const retries = attempts.filter(({ kind }) => kind === 'retry').length;
  return (
    <>
      <div class="bar">
        <span class="muted grow">
          One row for each attempt. {attempts.length > WINDOW && 'The slider moves through them. '}Reused returns are in
          earlier runs.
        </span>
        <select aria-label="Run" value={chosen} onChange={(event) => choose(event.currentTarget.selectedIndex)}>
          {runs.map((run, index) => (
            <option key={index} value={index}>
              {new Date(run[0]!.times[0]).toLocaleString()}: {counted(run.length, 'attempt')}
            </option>
          ))}
        </select>
      </div>
      <Chart
        key={chosen}
        label={`Timeline of ${counted(attempts.length, 'attempt')}; retries: ${formatNumber(retries)}`}
        height={attempts.length <= MOST_NAMED ? 40 + 18 * attempts.length : 420}
        option={() => chartOf(attempts)}
        inputs={[isDark]}
        onClick={({ dataIndex }) => open({ record: attempts[dataIndex]!.id })}
      />
      <Legend items={SHADES} />
    </>
  );
}

export function Timeline({ view }: { view: View }): JSX.Element {
  const element = useRef<HTMLElement>(null);
  const [runs, setRuns] = useState<Attempt[][]>();
  useFirstSight(element, async () => setRuns(byRun(await loadAttempts())));
  return (
    <section ref={element}>
      <h2>Timeline</h2>
      {runs ? (
        <Runs view={view} runs={runs} />
      ) : (
        <p class="muted" tabIndex={0}>
          Loading…
        </p>
      )}
    </section>
  );
}
