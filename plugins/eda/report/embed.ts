import { gzipSync } from 'node:zlib';
import { paretoFront } from '../experiment/front.js';
import type { CandidateResult, Summary } from '../harness/summary.js';
import { isReturn, type AttemptRecord } from '../store/record.js';
import { causesOf, causeTitle, decisiveLines, nextCommand } from './causes.js';
import { columnsOf, shownValue, slotsOf, varyingParameters, type MetricColumn } from './columns.js';
import { CHUNK, type Attempt, type Column, type PageData, type PageRecord, type StageCost } from './data.js';
import type { ReportSource } from './source.js';
import { forEachRequest, funnelOf, verdictOf } from './standing.js';
import { counted, formatNumber, shorten } from './text.js';

/** What one page holds at most. It says what it left out. */
export const PAGE_LIMITS = { candidates: 10_000, metrics: 100, records: 30_000, causes: 20, logBytes: 16 * 2 ** 20 };
export type PageLimits = typeof PAGE_LIMITS;

const LONGEST_LOG = 16_384;
/** So many failed attempts get the longest log, whatever the others' share. */
const FULL_FAILURES = 200;
const MOST_ITEMS = 50;
const LONGEST_ITEM = 1000;

/** The page's data. Each part is JSON, gzipped, in base 64: small, unpacked on demand, and free of markup. */
export interface Embedded {
  index: string;
  attempts: string;
  candidates: string[];
  records: string[];
}

interface EmbeddedRecords {
  attempts: Attempt[];
  chunks: string[];
  costs: StageCost[];
  /** With those that were left out. */
  total: number;
}

function pack(value: unknown): string {
  return gzipSync(JSON.stringify(value), { level: 1 }).toString('base64');
}

/** Those that matter most first: the marked ones, then the troubled, then the clean, then the gated. */
function byWorth(summary: Summary, marked: CandidateResult[]): CandidateResult[] {
  const stages = Object.keys(summary.stages);
  const tiers: CandidateResult[][] = [[], [], []];
  const first = new Set(marked);
  for (const candidate of summary.candidates) {
    if (first.has(candidate)) continue;
    const { standing } = verdictOf(candidate, stages);
    tiers[standing === 'failed' || standing === 'violation' ? 0 : standing === 'clean' ? 1 : 2]!.push(candidate);
  }
  return [...first].concat(...tiers);
}

function citedBy({ stages }: CandidateResult): string[] {
  const ids: Array<string | undefined> = [];
  for (const stage of Object.values(stages)) forEachRequest(stage, ({ attempt, record }) => ids.push(attempt, record));
  return ids.filter((id) => id !== undefined);
}

function abridge(items: readonly string[]): string[] {
  const kept = items.slice(0, MOST_ITEMS).map((item) => shorten(item, LONGEST_ITEM));
  return items.length > MOST_ITEMS ? [...kept, `and ${formatNumber(items.length - MOST_ITEMS)} more`] : kept;
}

function pageRecord(record: AttemptRecord, log: string | undefined, logBytes: number): PageRecord {
  const {
    request,
    log: blob,
    id,
    attempt,
    kind,
    parent,
    resumedFrom,
    upstream,
    study,
    stage,
    candidate,
    member,
  } = record;
  const { key, versions, conditions, views, limits, backend, outcome, reason, status, metrics, times, cost } = record;
  return {
    origin: { study, stage, candidate, member },
    links: { kind, parent, resumedFrom, upstream },
    facts: {
      id,
      attempt,
      key,
      versions,
      conditions,
      views,
      limits,
      backend,
      outcome,
      reason,
      status,
      metrics,
      times,
      cost,
    },
    violations: abridge(record.violations),
    warnings: abridge(record.warnings),
    command: abridge(request?.command ?? []),
    image: request?.image,
    isolation: request?.isolation,
    inputs: abridge(Object.keys(request?.inputs ?? {})),
    outputs: abridge(Object.keys(record.outputs)),
    reports: abridge(Object.keys(record.reports)),
    log,
    logIsCut: (blob?.size ?? 0) > logBytes,
  };
}

function attemptOf({ id, run, stage, candidate, kind, outcome, times }: AttemptRecord): Attempt {
  const [queued, started, ended] = [times.queued, times.started ?? times.ended, times.ended].map(Date.parse);
  return { id, run, stage, candidate: candidate.name, kind, outcome, times: [queued!, started!, ended!] };
}

function addCost(costs: Map<string, StageCost>, { stage, kind, cost, times }: AttemptRecord): void {
  if (kind === 'reparse' || !times.started) return;
  const sum = costs.get(stage) ?? { stage, attempts: 0, retries: 0 };
  sum.attempts++;
  if (kind === 'retry') sum.retries++;
  for (const name of ['wallMs', 'cpuMs', 'queueMs'] as const) {
    const [total = 0, value] = [sum[name], cost[name]];
    if (value !== 'not-applicable')
      sum[name] = total === 'unreported' || value === 'unreported' ? 'unreported' : total + value;
  }
  costs.set(stage, sum);
}

