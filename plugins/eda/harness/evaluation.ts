import { cached } from '../../../cache/cached.js';
import type { StageFailure } from '../../../tools/tool.js';
import { unreported } from '../store/metric.js';
import { isReturn, type Outcome } from '../store/record.js';
import { holds, type Expression } from '../study/expression/compile.js';
import { ArithmeticError, type Scope } from '../study/expression/term.js';
import { label, type Candidate } from '../study/space.js';
import type { Stage } from '../study/stage.js';
import { pairedMembers } from '../study/members.js';
import type { Point } from '../study/values.js';
import type { Turn } from './admission.js';
import type { Answer, Resolver } from './answer.js';
import { applyLimits, combineMembers, computeFormulas, differences } from './judge.js';
import { scopeOf } from './scope.js';
import type { Session } from './session.js';
import type { RequestResult, StageResult } from './summary.js';
import { isFileError } from './invoke.js';
import type { Prepared, Provided } from './prepared.js';
import { originOf } from './translate.js';
import { translateShared } from './translations.js';

/** What the evaluations of one run share. */
export interface Course {
  session: Session;
  resolver: Resolver;
  /** In an order in which they can run. */
  stages: ReadonlyMap<string, Stage>;
  /** Hears of each request that has an answer. */
  onAnswer?(candidate: Candidate, member: Point, prepared: Prepared, answer: Answer): void;
  /** Hears of each member of a stage as it ends, before the stage's `limits` are applied. */
  onResult?(stage: Stage, result: RequestResult): void;
}

/** A request that the resolver left open: a plan would run it, and an interrupted run did not get to it. */
export const OPEN: RequestResult = {
  outcome: 'cancelled',
  reason: 'the run was interrupted before it started',
  metrics: {},
};

/** By gate or stage: one object serves all the candidates that it stops, of which there may be a million. */
const gated = new WeakMap<object, RequestResult>();

/** One candidate on its way through the stages. Each stage starts as soon as those that it waits for have ended. */
export class Evaluation {
  readonly results: Record<string, StageResult> = {};
  private readonly ends = new Map<string, Promise<void>>();
  private readonly provided = new Map<string, Array<Provided | undefined>>();
  readonly scope: Scope;
  private aggregates?: Scope['aggregates'];

  constructor(
    private readonly course: Course,
    readonly candidate: Candidate,
    private readonly rank: number,
    private readonly baseline?: Evaluation,
  ) {
    this.scope = scopeOf(course.stages, candidate.values, this.results, (baseline ?? this).results);
  }

  /** Formulas and gates need no waiting, so a candidate that they decide returns no promise. */
  start(): Promise<unknown> | undefined {
    for (const stage of this.course.stages.values()) {
      const waits = [
        ...stage.after.map((name) => this.ends.get(name)),
        ...stage.afterBaseline.map((name) => this.baseline?.ends.get(name)),
      ];
      const pending = waits.filter((wait) => wait !== undefined);
      const end = pending.length === 0 ? this.enter(stage) : this.enterLater(stage, pending, this.turns(stage));
      if (end) this.ends.set(stage.name, end);
    }
    return this.ends.size === 0
      ? undefined
      : Promise.allSettled(this.ends.values()).then(() => Promise.all(this.ends.values()));
  }

  private turns(stage: Stage): Turn[] {
    const { run, members, name } = stage;
    return run ? members.map(() => this.course.resolver.turn(this.rank, name, 1 + run.repeats.count)) : [];
  }

  private async enterLater(stage: Stage, pending: Array<Promise<void>>, turns: Turn[]): Promise<void> {
    try {
      await Promise.all(pending);
      await this.enter(stage, turns);
    } finally {
      for (const turn of turns) this.course.resolver.pass(turn);
    }
  }

  private enter(stage: Stage, announced?: Turn[]): Promise<void> | undefined {
    const stops = stage.members.map((member) => this.stop(stage, member));
    if (!stage.run) return this.compute(stage, stops);
    if (stops.every((stop) => stop !== undefined))
      return this.finish(
        stage,
        stops.map((stop) => this.told(stage, stop)),
      );
    const turns = announced ?? this.turns(stage);
    this.provided.set(stage.name, []);
    const requests = turns.map(async (turn, index) => {
      try {
        return this.told(stage, stops[index] ?? (await this.request(stage, index, turn)));
      } finally {
        this.course.resolver.pass(turn);
      }
    });
    return Promise.allSettled(requests).then(async () => this.finish(stage, await Promise.all(requests)));
  }

  private told(stage: Stage, result: RequestResult): RequestResult {
    this.course.onResult?.(stage, result);
    return result;
  }

  private at({ axes }: Stage, member: Point = {}): Scope {
    return axes.size === 0 ? this.scope : { ...this.scope, member, aggregates: (this.aggregates ??= new Map()) };
  }

  private paired(name: string, member: Point, results = this.results): RequestResult[] {
    const [stage, result] = [this.course.stages.get(name), results[name]];
    if (!stage || !result) return [];
    return result.members ? pairedMembers(stage, member).flatMap((index) => result.members?.[index] ?? []) : [result];
  }

