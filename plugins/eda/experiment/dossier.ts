import { join } from 'node:path';
import { Budget } from '../harness/budget.js';
import { removeFolder } from '../harness/collect.js';
import type { Surroundings } from '../harness/session.js';
import type { StageResult } from '../harness/summary.js';
import { ExperimentRows, storedExperiments } from '../store/experiments.js';
import type { Metric, Value } from '../store/record.js';
import type { Store } from '../store/store.js';
import type { Budget as BudgetSpec } from '../study/schema.js';
import { Refusal, some } from './refusal.js';
import { CANDIDATE_STATES, type CandidateState, type Description, type Reply } from './types.js';

/** What never changes once an experiment is created. Its host paths are names, so that the workspace can move. */
export interface Context extends Omit<Description, keyof Reply | 'counts'> {
  root: string;
  /** The top of the git work tree, or else the workspace. Files below it are copied, and others pinned. */
  top: string;
  /** The study's, absolute. */
  file: string;
  /** Of the study file, its list of candidates and its own wrappers. */
  plan: string;
  budget: BudgetSpec & { ledger: string };
  /** The permitted stages that run a tool. */
  running: string[];
}

/** The base that holds the files as they were at the start. The others are named by their commits. */
export const START = 'start';

export interface StoredCandidate {
  id: string;
  name: string;
  state: CandidateState;
  base: string;
  /** Without derived values. */
  point: Record<string, Value>;
  parameters: Record<string, Value>;
  files: string[];
  /** The id of its base's baseline, which may be its own. */
  baseline?: string;
  /** The stages that it is to pass. */
  stages: string[];
  results: Record<string, StageResult>;
  objectives: Record<string, Metric>;
  reason?: string;
  cancelled?: true;
  quarantined?: true;
  rebasedFrom?: string;
  commit?: string;
}

/** Bytes as Latin-1 text, by path from the study's folder. `null` deletes. */
export type Changes = Record<string, string | null>;

export const PENDING: readonly CandidateState[] = ['proposed', 'validated', 'executing'];

/** What the store holds of one experiment. */
export class Dossier {
  readonly rows: ExperimentRows<StoredCandidate>;
  readonly context: Context;
  readonly budget: Budget;
  private counted = { count: 0, last: 0 };

  /** `context` is that of an experiment which is not stored yet. */
  constructor(
    readonly store: Store,
    readonly surroundings: Surroundings,
    readonly id: string,
    context?: Context,
  ) {
    this.rows = new ExperimentRows(store.database, id);
    this.context = context ?? (JSON.parse(this.rows.context() ?? this.unknown()) as Context);
    this.budget = new Budget(store, this.context.budget, { name: this.context.study, definition: this.context.plan });
  }

  folder(...parts: string[]): string {
    return join(this.store.folder, 'experiments', this.id, ...parts);
  }

  transaction<Result>(body: () => Result): Result {
    return this.store.database.transaction(body);
  }

  /** The ledger only grows, so an experiment that it has ended stays ended. */
  reply(): Reply {
    const budget = this.budget.lines().map(({ spent, ...line }) => ({
      ...line,
      left: Math.max(0, Math.floor(line.quota) - spent),
    }));
    const spent = budget.filter(({ left }) => left === 0);
    const { running } = this.context;
    const isOver =
      running.length > 0 && running.every((name) => spent.some(({ stage }) => stage === undefined || stage === name));
    return { experiment: this.id, state: isOver ? 'BUDGET_EXHAUSTED' : 'OPEN', budget };
  }

  candidate(id: string): StoredCandidate {
    const found = this.rows.get(String(id));
    if (found) return found;
    const latest = this.latest(5).map((candidate) => candidate.id);
    throw new Refusal(
      'not-found',
      `there is no candidate "${id}"`,
      `an id that submit gave; the latest are ${some(latest)}`,
    );
  }

  /** Newest first. */
  latest(limit: number): StoredCandidate[] {
    return this.rows.inStates(CANDIDATE_STATES, { limit, newestFirst: true });
  }

  /** Candidates are only ever added, so each is counted once. Not for a transaction that has added some, and may fail. */
  size(): number {
    const { count, last } = this.rows.count(CANDIDATE_STATES, this.counted.last);
    this.counted = { count: this.counted.count + count, last };
    return this.counted.count;
  }

  /** Default: the selected one. */
  chosen(id: string | undefined): StoredCandidate {
    const found = id === undefined ? this.rows.inStates(['selected'])[0] : this.candidate(id);
    if (!found) throw new Refusal('state', 'no candidate is selected', 'select, and then this call');
    return found;
  }

  changes(id: string): Changes {
    return JSON.parse(this.rows.changes(id) ?? '{}') as Changes;
  }

  headOf(base: string): string | undefined {
    return base === START ? this.context.head : base;
  }

  hasWorker(): boolean {
    const worker = this.rows.worker();
    return worker !== undefined && this.isAlive(worker);
  }

  isAlive(owner: string): boolean {
    return owner === this.store.owner || this.store.owners.isAlive(owner);
  }

  hasPending(): boolean {
    return this.rows.inStates(PENDING, { limit: 1 }).length > 0;
  }

  remove(): void {
    this.transaction(() => {
      if (this.hasWorker() || this.hasPending() || this.rows.intents().some(({ step }) => step === 'commit'))
        throw new Refusal('state', `${this.id} has unfinished work`, 'the same call, after cancel or wait');
      this.rows.remove();
    });
    removeFolder(this.folder());
  }

  private unknown(): never {
    const known = some(storedExperiments(this.store.database));
    throw new Refusal('not-found', `there is no experiment "${this.id}"`, `one of this workspace: ${known}`);
  }
}
