import { paretoFront } from '../experiment/front.js';
import type { CandidateResult, Search, Summary } from '../harness/summary.js';
import { columnsOf, slotsOf, type MetricColumn } from './columns.js';
import { forEachRequest, verdictOf, type Verdict } from './standing.js';
import { counted, formatDuration, formatNumber } from './text.js';

/** A study of up to this many candidates is listed whole. */
const MOST_LISTED = 32;
const SAMPLE = 10;

export interface Row {
  candidate: CandidateResult;
  verdict: Verdict;
  onFront: boolean;
  isBaseline: boolean;
}

/** The few candidates and columns that a terminal or a pull request has room for. */
export interface Shortlist {
  rows: Row[];
  /** Which candidates these are, where they are not all. */
  caption?: string;
  /** The most telling first. */
  columns: MetricColumn[];
}

/** Evenly spaced, with both ends. */
export function spread<Item>(items: Item[], count: number): Item[] {
  if (items.length <= count) return items;
  return Array.from({ length: count }, (_, index) => items[Math.round((index * (items.length - 1)) / (count - 1))]!);
}

function choose(summary: Summary, front: CandidateResult[]): { chosen: CandidateResult[]; caption?: string } {
  const { candidates } = summary;
  if (candidates.length <= MOST_LISTED) return { chosen: candidates };
  const all = counted(candidates.length, 'candidate');
  if (front.length > 0) {
    const part = front.length > SAMPLE ? `${SAMPLE} of the ` : 'The ';
    return { chosen: spread(front, SAMPLE), caption: `${part}${counted(front.length, 'best trade-off')} among ${all}` };
  }
  const stages = Object.keys(summary.stages);
  const clean = candidates.filter((candidate) => verdictOf(candidate, stages).standing === 'clean');
  if (clean.length === 0) return { chosen: candidates.slice(0, SAMPLE), caption: `The first ${SAMPLE} of ${all}` };
  const part = clean.length > SAMPLE ? `The first ${SAMPLE} of the ` : 'The ';
  return { chosen: clean.slice(0, SAMPLE), caption: `${part}${formatNumber(clean.length)} clean among ${all}` };
}

export function shortlistOf(summary: Summary): Shortlist {
  const front = paretoFront(summary);
  const { chosen, caption } = choose(summary, front);
  const baseline = summary.candidates.find(({ id }) => id === summary.baseline);
  const candidates = baseline && !chosen.includes(baseline) ? [baseline, ...chosen] : chosen;
  const stages = Object.keys(summary.stages);
  const rows = candidates.map((candidate) => ({
    candidate,
    verdict: verdictOf(candidate, stages),
    onFront: front.includes(candidate),
    isBaseline: candidate === baseline,
  }));

  const listed = { ...summary, candidates };
  const { objectives, others } = columnsOf(listed, slotsOf(listed));
  const telling = others.filter(
    ({ origin, metric }) =>
      origin?.name !== 'violations' && candidates.some((one) => (metric(one)?.value ?? 'unreported') !== 'unreported'),
  );
  // Every stage's first metric comes before any stage's second.
  const rank = (column: MetricColumn): number =>
    telling.filter(({ origin }) => origin?.slot.stage === column.origin?.slot.stage).indexOf(column);
  const ranks = new Map(telling.map((column) => [column, rank(column)]));
  return { rows, caption, columns: [...objectives, ...telling.sort((a, b) => ranks.get(a)! - ranks.get(b)!)] };
}

function remoteCount({ candidates }: Summary): number {
  const keys = new Set<string>();
  for (const { stages } of candidates) {
    for (const stage of Object.values(stages)) {
      forEachRequest(stage, ({ source, key }) => {
        if (source === 'remote' && key) keys.add(key);
      });
    }
  }
  return keys.size;
}

/** `12 executed, 30 reused (4 from the remote), 6 gated, 0 failed. Reuse saved 41 s of tool time.` */
export function formatRequests(summary: Summary): string {
  const { counts, savedMs, search } = summary;
  const remote = remoteCount(summary);
  const origin = remote > 0 ? ` (${formatNumber(remote)} from the remote)` : '';
  const parts = (['executed', 'reused', 'gated', 'failed'] as const).map(
    (name) => `${formatNumber(counts[name])} ${name}${name === 'reused' ? origin : ''}`,
  );
  const saved = savedMs > 0 ? ` Reuse saved ${formatDuration(savedMs)} of tool time.` : '';
  return `${parts.join(', ')}.${saved}${search ? ` ${formatSearch(search)}` : ''}`;
}

function formatSearch(search: Search): string {
  const { strategy, seed, points, ended } = search;
  const size = BigInt(points).toLocaleString('en-US');
  return `A ${strategy} search of ${size} points, with seed ${seed}, ended because ${ended}. ${formatSpending(search)}`;
}

export function formatSpending({ requests, ruledOut }: Search): string {
  const parts = Object.entries(requests).map(
    ([stage, { made, quota }]) => `${formatNumber(made)} of ${formatNumber(quota)} requests of ${stage}`,
  );
  return `It made ${parts.join(', ') || 'no request'}; formulas and gates ruled out ${counted(ruledOut, 'point')}.`;
}
