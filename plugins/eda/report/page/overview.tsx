import type { ComponentChildren, JSX } from 'preact';
import type { PageData } from '../data.js';
import { formatCounts, standingsIn } from '../standing.js';
import {
  budgetName,
  budgetUse,
  counted,
  formatDuration,
  formatNumber,
  formatObserved,
  plain,
  plainLines,
} from '../text.js';
import { axis, Chart, colour, Legend, tooltip } from './chart.js';
import type { View } from './view.js';

export function Heading({ data, children }: { data: PageData; children: ComponentChildren }): JSX.Element {
  const { study, totals, omissions, metrics } = data;
  const objectives = metrics.slice(0, study.objectives.minimize.length + study.objectives.maximize.length);
  const figures = [
    [formatNumber(totals.candidates), 'candidates'],
    ...(objectives.length > 0 ? [[formatNumber(totals.front), 'on the front']] : []),
    [formatNumber(study.counts.executed), 'requests executed'],
    [formatNumber(study.counts.reused), 'requests reused'],
    [formatNumber(study.counts.gated), 'requests gated'],
    [formatNumber(study.counts.failed), 'requests failed'],
    [formatDuration(study.savedMs), 'saved by reuse'],
  ];
  const goals = objectives.map(({ label, better }) => `${better === 'lower' ? 'minimize' : 'maximize'} ${label}`);
  return (
    <header>
      <div class="bar">
        <h1>{plain(study.study)}</h1>
        <span class={`badge ${study.passed ? 'front' : 'failed'}`}>{study.passed ? 'passed' : 'failed'}</span>
        <span class="muted grow">{[...goals, `experiment ${study.experiment.slice(0, 12)}`].join(' · ')}</span>
        {children}
      </div>
      {study.reason && <p class="note failed">{plain(study.reason)}</p>}
      <dl class="figures">
        {figures.map(([figure, name]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{figure}</dd>
          </div>
        ))}
      </dl>
      {[...study.warnings, ...omissions].map((text) => (
        <p key={text} class="note violation">
          {plain(text)}
        </p>
      ))}
    </header>
  );
}

export function Funnel({ view: { data, isDark } }: { view: View }): JSX.Element {
  const { funnel, totals } = data;
  const seen = standingsIn(funnel);
  const lines = funnel.map(({ stage, counts }) => `${stage}: ${formatCounts(counts)}`);
  const option = (): Record<string, unknown> => ({
    grid: { left: 0, right: 0, top: 0, bottom: 0 },
    tooltip: tooltip(({ dataIndex }) => [lines[dataIndex]!]),
    xAxis: { show: false, max: totals.candidates },
    yAxis: {
      ...axis(String),
      type: 'category',
      inverse: true,
      data: funnel.map(({ stage }) => stage),
      axisLine: { show: false },
    },
    series: seen.map((standing) => ({
      type: 'bar',
      stack: 'all',
      barWidth: 20,
      barMinHeight: 3,
      color: colour(standing),
      label: {
        color: colour(standing === 'gated' ? 'text' : 'card'),
        formatter: ({ value }: { value: number }) => formatNumber(value),
      },
      data: funnel.map(({ counts: { [standing]: value } }) => ({
        value: value || null,
        label: { show: value / totals.candidates > 0.025 * formatNumber(value).length },
      })),
    })),
  });
  return (
    <section>
      <h2>Funnel</h2>
      <Chart
        label={`Candidates by stage. ${lines.join('. ')}`}
        height={28 * funnel.length}
        option={option}
        inputs={[isDark]}
      />
      <Legend items={seen.map((standing) => [standing, standing])} />
    </section>
  );
}

export function Cost({ data: { study, costs } }: { data: PageData }): JSX.Element {
  return (
    <section>
      <h2>Cost against budget</h2>
      {study.budget.length === 0 && <p class="muted">The study sets no budget.</p>}
      {study.budget.map((line) => (
        <label key={budgetName(line)} class="budget">
          <span>{budgetName(line)}</span>
          <span>{budgetUse(line)}</span>
          <progress class={line.spent >= line.quota ? 'failed' : 'clean'} max={line.quota} value={line.spent} />
        </label>
      ))}
      {costs.length > 0 && (
        <div class="scroll">
          <table class="compact">
            <caption>What these results took, in this run and earlier ones</caption>
            <tr>
              {['Stage', 'Attempts', 'Retries', 'Tool', 'CPU', 'Queued'].map((name) => (
                <th key={name}>{name}</th>
              ))}
            </tr>
            {costs.map(({ stage, attempts, retries, wallMs, cpuMs, queueMs }) => (
              <tr key={stage}>
                <td>{stage}</td>
                <td>{formatNumber(attempts)}</td>
                <td>{formatNumber(retries)}</td>
                {[wallMs, cpuMs, queueMs].map((ms, index) => (
                  <td key={index}>{formatObserved(ms ?? 'not-applicable', formatDuration)}</td>
                ))}
              </tr>
            ))}
          </table>
        </div>
      )}
    </section>
  );
}

export function Causes({ view: { data, open } }: { view: View }): JSX.Element | null {
  if (data.causes.length === 0) return null;
  return (
    <section>
      <h2>Failures and violations, by cause</h2>
      <div class="causes">
        {data.causes.map(({ title, isViolation, count, row, stage, reason, lines, next }, index) => (
          <div key={index} class={`cause ${isViolation ? 'violation' : 'failed'}`}>
            <p>
              <strong>{title}</strong> in{' '}
              <button class="link" onClick={() => open({ row, slot: stage })}>
                {plain(data.rows[row]!.name)}
              </button>
              {count > 1 && ` and ${counted(count - 1, 'other')}`}
            </p>
            <pre>{[...plainLines(reason), ...lines.map((line) => `| ${line}`)].join('\n')}</pre>
            <p class="muted">
              Next: <code>{next}</code>
            </p>
          </div>
        ))}
      </div>
    </section>
  );
}
