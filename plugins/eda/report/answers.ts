import type { Replay } from '../harness/replay.js';
import type { Comparison, MetricChange } from './comparison.js';
import { formatDifference, some } from './plan.js';
import { counted, formatMetric, formatNumber, plain } from './text.js';

const MOST_LINES = 20;

function section(title: string, lines: readonly string[], most = MOST_LINES): string[] {
  return lines.length > 0 ? [title, ...some(lines, most).map((line) => `  ${line}`), ''] : [];
}

/** The largest first. Of what may be a million, only those that are shown are formatted. */
function changeSection(title: string, changes: readonly MetricChange[]): string[] {
  const sizes = changes.map(({ share }) => Math.abs(share ?? Number.MAX_VALUE));
  const order = [...changes.keys()].sort((a, b) => sizes[b]! - sizes[a]!);
  const lines = order.map((index, place) => (place < MOST_LINES ? formatChange(changes[index]!) : ''));
  return section(title, lines);
}

function formatChange({ candidate, metric, from, to, share, trend, tolerance, regression }: MetricChange): string {
  const values = [from, to].map((value) => (value ? formatMetric(value) : 'none'));
  const notes = [
    share !== undefined && `${share > 0 ? '+' : ''}${formatNumber(100 * share)}%`,
    trend !== 'changed' && trend,
    regression && `tolerance ${tolerance}`,
  ].filter(Boolean);
  return `${metric} of ${candidate}: ${values.join(' → ')}${notes.length > 0 ? ` (${notes.join(', ')})` : ''}`;
}

export function formatComparison(comparison: Comparison): string {
  const { before, after, inputs, stages, candidates, standings, metrics, tolerances } = comparison;
  const regressions = metrics.filter(({ regression }) => regression);
  const others = metrics.filter(({ regression }) => !regression);
  const requests = stages.flatMap(({ stage, changed, candidate, differences }) => [
    `${stage}: ${formatNumber(changed)} changed${differences.length > 0 ? `, such as that of ${candidate}` : ''}`,
    ...some(differences.map(formatDifference), 4).map((line) => `  ${line}`),
  ]);
  const body = [
    ...section('Inputs', inputs.map(formatDifference)),
    ...section('Requests', requests, 3 * MOST_LINES),
    ...section('Candidates', [
      ...(['added', 'removed'] as const).flatMap((change) =>
        candidates[change].length > 0 ? `${change}: ${some(candidates[change], 5).join(', ')}` : [],
      ),
      ...standings.map(({ candidate, from, to }) => `${candidate}: ${from} → ${to}`),
    ]),
    ...changeSection('Metrics', others),
    ...changeSection('Regressions', regressions),
  ];
  const checked =
    Object.keys(tolerances).length > 0 ? `${counted(regressions.length, 'regression')}.` : 'No tolerance is declared.';
  return [
    [before, after].map(({ study, experiment }) => `${study} ${experiment.slice(0, 12)}`).join(' → '),
    '',
    ...body,
    `${counted(metrics.length, 'value')} changed in ${counted(candidates.common, 'common candidate')}. ${checked}`,
  ]
    .map(plain)
    .join('\n');
}

export function formatReplay({
  original,
  attempt,
  verdict,
  reason,
  obstacles,
  differs,
  alsoDiffers,
  outputs,
}: Replay): string {
  const list = (names: readonly string[]): string => some(names, MOST_LINES).join(', ');
  const verdicts = {
    agrees: `agrees with ${original}: the same ending and metrics, and the same bytes in ${counted(outputs, 'output')}`,
    differs: `differs from ${original} in: ${list(differs)}`,
    refused: `of ${original} is refused`,
    unfinished: `of ${original} did not finish`,
  };
  return [
    `The replay ${verdicts[verdict]}.`,
    ...(reason ? [`Reason: ${reason}`] : []),
    ...some(obstacles.map(formatDifference), MOST_LINES).map((line) => `  ${line}`),
    ...(alsoDiffers.length > 0 ? [`Other bytes, which no later stage reads, differ in: ${list(alsoDiffers)}.`] : []),
    ...(attempt ? [`Its record is ${attempt}.`] : []),
  ]
    .map(plain)
    .join('\n');
}
