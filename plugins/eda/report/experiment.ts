import { stringify } from 'yaml';
import type { Accepted, CandidateView, ExperimentEntry, Measured, Refused, Reply } from '../experiment/types.js';
import { budgetLeft, formatMetric, formatNumber, formatValues, plain, plainLines } from './text.js';

type Listed = (Partial<Accepted> & Partial<CandidateView>) | { refused: Refused };

function measured([name, metric]: [string, Measured]): string {
  const { change } = metric;
  const sign = Number(change) > 0 ? '+' : '';
  return `${name} ${formatMetric(metric)}${change ? ` (${sign}${formatNumber(change)})` : ''}`;
}

function linesOf(candidate: Listed): string[] {
  if ('refused' in candidate)
    return [`refused: ${candidate.refused.message}`, `  accepted: ${candidate.refused.accepted}`];
  const { id, state = '', parameters = {}, files = [], objectives = {}, metrics = {}, reason } = candidate;
  const marks = [candidate.baseline && '(baseline)', candidate.duplicate && '(duplicate)'];
  const reported = (all: Record<string, Measured>): string =>
    Object.entries(all)
      .filter(([name, { value }]) => value !== 'unreported' && !name.endsWith('.violations'))
      .map(measured)
      .join(', ');
  const head = [id, state.padEnd(9), formatValues(parameters), ...files, ...marks].filter(Boolean).join('  ');
  return [head, ...[reported(objectives) || reported(metrics), reason].flatMap((text) => (text ? [`  ${text}`] : []))];
}

function standing({ experiment, state, budget }: Reply): string {
  const left = budget.map((line) => budgetLeft({ ...line, spent: line.quota - line.left }));
  return `${experiment} is ${state}${left.length > 0 ? `; left: ${left.join(', ')}` : ''}`;
}

/** Candidates as lines, the rest as YAML, and the experiment's standing last. */
export function formatReply(reply: Reply & { candidates?: Listed[] }): string {
  const { experiment: _id, state: _state, budget: _budget, candidates = [], ...rest } = reply;
  const fields =
    Object.keys(rest).length > 0 ? plainLines(stringify(rest, { aliasDuplicateObjects: false }).trimEnd()) : [];
  return [...candidates.flatMap(linesOf).map(plain), ...fields, standing(reply)].join('\n');
}

export function formatEntries(entries: readonly ExperimentEntry[]): string {
  const lines = entries.map((entry) =>
    plain(`${entry.created}  ${entry.study}  ${standing(entry)}  ${formatValues(entry.counts)}`),
  );
  return lines.join('\n') || 'There are no experiments.';
}
