import type { JSX } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import type { Column, PageData } from '../data.js';
import { formatVerdict } from '../standing.js';
import { Details } from './details.js';
import { parseFilter, type Test } from './filter.js';
import { Causes, Cost, Funnel, Heading } from './overview.js';
import { Parallel } from './parallel.js';
import { Scatter } from './scatter.js';
import { Table } from './table.js';
import { Timeline } from './timeline.js';
import type { Focus, View } from './view.js';

const prefersDark = matchMedia('(prefers-color-scheme: dark)');

function narrow(rows: number[], tests: Array<[Column, Test]>): number[] {
  return tests.length === 0 ? rows : rows.filter((row) => tests.every(([{ values }, test]) => test(values[row]!)));
}

function labelColumns({ rows }: PageData): [Column, Column] {
  const standings = rows.map(
    (row) => (row.isFront ? 'front' : formatVerdict(row)) + (row.isBaseline ? ', baseline' : ''),
  );
  return [
    { label: 'Candidate', values: rows.map(({ name }) => name) },
    { label: 'Standing', values: standings },
  ];
}

export function App({ data }: { data: PageData }): JSX.Element {
  const [isDark, setDark] = useState(prefersDark.matches);
  const [focus, open] = useState<Focus>();
  const [filters, setFilters] = useState(new Map<Column, string>());
  const [brushes, setBrushes] = useState(new Map<Column, Test>());
  const [clearings, setClearings] = useState(0);
  useEffect(() => prefersDark.addEventListener('change', ({ matches }) => setDark(matches)), []);
  document.documentElement.dataset.theme = isDark ? 'dark' : 'light';

  const labels = useMemo(() => labelColumns(data), [data]);
  const filtered = useMemo(
    () =>
      narrow(
        [...data.rows.keys()],
        [...filters].map(([column, text]) => [column, parseFilter(text)]),
      ),
    [data, filters],
  );
  const visible = useMemo(() => narrow(filtered, [...brushes]), [filtered, brushes]);
  const clear = (): void => {
    setFilters(new Map());
    setBrushes(new Map());
    setClearings(clearings + 1);
  };

  const view: View = { data, isDark, open };
  return (
    <main>
      <Heading data={data}>
        <button onClick={() => setDark(!isDark)}>{isDark ? 'Light' : 'Dark'} theme</button>
      </Heading>
      <div class="columns">
        <Scatter view={view} visible={visible} />
        <div>
          <Funnel view={view} />
          <Cost data={data} />
        </div>
      </div>
      <Causes view={view} />
      <Parallel key={clearings} view={view} setBrushes={setBrushes} />
      <Table
        view={view}
        labels={labels}
        visible={visible}
        filters={filters}
        setFilters={setFilters}
        clear={visible.length < data.rows.length ? clear : undefined}
      />
      <Timeline view={view} />
      {focus && <Details view={view} focus={focus} close={() => open(undefined)} />}
    </main>
  );
}
