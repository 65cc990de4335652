import { Fragment, type JSX } from 'preact';
import type { Metric } from '../../store/record.js';
import type { Attempt, PageRecord } from '../data.js';
import { formatBytes, formatDuration, formatObserved, formatValues, plain, plainLines } from '../text.js';

type Fact = [name: string, value: string | undefined];

/** In full, unlike the table's. */
export function metricFacts(metrics: Record<string, Metric>): Fact[] {
  return Object.entries(metrics).map(([name, { value, unit }]) => [
    name,
    unit && value !== 'unreported' ? `${value} ${unit}` : `${value}`,
  ]);
}

export function Facts({ title, facts }: { title: string; facts: Fact[] }): JSX.Element {
  return (
    <>
      <h3>{plain(title)}</h3>
      <dl class="facts">
        {facts
          .filter(([, value]) => value)
          .map(([name, value], index) => (
            <Fragment key={index}>
              <dt>{plain(name)}</dt>
              <dd>{plainLines(value!).join('\n')}</dd>
            </Fragment>
          ))}
      </dl>
    </>
  );
}

function Lines({
  title,
  text,
  otherwise,
}: {
  title: string;
  text: string | undefined;
  otherwise: string;
}): JSX.Element {
  return (
    <>
      <h3>{title}</h3>
      {text ? <pre>{plainLines(text).join('\n')}</pre> : <p class="muted">{otherwise}</p>}
    </>
  );
}

const RELATIONS = {
  initial: 'follows',
  retry: 'retries',
  repeat: 'repeats',
  rerun: 'supersedes',
  reparse: 'reparses',
  replay: 'replays',
};

interface Props {
  attempts: Attempt[];
  record: PageRecord;
  withMetrics: boolean;
  follow(id: string): void;
}

function Lineage({ attempts, record, follow }: Props): JSX.Element {
  const links = [
    [RELATIONS[record.links.kind], record.links.parent],
    ['resumed from', record.links.resumedFrom],
    ...record.links.upstream.map((id) => ['reads', id]),
  ].filter((link): link is [string, string] => link[1] !== undefined);
  return (
    <>
      <h3>Lineage</h3>
      {links.length === 0 && <p class="muted">A first attempt, which read no other's outputs.</p>}
      {links.map(([relation, id]) => {
        const other = attempts.find((attempt) => attempt.id === id);
        return (
          <p key={relation + id}>
            {relation}{' '}
            <button class="link" onClick={() => follow(id)}>
              {plain(other ? `${other.stage} ${id}: ${other.outcome}` : id)}
            </button>
          </p>
        );
      })}
    </>
  );
}

export function RecordView(props: Props): JSX.Element {
  const { record, withMetrics } = props;
  const { origin, facts } = record;
  const { versions, status, cost, times } = facts;
  const views = Object.entries(facts.views ?? {}).map(([name, { digest, waived }]): Fact => {
    return [`view set ${name}`, [digest, ...waived.map((text) => `waived: ${text}`)].join('\n')];
  });
  return (
    <>
      {withMetrics && (
        <Facts
          title={`${origin.stage}: ${facts.outcome}`}
          facts={[['reason', facts.reason], ...metricFacts(facts.metrics)]}
        />
      )}
      {record.violations.length > 0 && <Lines title="Violations" text={record.violations.join('\n')} otherwise="" />}
      <Facts
        title="Conditions"
        facts={[
          ...Object.entries({ ...origin.member, ...facts.conditions }).map(([name, value]): Fact => [
            name,
            String(value),
          ]),
          ...views,
          ['tool version', versions.tool],
          ['back end', facts.backend],
          ['isolation', record.isolation],
          ['limits', formatValues(facts.limits)],
        ]}
      />
      <Lineage {...props} />
      <Lines title="Unrecognised warnings" text={record.warnings.join('\n')} otherwise="None." />
      <Lines
        title={record.logIsCut ? 'End of the log' : 'Log'}
        text={record.log}
        otherwise={record.log === undefined ? 'No log is kept.' : 'Empty.'}
      />
      {record.logIsCut && (
        <p class="muted">
          For all of it: <code>nx-eda log {plain(facts.attempt)}</code>
        </p>
      )}
      <Facts
        title="Record"
        facts={[
          ['id', `${facts.id} (${record.links.kind})`],
          ['first asked by', `${origin.study}, ${origin.stage}, ${origin.candidate.name}`],
          [
            'ended by',
            [status.cause, status.exitCode, status.signal, status.limit].filter((part) => part !== undefined).join(' '),
          ],
          ['started', times.started],
          ['queued for', formatObserved(cost.queueMs, formatDuration)],
          ['ran for', formatObserved(cost.wallMs, formatDuration)],
          ['CPU time', formatObserved(cost.cpuMs, formatDuration)],
          ['peak memory', formatObserved(cost.peakMemoryBytes, formatBytes)],
          ['stored', formatObserved(cost.storageBytes, formatBytes)],
          ['command', record.command.join(' ')],
          ['inputs', record.inputs.join('\n')],
          ['outputs', record.outputs.join('\n')],
          ['reports', record.reports.join('\n')],
          ['key', facts.key],
          ['image', record.image],
          ['nx-eda', versions.nxEda],
        ]}
      />
    </>
  );
}
