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

/** So many attempts are in view. A slider moves through the others. */
const WINDOW = 30;
const LOAD_STEPS = 400;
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

/** How many attempts were running and queued, on average, in each step of the run. */
function loadOf(attempts: Attempt[], origin: number): Record<string, unknown> {
  const end = attempts.reduce((most, { times }) => Math.max(most, times[2]), origin + 1);
  const step = (end - origin) / LOAD_STEPS;
  const series = (['faint', 'clean'] as const).map((shade, phase) => {
    const sums = new Float64Array(LOAD_STEPS);
    for (const { times } of attempts) {
      const [from, to] = [(times[phase]! - origin) / step, (times[phase + 1]! - origin) / step];
      for (let at = Math.floor(from); at < Math.min(to, LOAD_STEPS); at++)
        sums[at]! += Math.min(to, at + 1) - Math.max(from, at);
    }
    const data = [...sums].map((sum, at) => [at * step, sum]);
    return {
      type: 'line',
      data,
      yAxisIndex: 1 - phase,
      symbol: 'none',
      silent: true,
      color: colour(shade),
      ...(phase === 0 && { areaStyle: {} }),
    };
  });
  return {
    grid: { left: 8, right: 8, top: 28, bottom: 4 },
    xAxis: { ...axis(clock), max: end - origin },
    yAxis: ['running', 'queued'].map((name) => ({
      ...axis(),
      name,
      minInterval: 1,
      splitNumber: 2,
      splitLine: { show: false },
    })),
    series,
  };
}

function waterfallOf(attempts: Attempt[], origin: number): Record<string, unknown> {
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
  return {
    grid: { left: 8, right: 24, top: 4, bottom: 4 },
    xAxis: { ...axis(clock), scale: true },
    yAxis: {
      type: 'category',
      inverse: true,
      data: [...attempts.keys()],
      ...axis((row) => shorten(nameOf(attempts[row]!), 48)),
    },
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

function Run({ view: { isDark, open }, attempts }: { view: View; attempts: Attempt[] }): JSX.Element {
  const [first, setFirst] = useState(0);
  const origin = attempts.reduce((least, { times }) => Math.min(least, times[0]), Infinity);
  const shown = attempts.slice(first, first + WINDOW);
  const retries = attempts.filter(({ kind }) => kind === 'retry').length;
  return (
    <>
      {attempts.length > WINDOW && (
        <>
          <Chart
            label="Attempts running and queued over time"
            height={130}
            option={() => loadOf(attempts, origin)}
            inputs={[isDark]}
          />
          <label class="bar">
            Attempts {formatNumber(first + 1)}–{formatNumber(first + shown.length)}
            <input
              type="range"
              class="grow"
              max={attempts.length - WINDOW}
              value={first}
              onInput={(event) => setFirst(event.currentTarget.valueAsNumber)}
            />
          </label>
        </>
      )}
      <Chart
        label={`Timeline of ${counted(attempts.length, 'attempt')}; retries: ${formatNumber(retries)}`}
        height={40 + 17 * shown.length}
        option={() => waterfallOf(shown, origin)}
        inputs={[isDark, first]}
        onClick={({ dataIndex }) => open({ record: shown[dataIndex]!.id })}
      />
      <Legend items={SHADES} />
    </>
  );
}

export function Timeline({ view }: { view: View }): JSX.Element {
  const element = useRef<HTMLElement>(null);
  const [runs, setRuns] = useState<Attempt[][]>();
  const [chosen, choose] = useState(0);
  useFirstSight(element, async () => setRuns(byRun(await loadAttempts())));
  return (
    <section ref={element}>
      <div class="bar">
        <h2>Timeline</h2>
        <span class="muted grow">
          {runs?.length === 0 ? 'No tool was tried.' : 'What was reused is in an earlier run.'}
        </span>
        <select
          aria-label="Run"
          hidden={runs?.length === 0}
          value={chosen}
          onChange={(event) => choose(event.currentTarget.selectedIndex)}
        >
          {runs?.map((run, index) => (
            <option key={index} value={index}>
              {new Date(run[0]!.times[0]).toLocaleString()}: {counted(run.length, 'attempt')}
            </option>
          ))}
        </select>
      </div>
      {runs?.[chosen] && <Run key={chosen} view={view} attempts={runs[chosen]} />}
    </section>
  );
}