  /** Why this member is not dispatched, if it is not. A shut gate outranks a failure that it makes irrelevant. */
  private stop(stage: Stage, member: Point): RequestResult | undefined {
    const isOpen = (result: RequestResult): boolean => result.reason === OPEN.reason;
    let undecided = false;
    for (const gate of stage.when) {
      const open = this.test(stage, gate, member);
      if (typeof open === 'object') return open;
      if (open === false)
        return cached(gated, gate, () => ({ outcome: 'gated', reason: `the gate ${gate.text} is shut`, metrics: {} }));
      if (open) continue;
      undecided = [...gate.stages].some((name) => this.paired(name, member).some(isOpen)) || undecided;
      undecided =
        [...gate.baselineStages].some((name) => this.paired(name, member, this.baseline?.results).some(isOpen)) ||
        undecided;
      if (!undecided)
        return {
          outcome: 'gated',
          reason: `the gate ${gate.text} stays shut: it reads an unreported metric`,
          metrics: {},
        };
    }
    let stop = undecided ? OPEN : undefined;
    for (const name of stage.requires) {
      for (const result of this.paired(name, member)) {
        if (isReturn(result.outcome)) continue;
        if (isOpen(result)) stop ??= OPEN;
        else if (result.outcome === 'gated')
          stop = cached(gated, this.course.stages.get(name) ?? result, () => ({
            outcome: 'gated',
            reason: `${name} was gated`,
            metrics: {},
          }));
        else return failure(stage, 'blocked', `it needs ${name}, which ended as ${result.outcome}`);
      }
    }
    return stop;
  }

  private test(stage: Stage, condition: Expression, member: Point): boolean | undefined | RequestResult {
    try {
      return holds(condition, this.at(stage, member));
    } catch (error) {
      if (!(error instanceof ArithmeticError)) throw error;
      return failure(stage, 'invalid-request', `${condition.text} cannot be evaluated: ${error.message}`);
    }
  }

  private compute(stage: Stage, stops: Array<RequestResult | undefined>): undefined {
    const results = stops.map((stop): RequestResult =>
      stop?.outcome === 'gated' ? stop : { outcome: 'complete', ...stop, metrics: {} },
    );
    this.results[stage.name] = combineMembers(stage, results);
    const members = results.map((result, index): [Scope, RequestResult] => [
      this.at(stage, stage.members[index]),
      result,
    ]);
    computeFormulas(
      stage,
      members.filter(([, { outcome }]) => outcome !== 'gated'),
    );
    for (const result of results) this.told(stage, result);
    return this.finish(stage, results);
  }

  private finish(stage: Stage, results: RequestResult[]): undefined {
    this.results[stage.name] = combineMembers(stage, results);
    if (stage.limits.length === 0) return;
    const judged = results.map((result, index) => applyLimits(stage, this.at(stage, stage.members[index]), result));
    this.results[stage.name] = combineMembers(stage, judged);
  }

  private upstream(stage: Stage, member: Point): Provided[] {
    return stage.requires.flatMap((name) => {
      const [other, provided] = [this.course.stages.get(name), this.provided.get(name)];
      if (!other || !provided) return [];
      const unpaired = [...other.axes.keys()].filter((axis) => !stage.axes.has(axis));
      return pairedMembers(other, member).flatMap((index) => {
        const [one, values = {}] = [provided[index], other.members[index]];
        if (!one || unpaired.length === 0) return one ?? [];
        return {
          ...one,
          folder: `${name}/${label(Object.fromEntries(unpaired.map((axis) => [axis, values[axis] ?? ''])))}`,
        };
      });
    });
  }

  private async request(stage: Stage, index: number, turn: Turn): Promise<RequestResult> {
    const { session, resolver, onAnswer } = this.course;
    const member = stage.members[index] ?? {};
    const repeats = stage.run?.repeats.when.map((condition) => this.test(stage, condition, member)) ?? [];
    const unevaluable = repeats.find((holding) => typeof holding === 'object');
    if (unevaluable) return unevaluable;
    const count = repeats.every(Boolean) ? (stage.run?.repeats.count ?? 0) : 0;
    turn.attempts = 1 + count;

    let prepared: Prepared;
    try {
      prepared = await translateShared(session, stage, this.candidate, member, this.upstream(stage, member));
    } catch (error) {
      if (!isFileError(error) && !(error instanceof Error && error.name === 'StageFailure')) throw error;
      const { outcome = 'setup-failure', message } = error as Partial<StageFailure> & Error;
      const attempt = resolver.refuse(
        { stage, origin: originOf(session, stage, this.candidate, member) },
        outcome,
        message,
      );
      return { ...failure(stage, outcome, message), attempt };
    }
    const answer = await resolver.resolve(prepared, turn, 0);
    if (!answer) return OPEN;
    onAnswer?.(this.candidate, member, prepared, answer);
    const { outcome, reason, source, attempt, id, metrics, formal, outputs } = answer;
    const result: RequestResult = {
      outcome,
      reason,
      source,
      key: prepared.key,
      attempt,
      record: id === attempt ? undefined : id,
      metrics,
      formal,
    };
    if (!isReturn(outcome)) return result;
    const { provides, corner, redacted } = prepared;
    (this.provided.get(stage.name) ?? [])[index] = {
      stage: stage.name,
      folder: stage.name,
      tool: stage.tool,
      attempt,
      outputs,
      provides,
      corner,
      redacted,
    };
    if (count === 0) return result;

    const again = await Promise.all(
      Array.from({ length: count }, (_, repeat) => resolver.resolve(prepared, turn, repeat + 1, answer)),
    );
    result.repeats = again.map((other) => {
      if (!other) return { outcome: OPEN.outcome, reason: OPEN.reason };
      const differs = isReturn(other.outcome) ? differences(answer, other) : undefined;
      return { attempt: other.attempt, outcome: other.outcome, reason: other.reason, differs };
    });
    return result;
  }
}

function failure(stage: Stage, outcome: Outcome, reason: string): RequestResult {
  return { outcome, reason, metrics: unreported(stage.metrics) };
}
