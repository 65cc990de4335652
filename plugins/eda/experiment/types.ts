import type { z } from 'zod';
import type { Formal, MetricSpec } from '../../../tools/tool.js';
import type { Resource } from '../store/ledger.js';
import type { Metric, Outcome, Value } from '../store/record.js';
import type { budgetSchema } from '../study/schema.js';

/** What an experiment freezes beside its study. Paths are relative to the study's folder, here and below. */
export interface ExperimentSpec {
  /** Text alone is a description. The objectives are the study's, unless some are given. */
  goal?: string | Partial<Goal>;
  capabilities?: Capabilities;
  policy?: Partial<Policy>;
  /** As a study writes it, such as `{ attempts: 200, wall: '1h' }`. Default: the study's. */
  budget?: z.input<typeof budgetSchema>;
  /** Default: the `selected.json` that a commit left, or else the study's, or its only point. */
  baseline?: Record<string, Value>;
}

export interface Goal {
  description?: string;
  minimize: string[];
  maximize: string[];
}

export interface Capabilities {
  /** The stages that a proposal may reach, and those that they wait for. Default: all. */
  stages?: string[];
  /** The parameters that a proposal may vary, or some values for each. The rest stay at the baseline. Default: all. */
  parameters?: string[] | Record<string, Value[]>;
  /** The files, folders or globs that a patch may touch. Default: none. */
  files?: string[];
}

export interface Policy {
  /** The most candidates that may be proposed. */
  candidates: number;
  /** The most bytes that the files changed by one proposal may have. */
  patchBytes: number;
  /** Whether `commit` is allowed. */
  commit: boolean;
  /** The one branch that `commit` may move. Default: that which was checked out at the start. */
  branch?: string;
}

export interface Proposal {
  /** Those left out have the baseline's value. Quantities such as `3MiB` are converted exactly. */
  parameters?: Record<string, Value>;
  /** A unified diff against the frozen files, or whole contents by path, with `null` to delete. */
  patch?: string | Record<string, string | null>;
  /** The stage to reach, or its fidelity label. Default: every permitted stage. */
  stage?: string;
  fidelity?: string;
}

export type Reach = Pick<Proposal, 'stage' | 'fidelity'>;

export type ExperimentState = 'OPEN' | 'BUDGET_EXHAUSTED';

export const CANDIDATE_STATES = [
  'proposed',
  'validated',
  'executing',
  'evaluated',
  'selected',
  'rejected',
  'timed_out',
] as const;

export type CandidateState = (typeof CANDIDATE_STATES)[number];

/** Times are in milliseconds, storage in bytes. */
export interface BudgetLeft {
  stage?: string;
  resource: Resource;
  quota: number;
  left: number;
}

/** Part of every reply. */
export interface Reply {
  experiment: string;
  state: ExperimentState;
  /** Empty where nothing is limited. */
  budget: BudgetLeft[];
}

export interface Refused {
  code:
    | 'invalid'
    | 'not-found'
    | 'capability'
    | 'policy'
    | 'patch'
    | 'budget-exhausted'
    | 'idempotency'
    | 'state'
    | 'uncommitted'
    | 'git';
  message: string;
  /** What would be accepted instead, in words. */
  accepted: string;
}

export interface Description extends Reply {
  study: string;
  created: string;
  goal: Goal;
  policy: Policy;
  /** The commit that it started from. Absent outside a git repository. */
  head?: string;
  baseline?: Record<string, Value>;
  /** Those that a proposal may vary. Evenly spaced values are given as a range. */
  parameters: Record<string, { unit?: string; values?: Value[]; range?: [number, number]; step?: number }>;
  /** A point for which one of these holds is refused. */
  exclude: string[];
  /** The permitted ones, in an order in which they can run. */
  stages: Record<string, { tool: string; fidelity?: string; after: string[]; metrics: Record<string, MetricSpec> }>;
  /** The patterns that a patch may touch, and the frozen files that they match. */
  files: { patterns: string[]; paths: string[] };
  counts: Counts;
}

export type Counts = Partial<Record<CandidateState, number>>;

export interface FileText extends Reply {
  path: string;
  text: string;
  /** In characters, like `offset` and `next`. */
  length: number;
  next?: number;
}

export interface ReadOptions {
  /** The file as this candidate has it. Default: as frozen. */
  candidate?: string;
  offset?: number;
  limit?: number;
}

export interface Cost extends Reply {
  /** In the order given. */
  proposals: Array<{ id: string; duplicate: boolean } | { refused: Refused }>;
  /** Distinct requests, the baseline's included. `later` ones can be known only once an earlier stage has run. */
  stages: Record<
    string,
    { run: number; reuse: number; later: number; gated: number; wallMsEach: number | 'unreported' }
  >;
  /** Without retries. */
  attempts: { least: number; most: number };
  /** For `attempts.most`, from recent returns. */
  wallMs: number | 'unreported';
}

export interface SubmitOptions {
  /** The same key with the same proposals gives the first answer again, and with others a refusal. */
  idempotencyKey?: string;
}

export interface Accepted {
  id: string;
  state: CandidateState;
  /**
   * It was proposed before, and this is that candidate. If it now asks for more stages, it is promoted. From `promote`,
   * it means that there was nothing to do.
   */
  duplicate: boolean;
}

export interface Submission extends Reply {
  /** In the order given. One refusal does not stop the others. */
  candidates: Array<Accepted | { refused: Refused }>;
}