/** In one pass, which holds no more than a chunk of records. */
function embedRecords(source: ReportSource, ranked: CandidateResult[], limits: PageLimits): EmbeddedRecords {
  const cited = [...new Set(ranked.flatMap(citedBy))];
  const [wanted, unwanted] = [new Set(cited.slice(0, limits.records)), new Set(cited.slice(limits.records))];
  const share = Math.min(LONGEST_LOG, Math.ceil(limits.logBytes / Math.max(wanted.size, 1)));
  const [attempts, chunks, costs] = [[] as Attempt[], [] as string[], new Map<string, StageCost>()];
  const pending: PageRecord[] = [];
  let [total, failures, spare] = [0, 0, limits.records - wanted.size];
  for (const record of source.records()) {
    total++;
    addCost(costs, record);
    if (!wanted.has(record.id) && (unwanted.has(record.id) || spare-- <= 0)) continue;
    const bytes = !isReturn(record.outcome) && failures++ < FULL_FAILURES ? LONGEST_LOG : share;
    attempts.push(attemptOf(record));
    if (pending.push(pageRecord(record, source.logTail(record, bytes), bytes)) === CHUNK)
      chunks.push(pack(pending.splice(0)));
  }
  if (pending.length > 0) chunks.push(pack(pending));
  return { attempts, chunks, costs: [...costs.values()], total };
}

function columnsFor(summary: Summary): { parameters: Column[]; metrics: MetricColumn[] } {
  const { objectives, others } = columnsOf(summary, slotsOf(summary));
  const tells = (column: MetricColumn): boolean =>
    summary.candidates.some((candidate) => {
      const value = shownValue(column, candidate);
      return value !== undefined && !(value === 0 && column.origin?.name === 'violations');
    });
  const parameters = varyingParameters(summary).map((label) => ({
    label,
    unit: summary.parameters[label]!.unit,
    values: summary.candidates.map((candidate) => candidate.parameters[label] ?? null),
  }));
  return { parameters, metrics: [...objectives, ...others.filter(tells)] };
}

function pageColumn(column: MetricColumn, candidates: CandidateResult[], stages: string[]): Column {
  const { label, unit, better, origin } = column;
  const slot = origin?.slot.label ?? label.match(/[\w-]+(?=\.)/g)?.find((name) => stages.includes(name));
  return { label, unit, better, slot, values: candidates.map((candidate) => shownValue(column, candidate) ?? null) };
}

export function embed(source: ReportSource, limits: PageLimits): Embedded {
  const { candidates: all, frozen: _frozen, ...study } = source.summary;
  const front = paretoFront(source.summary);
  const causes = causesOf(source.summary, source);
  const listed = causes.slice(0, limits.causes);
  const baseline = all.filter(({ id }) => id === study.baseline);
  const marked = [...baseline, ...listed.map(({ candidate }) => candidate), ...front];
  const ranked = byWorth(source.summary, marked).slice(0, limits.candidates);
  const [kept, onFront] = [new Set(ranked), new Set(front)];
  const candidates = all.filter((candidate) => kept.has(candidate));
  const { parameters, metrics } = columnsFor({ ...source.summary, candidates });
  const records = embedRecords(source, ranked, limits);
  const stages = Object.keys(study.stages);

  const omit = (shown: number, total: number, noun: string, rest: string): string[] =>
    shown < total ? [`This page holds ${formatNumber(shown)} of ${counted(total, noun)}. ${rest}`] : [];
  const index: PageData = {
    study: { ...study, warnings: abridge(study.warnings) },
    totals: { candidates: all.length, front: front.length },
    omissions: [
      ...omit(
        candidates.length,
        all.length,
        'candidate',
        'The front comes first and the gated last; results.csv has all.',
      ),
      ...omit(limits.metrics, metrics.length, 'metric column', "A candidate's details and results.csv have all."),
      ...omit(records.attempts.length, records.total, 'record', 'records.jsonl has all.'),
      ...omit(listed.length, causes.length, 'cause', 'junit.xml has every failure.'),
    ],
    funnel: funnelOf(source.summary),
    causes: listed.map((cause) => ({
      title: causeTitle(cause),
      isViolation: cause.isViolation,
      count: cause.count,
      row: candidates.indexOf(cause.candidate),
      stage: cause.stage,
      reason: shorten(cause.result.reason ?? '', LONGEST_ITEM),
      lines: abridge(decisiveLines(source, cause)),
      next: nextCommand(study.study, cause),
    })),
    rows: candidates.map((candidate) => {
      const { standing, stage } = verdictOf(candidate, stages);
      const [isFront, isBaseline] = [onFront.has(candidate) || undefined, candidate === baseline[0] || undefined];
      return { name: candidate.name, standing, stage, isFront, isBaseline };
    }),
    parameters,
    metrics: metrics.slice(0, limits.metrics).map((column) => pageColumn(column, candidates, stages)),
    costs: records.costs,
  };
  const chunks = Array.from({ length: Math.ceil(candidates.length / CHUNK) }, (_, at) =>
    pack(candidates.slice(at * CHUNK, (at + 1) * CHUNK)),
  );
  return { index: pack(index), attempts: pack(records.attempts), candidates: chunks, records: records.chunks };
}
