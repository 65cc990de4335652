import type { Course, Evaluation } from '../../harness/evaluation.js';
import { combineMembers } from '../../harness/judge.js';
import type { Chooser } from '../../harness/selection.js';
import type { RequestResult, Search } from '../../harness/summary.js';
import { walkCandidates } from '../../harness/walk.js';
import { isReturn, type Outcome } from '../../store/record.js';
import type { Candidate } from '../../study/space.js';
import type { Study } from '../../study/study.js';
import { Allowance } from './allowance.js';
import { Guide } from './guide.js';
import { seeded } from '../../study/random.js';
import { isViable, rungsOf, type Rung, type Trial } from './rungs.js';
import { Sampler } from './sampler.js';
import type { SearchSettings } from './settings.js';

type Errand = Course & { fail(error: unknown): void };

/** Candidates drawn at random before the guide has a say. */
const OPENING = 4;
/** So many setup failures of a stage, and no return, end the search. */
const HOPELESS = 12;
/** What the guide chooses from in a round: fresh draws, variations of the best, and the runners-up of the last round. */
const POOL = { fresh: 600, near: 400, kept: 50 };
/** Where gates let few points through, a round makes do with those found among so many. */
const PATIENCE = 5_000;
/** Candidates that share all their requests with others cost no budget, and must end somewhere. */
const CANDIDATES_PER_REQUEST = 4;
/** These say nothing of a design. To steer by them would make the search depend on luck. */
const ACCIDENTS: readonly Outcome[] = ['cancelled', 'over-budget', 'infrastructure-failure', 'unconfirmed'];
const UNPROMOTED: RequestResult = { outcome: 'gated', reason: 'the search did not promote it', metrics: {} };

/**
 * Sends candidates up the rungs, batch by batch. Each choice depends on the seed and on the results of whole batches
 * alone: never on their order of arrival, their cost or their source.
 */
export class Searcher implements Chooser {
  private readonly allowance: Allowance;
  private readonly rungs: Rung[];
  private readonly sampler: Sampler;
  private readonly guide?: Guide;
  /** By id, in the order in which they were first sent to a tool. */
  private readonly trials = new Map<string, Trial>();
  private readonly ruledOut = new Set<string>();
  private readonly warnedOf = new Set<string>();
  /** By stage. Once a stage has a return, its failures no longer count. */
  private readonly setupFailures = new Map<string, number>();
  private pool: Trial[] = [];
  private halt?: string;
  private foundNone = false;

  constructor(
    private readonly study: Study,
    private readonly settings: SearchSettings,
    private readonly hooks: { signal?: AbortSignal; onBatch?(search: Search): void },
  ) {
    const random = seeded(settings.seed);
    this.allowance = new Allowance(study, settings.budget);
    this.rungs = rungsOf(study, this.allowance, settings.budget.each);
    this.sampler = new Sampler(study.points, random);
    if (settings.strategy === 'guided') this.guide = new Guide(study, this.rungs, random);
  }

  async run(shared: Course, fail: (error: unknown) => void): Promise<Evaluation[]> {
    const course = { ...shared, fail };
    const { baseline } = this.study.points;
    if (baseline) await this.send(course, [baseline], this.rungs.length - 1);
    for (let moved = true; moved;) {
      moved = false;
      for (let rung = 1; rung < this.rungs.length && !this.isStopped(); rung++) {
        const chosen: Candidate[] = rung === 1 ? await this.admit(course) : this.promote(rung, moved);
        if (chosen.length > 0) await this.send(course, chosen, rung);
        moved ||= chosen.length > 0;
      }
    }
    const evaluations = [...this.trials.values()].map(({ evaluation }) => evaluation);
    for (const stage of this.study.stages) {
      const members = stage.members.map(() => UNPROMOTED);
      for (const { results } of evaluations) results[stage.name] ??= combineMembers(stage, members);
    }
    return evaluations;
  }

  report(): Search {
    const { strategy, seed } = this.settings;
    return {
      strategy,
      seed,
      points: String(this.study.points.size),
      ruledOut: this.ruledOut.size,
      requests: this.allowance.lines(),
      ended: this.hooks.signal?.aborted
        ? 'it was interrupted'
        : (this.halt ?? (this.foundNone ? 'it found no more candidates' : 'its budget is spent')),
    };
  }

  private isStopped(): boolean {
    return this.halt !== undefined || this.hooks.signal?.aborted === true;
  }

  /** Larger batches keep more jobs busy, and matter less the more is known. */
  private batch(): number {
    return this.settings.batch ?? Math.min(Math.max(4, Math.floor(this.trials.size / 10)), 128);
  }

  /** New candidates for the first rung. */
  private async admit(course: Errand): Promise<Candidate[]> {
    const { own, capacity } = this.rungs[1]!;
    const room = capacity * (own.length > 0 ? CANDIDATES_PER_REQUEST : 1) - this.trials.size;
    if (room <= 0) return [];
    const [count, guide] = [this.batch(), this.trials.size >= OPENING ? this.guide : undefined];
    const pool = new Map<string, Trial>();
    if (guide) {
      const kept = this.pool.filter((trial) => !this.trials.has(candidateOf(trial).id)).slice(0, POOL.kept);
      const parents = [...guide.front([...this.trials.values()]), ...kept].map(candidateOf);
      for (const trial of kept) pool.set(candidateOf(trial).id, trial);
      await this.gather(course, this.sampler.near(parents, POOL.near), pool, Infinity);
    }
    await this.gather(course, this.sampler.anywhere(), pool, pool.size + Math.max(count, guide ? POOL.fresh : 0));
    this.foundNone = pool.size === 0;
    this.pool = this.ranked([...pool.values()], 1, count, guide);
    return this.affordable(this.pool, 1, Math.min(count, room));
  }

