import { cached } from '../../../cache/cached.js';
import type { Formal, MetricSpec } from '../../../tools/tool.js';
import type { Resource } from '../store/ledger.js';
import type { Metric, Outcome, Value } from '../store/record.js';

/** `summary.json`. */
export interface Summary {
  format: 1;
  study: string;
  /** The digest of the study and of every input that the run read. */
  experiment: string;
  /** The run exits 0. Otherwise `reason` says why not. */
  passed: boolean;
  reason?: string;
  /** Distinct requests executed and reused; requests of candidates that were gated, or ended without a return. */
  counts: { executed: number; reused: number; gated: number; failed: number };
  /** Derived ones included, in the study's order. */
  parameters: Record<string, { unit?: string; derived?: true }>;
  /** The stages of this run, in an order in which they can run. */
  stages: Record<string, StageInfo>;
  /** Metrics as `STAGE.METRIC`, or aggregates such as `min(sta.fmax)`. */
  objectives: { minimize: string[]; maximize: string[] };
  /** The id of the baseline candidate. */
  baseline?: string;
  budget: BudgetLine[];
  /** Only of `explore`. */
  search?: Search;
  /** The recorded wall time of the requests that were reused. */
  savedMs: number;
  warnings: string[];
  /** By metric or objective, how much worse it may get before `diff` fails. */
  tolerances?: Record<string, string>;
  /** What the study file says, by path, and the digest of each input. An image is `image:DIGEST`, with its name. */
  frozen: Record<'settings' | 'inputs', Record<string, string>>;
  candidates: CandidateResult[];
}

export interface Search {
  strategy: 'guided' | 'random';
  seed: number;
  /** The size of the space, exclusions included. It may be too large for a JSON number. */
  points: string;
  /** Points that it drew, and dropped on formulas and gates alone. They are not among the candidates. */
  ruledOut: number;
  /** Distinct requests by stage, reused or not. */
  requests: Record<string, { quota: number; made: number }>;
  /** Why. */
  ended: string;
}

export interface StageInfo {
  tool: string;
  /** The stages that it waits for: those that it needs, and those that its expressions read. */
  after: string[];
  /** The names of its `each`. */
  axes: string[];
  metrics: Record<string, MetricSpec>;
  /** Of a formula stage, by metric. */
  formulas?: Record<string, Formula>;
}

export interface Formula {
  text: string;
  parameters: string[];
  /** Each is `STAGE.METRIC` or `baseline.STAGE.METRIC`. */
  metrics: string[];
  /** The axes that its aggregates run over. */
  over: string[];
}

export type { Resource };

/** Times are in milliseconds, storage in bytes. */
export interface BudgetLine {
  stage?: string;
  resource: Resource;
  quota: number;
  spent: number;
}

export interface CandidateResult {
  id: string;
  name: string;
  parameters: Record<string, Value>;
  stages: Record<string, StageResult>;
  /** The value of each of the summary's objectives, where the study has any. */
  objectives?: Record<string, Metric>;
}

/** A stage with `each` has its worst outcome and its `members`, and of their metrics only the sum of `violations`. */
export interface StageResult extends RequestResult {
  members?: MemberResult[];
}

export interface MemberResult extends RequestResult {
  each: Record<string, Value>;
}

export interface RequestResult {
  outcome: Outcome;
  /** Why it is no complete return, or what it violates. */
  reason?: string;
  source?: 'executed' | 'local' | 'remote';
  key?: string;
  attempt?: string;
  /** The record that the metrics come from, where a reparse makes that another than the attempt's own. */
  record?: string;
  metrics: Record<string, Metric>;
  formal?: Formal;
  /** Planned repeats. `differs` names the metrics and outputs in which one is unlike the first return. */
  repeats?: Array<{ attempt?: string; outcome: Outcome; reason?: string; differs?: string[] }>;
}

export function isClean(result: RequestResult): boolean {
  return (result.outcome === 'complete' || result.outcome === 'formal') && result.metrics.violations?.value === 0;
}

/** One candidate's result of a stage, or of a member of it. */
export interface Asking {
  stage: string;
  candidate: CandidateResult;
  member?: Record<string, Value>;
  result: RequestResult;
}

export function requestsOf(candidate: CandidateResult): Asking[] {
  return Object.entries(candidate.stages).flatMap(
    ([stage, own]) =>
      own.members?.map((result): Asking => ({ stage, candidate, member: result.each, result })) ?? {
        stage,
        candidate,
        result: own,
      },
  );
}

const memberIndexes = new WeakMap<StageResult, Map<string, MemberResult>>();

/** The result that another run has for the same candidate, stage and member. */
export function counterpart(
  other: CandidateResult | undefined,
  stage: string,
  member: Asking['member'],
): RequestResult | undefined {
  const result = other?.stages[stage];
  if (!member || !result) return result;
  const byValues = cached(
    memberIndexes,
    result,
    () => new Map(result.members?.map((one) => [JSON.stringify(one.each), one])),
  );
  return byValues.get(JSON.stringify(member));
}
