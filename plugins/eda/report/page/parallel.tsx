import type { JSX } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import type { Value } from '../../store/record.js';
import type { Column, PageData } from '../data.js';
import { spread } from '../shortlist.js';
import { counted, formatNumber, plain, shorten } from '../text.js';
import { axis, Chart, colour, type Colour } from './chart.js';
import { numeric, type Test } from './filter.js';
import type { View } from './view.js';

const FIRST_AXES = { parameters: 5, all: 9 };
/** More lines than this make a solid block, and a slow one. A brush still selects among all. */
const MOST_LINES = { marked: 100, others: 500 };

interface Scale {
  column: Column;
  /** Where a value lies on the axis. What is missing lies below all numbers, so that no line seems to have one. */
  place(value: Value | null): number;
  option(): object;
}

function scaleOf(data: PageData, column: Column): Scale {
  if (!data.metrics.includes(column) && column.values.some((value) => typeof value !== 'number')) {
    const places = new Map([...new Set(column.values)].map((value, index) => [value, index]));
    const names = [...places.keys()].map((value) => shorten(plain(String(value ?? 'none')), 16));
    const option = (): object => ({ ...axis(String), type: 'category', data: names, boundaryGap: false });
    return { column, place: (value) => places.get(value)!, option };
  }
  const numbers = column.values.map(numeric).filter((value) => !Number.isNaN(value));
  const [least, most] = numbers.length > 0 ? [Math.min(...numbers), Math.max(...numbers)] : [0, 0];
  const span = most - least || Math.abs(most) || 1;
  const min = numbers.length < column.values.length ? least - span / 8 : least;
  const label = (value: number): string =>
    value === min && min < least ? 'none' : value < least || numbers.length === 0 ? '' : formatNumber(value);
  return {
    column,
    place: (value) => (Number.isNaN(numeric(value)) ? min : numeric(value)),
    option: () => ({
      ...axis(label),
      min,
      max: most > least ? most : most + span,
      minInterval: numbers.every(Number.isInteger) ? 1 : 0,
    }),
  };
}

interface Props {
  view: View;
  setBrushes(brushes: Map<Column, Test>): void;
}

export function Parallel({ view: { data, isDark, open }, setBrushes }: Props): JSX.Element | null {
  const all = [...data.parameters, ...data.metrics];
  const [chosen, setChosen] = useState(() =>
    [
      ...data.parameters.slice(0, FIRST_AXES.parameters),
      ...data.metrics.filter(({ label }) => !label.endsWith('.violations')),
    ].slice(0, FIRST_AXES.all),
  );
  const scales = useMemo(() => chosen.map((column) => scaleOf(data, column)), [data, chosen]);
  const brushes = useRef(new Map<Column, Test>());
  const lines = useMemo(() => {
    const rows = [...data.rows.keys()];
    const pick = (count: number, test: (row: PageData['rows'][number]) => unknown): number[] =>
      spread(
        rows.filter((row) => test(data.rows[row]!)),
        count,
      );
    return [
      ...pick(MOST_LINES.others / 2, (row) => row.standing !== 'clean' && !row.isBaseline),
      ...pick(MOST_LINES.others / 2, (row) => row.standing === 'clean' && !row.isFront && !row.isBaseline),
      ...pick(MOST_LINES.marked, (row) => row.isFront && !row.isBaseline),
      ...pick(1, (row) => row.isBaseline),
    ];
  }, [data]);
  if (chosen.length < 2 || data.rows.length < 2) return null;

  const option = (): Record<string, unknown> => {
    // Drawing anew drops the brushes.
    if (brushes.current.size > 0) setBrushes((brushes.current = new Map()));
    const shades = new Map<Colour, string>();
    const opacity = lines.length > 200 ? 0.18 : 0.65;
    return {
      parallel: { left: 70, right: 90, top: 46, bottom: 14 },
      parallelAxis: scales.map((scale, dim) => ({
        ...scale.option(),
        dim,
        id: String(dim),
        z: 3,
        name: `${shorten(plain(scale.column.label), 26)}\n${plain(scale.column.unit ?? '')}`,
        nameGap: 12,
        nameTextStyle: { color: colour('text'), fontSize: 11 },
        splitLine: { show: false },
        realtime: false,
        areaSelectStyle: { width: 24, color: colour('clean'), opacity: 0.35 },
      })),
      series: {
        type: 'parallel',
        progressive: 0,
        inactiveOpacity: 0.04,
        data: lines.map((row) => {
          const { isBaseline, isFront, standing } = data.rows[row]!;
          const shade = isBaseline ? 'text' : isFront ? 'front' : standing;
          if (!shades.has(shade)) shades.set(shade, colour(shade));
          return {
            value: scales.map(({ column, place }) => place(column.values[row]!)),
            lineStyle: { color: shades.get(shade), opacity: isBaseline ? 1 : opacity, width: isBaseline ? 2 : 1.3 },
          };
        }),
      },
    };
  };
  const brush = (id: string, intervals: number[][]): void => {
    const { column, place } = scales[Number(id)]!;
    const inside: Test = (value) =>
      intervals.some((ends) => place(value) >= Math.min(...ends) && place(value) <= Math.max(...ends));
    if (intervals.length > 0) brushes.current.set(column, inside);
    else brushes.current.delete(column);
    setBrushes(new Map(brushes.current));
  };
  const toggle = (column: Column): void => setChosen(all.filter((one) => chosen.includes(one) !== (one === column)));

  return (
    <section>
      <div class="bar">
        <h2>Parameters and metrics</h2>
        <span class="muted grow">
          Drag along an axis to select candidates; click it to undo that.
          {lines.length < data.rows.length &&
            ` ${counted(lines.length, 'line')} stand for all ${formatNumber(data.rows.length)}.`}
        </span>
      </div>
      <Chart
        label={`Parallel coordinates of ${chosen.map(({ label }) => label).join(', ')}. The table's filters select the same way.`}
        height={320}
        option={option}
        inputs={[scales, isDark]}
        onBrush={brush}
        onClick={({ dataIndex }) => open({ row: lines[dataIndex] })}
      />
      <details>
        <summary>
          Axes: {chosen.length} of {all.length}
        </summary>
        <div class="bar">
          {all.map((column) => (
            <label key={column.label}>
              <input
                type="checkbox"
                checked={chosen.includes(column)}
                disabled={chosen.length <= 2 && chosen.includes(column)}
                onChange={() => toggle(column)}
              />
              {column.label}
            </label>
          ))}
        </div>
      </details>
    </section>
  );
}
