import type { JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { nonDominated } from '../../experiment/front.js';
import type { Column, PageData } from '../data.js';
import { formatVerdict, STANDINGS } from '../standing.js';
import { counted, formatNumber, withUnit } from '../text.js';
import { axis, Chart, colour, Legend, tooltip, type Colour } from './chart.js';
import { numeric } from './filter.js';
import type { View } from './view.js';

interface Choice {
  column: Column;
  better: 'lower' | 'higher';
}

/** Above this many points, they are small and drawn in bulk. */
const CROWD = 500;

function choiceOf(column: Column): Choice {
  return { column, better: column.better ?? 'lower' };
}

function AxisPicker(props: {
  name: string;
  columns: Column[];
  choice: Choice;
  set(choice: Choice): void;
}): JSX.Element {
  const { name, columns, choice, set } = props;
  return (
    <span class="picker">
      <span class="muted">{name}</span>
      <select
        aria-label={`${name} axis`}
        value={columns.indexOf(choice.column)}
        onChange={(event) => set(choiceOf(columns[event.currentTarget.selectedIndex]!))}
      >
        {columns.map(({ label }, index) => (
          <option key={label} value={index}>
            {label}
          </option>
        ))}
      </select>
      <select
        aria-label={`Better on ${name}`}
        value={choice.better}
        onChange={(event) => set({ ...choice, better: event.currentTarget.value as Choice['better'] })}
      >
        <option value="lower">lower is better</option>
        <option value="higher">higher is better</option>
      </select>
    </span>
  );
}

/** The rows of each colour, the topmost last, and the front in these two columns alone. */
function arrange(
  data: PageData,
  visible: number[],
  axes: Choice[],
): { groups: Array<[Colour | 'baseline', number[]]>; edge: number[]; placed: number[] } {
  const placed = [...data.rows.keys()].filter((row) =>
    axes.every(({ column }) => !Number.isNaN(numeric(column.values[row]))),
  );
  const clean = placed.filter((row) => data.rows[row]!.standing === 'clean');
  const points = clean.map((row) =>
    axes.map(({ column, better }) => numeric(column.values[row]) * (better === 'lower' ? 1 : -1)),
  );
  const shown = new Set(visible);
  const shade = (row: number): Colour =>
    !shown.has(row) ? 'faint' : data.rows[row]!.isFront ? 'front' : data.rows[row]!.standing;
  const groups = (['faint', ...STANDINGS.toReversed(), 'front', 'baseline'] as const).map(
    (name): [typeof name, number[]] => [
      name,
      placed.filter((row) => (name === 'baseline' ? data.rows[row]!.isBaseline : shade(row) === name)),
    ],
  );
  return {
    groups: groups.filter(([, rows]) => rows.length > 0),
    edge: nonDominated(points).map((index) => clean[index]!),
    placed,
  };
}

function Plot({ view, visible, columns }: { view: View; visible: number[]; columns: Column[] }): JSX.Element {
  const { data, isDark, open } = view;
  const [x, setX] = useState(choiceOf(columns[0]!));
  const [y, setY] = useState(choiceOf(columns[1] ?? columns[0]!));
  const { groups, edge, placed } = useMemo(() => arrange(data, visible, [x, y]), [data, visible, x, y]);
  const position = (row: number): number[] => [x, y].map(({ column }) => numeric(column.values[row]));
  const title = ({ column }: Choice): string => withUnit(column.label, column.unit);
  const size = placed.length > CROWD ? 5 : 10;

  const option = (): Record<string, unknown> => ({
    grid: { left: 8, right: 20, top: 16, bottom: 8 },
    xAxis: { ...axis(), scale: true, name: title(x), nameLocation: 'middle', nameGap: 28 },
    yAxis: { ...axis(), scale: true, name: title(y), nameLocation: 'middle', nameGap: 44 },
    tooltip: tooltip(({ seriesIndex, dataIndex }) => {
      const row = groups[seriesIndex]![1][dataIndex]!;
      const values = [x, y].map((one) => `${title(one)}: ${formatNumber(numeric(one.column.values[row]))}`);
      return [data.rows[row]!.name, formatVerdict(data.rows[row]!), ...values];
    }),
    series: [
      ...groups.map(([name, rows]) => ({
        type: 'scatter',
        data: rows.map(position),
        large: true,
        largeThreshold: CROWD,
        progressive: 0,
        clip: false,
        z: 3,
        ...(name === 'baseline'
          ? { symbolSize: 22, itemStyle: { color: 'transparent', borderColor: colour('text'), borderWidth: 2 } }
          : {
              symbol: name === 'front' ? 'diamond' : name === 'violation' || name === 'failed' ? 'triangle' : 'circle',
              symbolSize: name === 'front' ? size * 1.6 : size,
              itemStyle: { color: colour(name), opacity: name === 'front' ? 1 : 0.8 },
            }),
      })),
      {
        type: 'line',
        data: edge.map(position),
        step: 'end',
        symbol: 'none',
        silent: true,
        z: 2,
        color: colour('front'),
      },
    ],
  });
  const names: Record<string, string> = { faint: 'filtered out', front: "on the study's front" };
  const missing = data.rows.length - placed.length;
  return (
    <>
      <div class="bar">
        <AxisPicker name="X" columns={columns} choice={x} set={setX} />
        <AxisPicker name="Y" columns={columns} choice={y} set={setY} />
      </div>
      <Chart
        label={`${title(y)} against ${title(x)}: ${counted(placed.length, 'point')}, ${formatNumber(edge.length)} on their front`}
        height={380}
        option={option}
        inputs={[groups, isDark]}
        onClick={({ seriesIndex, dataIndex }) => open({ row: groups[seriesIndex]![1][dataIndex], slot: y.column.slot })}
      />
      <Legend items={groups.toReversed().map(([name]) => [name, names[name] ?? name])} />
      <p class="muted">
        The line is the front of these two axes, among clean candidates.
        {missing > 0 && ` Not drawn, for lack of a value: ${counted(missing, 'candidate')}.`}
      </p>
    </>
  );
}

export function Scatter({ view, visible }: { view: View; visible: number[] }): JSX.Element {
  const { metrics, parameters } = view.data;
  const columns = useMemo(
    () => [...metrics, ...parameters].filter(({ values }) => values.some((value) => !Number.isNaN(numeric(value)))),
    [metrics, parameters],
  );
  return (
    <section>
      <h2>Trade-offs</h2>
      {columns.length > 0 ? (
        <Plot view={view} visible={visible} columns={columns} />
      ) : (
        <p class="muted">There are no numbers to plot.</p>
      )}
    </section>
  );
}
