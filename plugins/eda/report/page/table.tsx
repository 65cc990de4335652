import type { JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Column } from '../data.js';
import { counted, formatNumber, plain } from '../text.js';
import { sortRows, type Order } from './filter.js';
import type { View } from './view.js';

const PAGE = 50;
const MOVES: Record<string, [down: number, right: number]> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

/** The cells are one stop for the Tab key, and the arrows move among them. */
function moveFocus(event: KeyboardEvent): void {
  const [move, cell] = [MOVES[event.key], (event.target as HTMLElement).closest('td')];
  if (!move || !cell) return;
  const row = cell.parentElement as HTMLTableRowElement;
  const { rows } = row.parentElement as HTMLTableSectionElement;
  rows[row.sectionRowIndex + move[0]]?.cells[cell.cellIndex + move[1]]?.querySelector('button')?.focus();
  event.preventDefault();
}

interface Props {
  view: View;
  /** The candidate's name and its standing. */
  labels: [Column, Column];
  visible: number[];
  filters: Map<Column, string>;
  setFilters(filters: Map<Column, string>): void;
  /** Absent while every candidate is shown. */
  clear?: () => void;
}

export function Table({ view: { data, open }, labels, visible, filters, setFilters, clear }: Props): JSX.Element {
  const [order, setOrder] = useState<Order>();
  const isMetric = (column: Column): boolean => data.metrics.includes(column);
  const sorted = useMemo(
    () => (order ? sortRows(visible, data.rows, order, isMetric(order.column)) : visible),
    [data, visible, order],
  );
  const [paging, setPaging] = useState({ sorted, first: 0 });
  const first = paging.sorted === sorted ? paging.first : 0;
  const page = sorted.slice(first, first + PAGE);
  const columns = [...labels, ...data.parameters, ...data.metrics];

  const sort = (column: Column): void =>
    setOrder({ column, descending: order?.column === column ? !order.descending : column.better === 'higher' });
  const filter = (column: Column, text: string): void =>
    setFilters(new Map([...new Map(filters).set(column, text)].filter(([, typed]) => typed)));
  const cell = (row: number, column: Column, index: number): JSX.Element => {
    const [value, { standing, stage, isFront }] = [column.values[row]!, data.rows[row]!];
    const text =
      value === null ? '–' : isMetric(column) ? formatNumber(value as number | string) : plain(String(value));
    return (
      <td key={index}>
        <button
          class={column === labels[1] ? `key ${isFront ? 'front' : standing}` : value === null ? 'muted' : undefined}
          tabIndex={row === page[0] && index === 0 ? 0 : -1}
          onClick={() => open({ row, slot: column.slot ?? stage })}
        >
          {text}
        </button>
      </td>
    );
  };

  return (
    <section>
      <div class="bar">
        <h2>Candidates</h2>
        <span class="muted grow">
          Click a number for its record. Filter by a word, <code>{'<5'}</code> or <code>2..8</code>.
        </span>
        {clear && <button onClick={clear}>Show all</button>}
        <output>
          {page.length < sorted.length && `${formatNumber(first + 1)}–${formatNumber(first + page.length)} of `}
          {counted(sorted.length, 'candidate')}
        </output>
        {sorted.length > PAGE && (
          <>
            <button disabled={first === 0} onClick={() => setPaging({ sorted, first: first - PAGE })}>
              Previous
            </button>
            <button disabled={first + PAGE >= sorted.length} onClick={() => setPaging({ sorted, first: first + PAGE })}>
              Next
            </button>
          </>
        )}
      </div>
      <div class="scroll">
        <table class="candidates" aria-label="Candidates">
          <thead>
            <tr>
              {columns.map((column, index) => (
                <th
                  key={index}
                  aria-sort={order?.column === column ? (order.descending ? 'descending' : 'ascending') : undefined}
                >
                  <button onClick={() => sort(column)}>
                    {plain(column.label)}
                    <small>{plain(column.unit ?? '')}</small>
                  </button>
                  <input
                    type="search"
                    aria-label={`Filter ${column.label}`}
                    placeholder="filter"
                    value={filters.get(column) ?? ''}
                    onInput={(event) => filter(column, event.currentTarget.value)}
                  />
                </th>
              ))}
            </tr>
          </thead>
          <tbody onKeyDown={moveFocus}>
            {page.map((row) => (
              <tr key={row}>{columns.map((column, index) => cell(row, column, index))}</tr>
            ))}
          </tbody>
        </table>
      </div>
      {order && isMetric(order.column) && (
        <p class="muted">Failed and gated candidates are not ranked: they come last.</p>
      )}
    </section>
  );
}