export interface Measured extends Metric {
  /** This value less the baseline's, where both are reported. */
  change?: Metric['value'];
}

export interface StageOutcome {
  outcome: Outcome;
  reason?: string;
  formal?: Formal;
  /** The ids of the records that it rests on. */
  records: string[];
}

export interface CandidateView {
  id: string;
  name: string;
  state: CandidateState;
  /** Why it was rejected, timed out or is not feasible. */
  reason?: string;
  baseline?: true;
  /** A step of it could not be undone. It takes no further part. */
  quarantined?: true;
  parameters: Record<string, Value>;
  /** The files that its patch changes. */
  files: string[];
  /** The commit that its snapshot stands on. */
  head?: string;
  rebasedFrom?: string;
  /** The commit that holds it. */
  commit?: string;
  /** Every stage that it was sent to has a complete return without a violation. */
  feasible: boolean;
  stages: Record<string, StageOutcome>;
  /** By `STAGE.METRIC`, or `STAGE[MEMBER].METRIC` for a stage with `each`. */
  metrics: Record<string, Measured>;
  objectives: Record<string, Measured>;
}

export interface WaitOptions {
  /** Default: all. */
  candidates?: string[];
  /** Default: no limit. The work goes on after it. */
  timeoutMs?: number;
  /** The most candidates to return. Default: 20. */
  limit?: number;
  /** Ends the wait, not the work. */
  signal?: AbortSignal;
}

export interface Progress extends Reply {
  /** None of those waited for is still to be evaluated. */
  done: boolean;
  /** Of those waited for. */
  counts: Counts;
  /** Those named, in that order; otherwise the latest proposed. */
  candidates: CandidateView[];
}

export interface Paging {
  offset?: number;
  /** Default: 20. */
  limit?: number;
}

export interface Query extends Paging {
  candidates?: string[];
  states?: CandidateState[];
  feasible?: boolean;
  /** Conditions as a study writes them, such as `synth.area < 1mm2`. All must hold. */
  where?: string[];
  /** An expression, such as `min(sta.fmax)`. Unreported values come last. Default: the order of proposal. */
  sort?: string;
  descending?: boolean;
}

export interface Page extends Reply {
  total: number;
  candidates: CandidateView[];
  /** The `offset` of the next page. */
  next?: number;
}

export interface Transition {
  state: CandidateState;
  at: string;
  note?: string;
}

export interface Detail extends Reply {
  candidate: CandidateView;
  history: Transition[];
}

export interface Cancellation extends Reply {
  /** Those that had not ended. */
  cancelled: string[];
}

/** With `front`, nothing is selected: call `select` again with one of them. */
export interface Choice extends Page {
  outcome: 'selected' | 'front' | 'none';
  reason?: string;
  /** The commit that the compared candidates stand on. */
  head?: string;
  /** How many were not compared: those still to be evaluated, and those evaluated on another commit. */
  leftOut: { unfinished: number; onOtherCommits: number };
}

export interface CommitOptions {
  /** Default: the selected one. */
  candidate?: string;
  /** Refused unless it is the commit on which the candidate was verified, which is the default. */
  expectedHead?: string;
  /** The subject line. */
  message?: string;
}

export type Committed = Reply & { candidate: string; branch: string } & (
    | { outcome: 'committed' | 'already-committed'; commit: string; files: string[] }
    | { outcome: 'conflict'; expected: string; actual: string; changed: string[]; accepted: string }
  );

/**
 * An open experiment. Its state is in the store, so any number of processes may have it open. A call that is refused
 * as a whole throws a `Refusal`.
 */
export interface Experiment {
  readonly id: string;
  describe(): Promise<Description>;
  /** A file that a patch may touch. */
  read(path: string, options?: ReadOptions): Promise<FileText>;
  /** What `submit` would run. Runs no tool. */
  cost(proposals: Proposal | Proposal[]): Promise<Cost>;
  /** Returns once the candidates are stored. */
  submit(proposals: Proposal | Proposal[], options?: SubmitOptions): Promise<Submission>;
  /** Sends candidates on to further stages. One that was cancelled or failed is tried again. */
  promote(candidates: string | string[], reach?: Reach): Promise<Submission>;
  wait(options?: WaitOptions): Promise<Progress>;
  query(query?: Query): Promise<Page>;
  candidate(id: string): Promise<Detail>;
  /** The best trade-offs among the candidates that are feasible in every permitted stage. */
  front(paging?: Paging): Promise<Page>;
  /** Default: all that have not ended. */
  cancel(candidates?: string[]): Promise<Cancellation>;
  /** Selects the single winner, or the given candidate if it is on the front. */
  select(candidate?: string): Promise<Choice>;
  commit(options?: CommitOptions): Promise<Committed>;
  /** Makes a new candidate of the same changes on the branch's present head. Default: the selected one. */
  rebase(candidate?: string): Promise<Submission>;
  /** Stops what this process runs for it. The next to open it takes that up again. */
  close(): Promise<void>;
}

export interface ExperimentEntry extends Reply {
  study: string;
  created: string;
  counts: Counts;
}

export interface WorkOptions {
  /**
   * Where tools are run from. `here`, the default: this process, until `close`. `detached`: a process of its own, which
   * outlives this one and ends when nothing is left. `none`: nowhere, for a caller that only reads.
   */
  work?: 'here' | 'detached' | 'none';
}