  /** While the rung below is still at work, this one spends no larger a share of its budget than that has. */
  private promote(rung: number, keepPace: boolean): Candidate[] {
    const [below, { own, capacity }] = [this.rungs[rung - 1]!, this.rungs[rung]!];
    const lead = this.allowance.progress(below.own) - this.allowance.progress(own);
    const count = keepPace ? Math.floor(capacity * lead) : this.batch();
    if (count <= 0) return [];
    const waiting = [...this.trials.values()].filter((trial) => trial.isViable && trial.rung === rung - 1);
    return this.affordable(this.ranked(waiting, rung, count, this.guide), rung, count);
  }

  private ranked(waiting: readonly Trial[], rung: number, count: number, guide: Guide | undefined): Trial[] {
    const within = waiting.filter((trial) => this.affordable([trial], rung, 1).length > 0);
    return guide && within.length > 1 ? guide.rank(within, [...this.trials.values()], rung, count) : within;
  }

  private affordable(ranked: readonly Trial[], rung: number, count: number): Candidate[] {
    const candidates = ranked.slice(0, count).map(candidateOf);
    return candidates.slice(0, this.allowance.affords(this.rungs[rung]!.own, candidates));
  }

  /** Fills the pool with new candidates that the formulas, and the gates that read only those, let through. */
  private async gather(
    course: Errand,
    draws: Iterator<Candidate>,
    pool: Map<string, Trial>,
    size: number,
  ): Promise<void> {
    const before = this.ruledOut.size;
    while (pool.size < size && !this.isStopped() && (pool.size === 0 || this.ruledOut.size - before < PATIENCE)) {
      const fresh = new Map<string, Candidate>();
      for (let draw; fresh.size < size - pool.size && !(draw = draws.next()).done;) {
        const { id } = draw.value;
        if (!pool.has(id) && !this.trials.has(id) && !this.ruledOut.has(id)) fresh.set(id, draw.value);
      }
      if (fresh.size === 0) return;
      for (const trial of await this.evaluate(course, [...fresh.values()], 0)) {
        if (trial.isViable) pool.set(candidateOf(trial).id, trial);
        else this.ruleOut(course, trial);
      }
    }
  }

  private ruleOut({ session }: Errand, { evaluation: { candidate, results } }: Trial): void {
    this.ruledOut.add(candidate.id);
    for (const [stage, { outcome, reason }] of Object.entries(results)) {
      if (isReturn(outcome) || outcome === 'gated' || outcome === 'blocked' || this.warnedOf.has(stage)) continue;
      this.warnedOf.add(stage);
      session.warnings.add(`The search left out points at which ${stage} fails, such as ${candidate.name}: ${reason}`);
    }
  }

  private async send(course: Errand, candidates: readonly Candidate[], rung: number): Promise<void> {
    for (const trial of await this.evaluate(course, candidates, rung)) {
      this.trials.set(candidateOf(trial).id, trial);
      this.allowance.charge(trial.evaluation);
      const accident = outcomesOf(trial).find((outcome) => ACCIDENTS.includes(outcome));
      if (accident) this.halt ??= `a request ended as ${accident}`;
      for (const [stage, { outcome }] of Object.entries(trial.evaluation.results)) {
        const count = (this.setupFailures.get(stage) ?? 0) + Number(outcome === 'setup-failure');
        this.setupFailures.set(stage, isReturn(outcome) ? -Infinity : count);
      }
    }
    // A missing tool or a stale view would fail all the rest in the same way.
    const hopeless = this.rungs[rung]!.own.find((stage) => (this.setupFailures.get(stage) ?? 0) >= HOPELESS);
    if (hopeless) this.halt ??= `${hopeless} cannot be set up`;
    this.hooks.onBatch?.(this.report());
  }

  /** The stages of lower rungs are evaluated again, from answers that the run already has. So is the baseline. */
  private async evaluate(course: Errand, candidates: readonly Candidate[], rung: number): Promise<Trial[]> {
    const { baseline } = this.study.points;
    const lead = baseline && candidates[0] !== baseline ? [baseline] : [];
    const [trials, errors]: [Trial[], unknown[]] = [[], []];
    await walkCandidates(
      { ...course, stages: this.rungs[rung]!.stages },
      [...lead, ...candidates],
      (evaluation, rank) => (trials[rank] = { evaluation, rung, isViable: isViable(this.study, evaluation) }),
      (error) => {
        errors.push(error);
        course.fail(error);
      },
    );
    if (errors.length > 0) throw errors[0];
    return trials.slice(lead.length);
  }
}

function candidateOf({ evaluation }: Trial): Candidate {
  return evaluation.candidate;
}

function outcomesOf({ evaluation }: Trial): Outcome[] {
  const results = Object.values(evaluation.results).flatMap((stage): RequestResult[] => stage.members ?? [stage]);
  return results.flatMap(({ outcome, repeats = [] }) => [outcome, ...repeats.map((repeat) => repeat.outcome)]);
}
