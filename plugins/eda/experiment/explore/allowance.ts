import type { Evaluation } from '../../harness/evaluation.js';
import type { Search } from '../../harness/summary.js';
import { suggest, UserError } from '../../study/errors.js';
import { namesInRequests } from '../../study/link.js';
import type { Candidate } from '../../study/space.js';
import type { Stage } from '../../study/stage.js';
import type { Study } from '../../study/study.js';
import { identity } from '../../study/values.js';

/** Distinct requests that a search may make, reused or not. */
export interface SearchBudget {
  /** Of each tool stage. In a study of formulas alone, candidates. */
  each?: number;
  stages?: Readonly<Record<string, number>>;
}

interface Account {
  stage: Stage;
  quota: number;
  /** The parameters that its requests depend on, through earlier stages too. */
  reads: string[];
  /** Its distinct requests so far, planned repeats included. */
  made: Set<string>;
  /** The members and values of `reads` whose requests are among those. */
  paid: Set<string>;
}

/** The most requests that one candidate makes of a stage. */
function weightOf({ members, run }: Stage): number {
  return members.length * (1 + (run?.repeats.count ?? 0));
}

/**
 * What a search may still ask for. It counts requests and not attempts, so that what the store holds has no bearing on
 * where a search goes or ends. The study's ledger counts the attempts as in any run.
 */
export class Allowance {
  private readonly accounts = new Map<string, Account>();

  constructor(study: Study, budget: SearchBudget) {
    for (const [stage, quota] of quotasOf(study, budget)) {
      const upstream = stage.requires.flatMap((name) => this.accounts.get(name)?.reads ?? []);
      const reads = [...new Set([...namesInRequests(stage), ...upstream])];
      this.accounts.set(stage.name, { stage, quota, reads, made: new Set(), paid: new Set() });
    }
  }

  /** How many candidates the stage's quota serves if none shares a request. Formulas serve any number. */
  capacity(name: string): number {
    const account = this.accounts.get(name);
    return account ? Math.floor(account.quota / weightOf(account.stage)) : Infinity;
  }

  /** The largest share of its quota that one of these stages has spent. */
  progress(stages: readonly string[]): number {
    return Math.max(0, ...this.of(stages).map(({ made, quota }) => made.size / quota));
  }

  /** How many of the candidates, from the first on, these stages can serve even if each new request is distinct. */
  affords(stages: readonly string[], candidates: readonly Candidate[]): number {
    const counts = this.of(stages).map((account) => {
      const { stage, quota, made, paid } = account;
      const unpaid = new Set<string>();
      const first = candidates.findIndex((candidate) => {
        for (const request of requestsOf(account, candidate)) if (!paid.has(request)) unpaid.add(request);
        return made.size + (unpaid.size * weightOf(stage)) / stage.members.length > quota;
      });
      return first < 0 ? candidates.length : first;
    });
    return Math.min(candidates.length, ...counts);
  }

  charge({ candidate, results }: Evaluation): void {
    for (const [name, account] of this.accounts) {
      const result = results[name];
      if (!result) continue;
      const requests = requestsOf(account, candidate);
      for (const [index, { key, repeats = [] }] of (result.members ?? [result]).entries()) {
        if (key === undefined) continue;
        for (let repeat = 0; repeat <= repeats.length; repeat++) account.made.add(`${key}/${repeat}`);
        if (repeats.length === account.stage.run?.repeats.count) account.paid.add(requests[index]!);
      }
    }
  }

  lines(): Search['requests'] {
    return Object.fromEntries([...this.accounts].map(([name, { quota, made }]) => [name, { quota, made: made.size }]));
  }

  private of(stages: readonly string[]): Account[] {
    return stages.flatMap((name) => this.accounts.get(name) ?? []);
  }
}

function requestsOf({ stage, reads }: Account, { values }: Candidate): string[] {
  const read = reads.map((name) => identity(values[name])).join();
  return stage.members.map((_, index) => `${index}:${read}`);
}

/** Each tool stage's quota: the least that the search's and the study's budgets give it. */
function quotasOf({ stages, budget: declared }: Study, { each, stages: own = {} }: SearchBudget): Map<Stage, number> {
  const tools = stages.filter(({ run }) => run);
  const names = tools.map(({ name }) => name);
  const unknown = Object.keys(own).find((name) => !names.includes(name));
  if (unknown !== undefined)
    throw new UserError(`--budget: no stage "${unknown}" runs a tool. ${suggest(unknown, names)}`);

  const given = new Map(Object.entries(own));
  const quotas = new Map(
    tools.map((stage) => [
      stage,
      Math.min(given.get(stage.name) ?? each ?? Infinity, declared?.stages?.[stage.name]?.attempts ?? Infinity),
    ]),
  );
  const capacity = (stage: Stage): number => Math.floor(quotas.get(stage)! / weightOf(stage));
  const limit = (stage: Stage, candidates: number): unknown =>
    quotas.set(stage, Math.min(quotas.get(stage)!, candidates * weightOf(stage)));

  // The study's attempts serve as many candidates in one stage as in the next. What a stage may not take goes to the rest.
  const total = declared?.attempts;
  if (total !== undefined) {
    const cost = (candidates: number): number =>
      tools.reduce((sum, stage) => sum + Math.min(quotas.get(stage)!, candidates * weightOf(stage)), 0);
    let candidates = 0;
    for (let step = 2 ** 32; step >= 1; step /= 2) if (cost(candidates + step) <= total) candidates += step;
    for (const stage of tools) limit(stage, candidates);
  }

  const finite = tools.map(capacity).filter(Number.isFinite);
  if (finite.length === 0 && (tools.length > 0 || each === undefined))
    throw new UserError('a search needs a budget: give --budget=COUNT, or `attempts` in the `budget` of the study');
  for (const stage of tools) if (capacity(stage) === Infinity) limit(stage, Math.max(...finite));
  const short = tools.find((stage) => capacity(stage) === 0);
  if (short)
    throw new UserError(
      `the budget leaves ${short.name} ${quotas.get(short)} requests, and one candidate may need ${weightOf(short)}`,
    );
  return quotas;
}
