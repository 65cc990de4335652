import { shellLine } from '../../../tools/shared/script.js';
import type { Derivation } from '../harness/derivation.js';
import type { Why } from '../harness/past.js';
import type { Provenance } from '../harness/provenance.js';
import type { Metric } from '../store/record.js';
import { formatDifference, some } from './plan.js';
import { counted, formatDuration, formatOrigin, formatValues, plain, shorten } from './text.js';

export interface Explanation {
  format: 1;
  results: Derivation[];
  /** Those that were asked about, then those that they came from. `against` compares with another experiment. */
  attempts: Array<Provenance & { against?: Why }>;
  /** Attempts past the limit. */
  more: number;
  /** It is of several candidates, and has only the attempts that their run did not find stored. */
  brief: boolean;
}

const MOST_ATTEMPTS = 12;
const MOST_LINES = 10;
const SOURCES = { executed: 'executed', local: 'reused', remote: "from the team's cache" };

const indented = (lines: readonly string[]): string[] => lines.map((line) => `  ${line}`);

/** In full, unlike a table's. */
function formatMetrics(metrics: Record<string, Metric>): string {
  const texts = Object.entries(metrics).map(
    ([name, { value, unit }]) => `${name} = ${value}${unit && value !== 'unreported' ? ` ${unit}` : ''}`,
  );
  return some(texts, MOST_LINES).join(', ');
}

function derivationLines(derivation: Derivation): string[] {
  const { outcome, reason, source, metrics, record, formula } = derivation;
  const notes = [
    outcome !== 'complete' && outcome,
    reason,
    source && SOURCES[source],
    record && `record ${record}`,
  ].filter(Boolean);
  const head = [`${formatOrigin(derivation)}:`, formatMetrics(metrics), notes.length > 0 && `(${notes.join('; ')})`];
  const parameters = Object.entries(formula?.parameters ?? {}).map(([name, value]) => `parameter ${name} = ${value}`);
  const operands = formula
    ? [
        `= ${formula.text}`,
        ...parameters,
        ...(formula.earlier ?? []).map((name) => `${name}: as above`),
        ...some(formula.operands.flatMap(derivationLines), 10 * MOST_LINES),
      ]
    : [];
  return [head.filter(Boolean).join(' '), ...indented(operands)];
}

function whyLines(title: string, { reason, since, differences }: Why): string[] {
  return [
    `${title}: ${reason}${since ? ` (attempt ${since})` : ''}`,
    ...indented(some(differences.map(formatDifference), MOST_LINES)),
  ];
}

function causeLines({ record: { remoteMiss }, why, against }: Explanation['attempts'][number]): string[] {
  return [
    ...whyLines('Why', why),
    ...(remoteMiss ? [`Team's cache: ${remoteMiss}`] : []),
    ...(against ? whyLines('The other experiment', against) : []),
  ];
}

function attemptLines(attempt: Explanation['attempts'][number]): string[] {
  const { record, experiment, inputs } = attempt;
  const { id, study, outcome, reason, request, parser, versions, times, cost, views = {} } = record;
  const conditions = Object.entries(record.conditions).filter(([, value]) => value !== 'not-applicable');
  const took = typeof cost.wallMs === 'number' ? `, after ${formatDuration(cost.wallMs)} on ${record.backend}` : '';
  const readFrom = Object.entries(parser?.checks.metrics ?? {}).map(
    ([name, source]) => `${name}: ${JSON.stringify(source)}`,
  );
  const facts = [
    reason && `Reason: ${reason}`,
    ...causeLines(attempt),
    `Ended: ${times.ended}${took}`,
    experiment && `Experiment: ${experiment.slice(0, 12)} of ${study}`,
    `Metrics: ${formatMetrics(record.metrics)}`,
    ...indented(some(readFrom, MOST_LINES)),
    conditions.length > 0 && `Conditions: ${formatValues(Object.fromEntries(conditions))}`,
    ...Object.entries(views).map(([name, { digest }]) => `View set: ${name} ${digest.slice(0, 12)}`),
    request &&
      `Tool: ${parser?.tool}, version ${versions.tool}, image ${request.image.slice(0, 12)}, ${request.isolation}`,
    request && `Command: ${shorten(shellLine(...request.command.map(plain)), 300)}`,
    record.warnings.length > 0 && `Unrecognised warnings: ${record.warnings.length}`,
    inputs.length > 0 && 'Inputs:',
    ...indented(
      some(
        inputs.map(
          ({ path, digest, from }) => `${digest.slice(0, 12)}  ${path}${from ? `, from attempt ${from}` : ''}`,
        ),
        MOST_LINES,
      ),
    ),
  ];
  return [
    `Attempt ${id}: ${formatOrigin(record)}, ${outcome}`,
    ...indented(facts.filter((fact) => typeof fact === 'string')),
  ];
}

/** Attempts that ran for one reason stand together. */
function briefBlocks(attempts: Explanation['attempts']): string[][] {
  const groups = new Map<string, { lines: string[]; names: string[] }>();
  for (const attempt of attempts) {
    const { id, stage, candidate } = attempt.record;
    const general = (why: Why): Why => ({ ...why, since: undefined });
    const lines = [
      stage,
      ...indented(
        causeLines({ ...attempt, why: general(attempt.why), against: attempt.against && general(attempt.against) }),
      ),
    ];
    const group = groups.get(lines.join()) ?? { lines, names: [] };
    groups.set(lines.join(), group);
    group.names.push(`${candidate.name} (${id.slice(0, 8)})`);
  }
  return [...groups.values()].map(({ lines, names }) => [...lines, `  For ${some(names, 3).join(', ')}`]);
}

export function formatExplanation({ results, attempts, more, brief }: Explanation): string {
  const blocks = brief ? briefBlocks(attempts) : attempts.map(attemptLines);
  const hidden = Math.max(0, blocks.length - MOST_ATTEMPTS);
  const notes = [
    ...(hidden > 0 ? [`And ${hidden} more, which --json lists.`] : []),
    ...(more > 0 ? [`${counted(more, 'more attempt')}: narrow with --stage and --candidate.`] : []),
    ...(brief && attempts.length === 0
      ? ['No tool ran for these. With --candidate, explain shows what was reused.']
      : []),
  ];
  return [some(results.flatMap(derivationLines), 20 * MOST_LINES), ...blocks.slice(0, MOST_ATTEMPTS), notes]
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.map(plain).join('\n'))
    .join('\n\n');
}
