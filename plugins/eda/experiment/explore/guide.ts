import type { Evaluation } from '../../harness/evaluation.js';
import { objectiveValue } from '../../harness/run.js';
import { fromMetric } from '../../store/metric.js';
import type { Expression } from '../../study/expression/compile.js';
import type { Study } from '../../study/study.js';
import { nonDominated } from '../front.js';
import { describe } from './features.js';
import { byImprovement, type Outlook, type Prospect } from './improvement.js';
import type { Random } from '../../study/random.js';
import type { Rung, Trial } from './rungs.js';
import { Surrogate, type Belief } from './surrogate.js';

const LEAST_OBSERVATIONS = 4;
/** A surrogate's cost grows with the cube of this. */
const MOST_OBSERVATIONS = 200;
const MOST_UNDER_WAY = 500;
/** Trials that a batch is chosen by, so that it costs no more late in a long search. */
const MOST_RECALLED = 2_000;
/** No candidate is written off on a surrogate's word alone. */
const LEAST_CHANCE = 0.01;
const HOPED_DEVIATIONS = 2;
/** With this slope, the logistic function is within 0.01 of the normal distribution's. */
const LOGISTIC_SLOPE = 1.702;

/** Says which candidates are most worth sending to a rung, from what the trials so far have shown. */
export class Guide {
  private readonly goals: Array<{ expression: Expression; sign: number }>;
  private readonly surrogates = new Map<string, Surrogate>();
  /** Trials that have been off the front once, and so for good. */
  private readonly beaten = new WeakSet<Trial>();
  private readonly values = new WeakMap<Evaluation, Array<number | undefined>>();

  constructor(
    private readonly study: Study,
    private readonly rungs: readonly Rung[],
    private readonly random: Random,
  ) {
    const { minimize, maximize } = study.objectives;
    this.goals = [...minimize, ...maximize].map((expression, index) => ({
      expression,
      sign: index < minimize.length ? 1 : -1,
    }));
  }

  /** Of those that came through every stage. */
  front(trials: readonly Trial[]): Trial[] {
    const done = trials
      .filter((trial) => !this.beaten.has(trial) && trial.isViable && trial.rung === this.rungs.length - 1)
      .filter((trial) => !this.valuesOf(trial).includes(undefined));
    const best = nonDominated(done.map((trial) => this.valuesOf(trial) as number[])).map((index) => done[index]!);
    const kept = new Set(best);
    for (const trial of done) if (!kept.has(trial)) this.beaten.add(trial);
    return best;
  }

  /** `waiting`, with the `count` that are best sent to `rung` together first. */
  rank(waiting: readonly Trial[], trials: readonly Trial[], rung: number, count: number): Trial[] {
    const top = this.rungs.length - 1;
    const front = new Set(this.front(trials));
    const sent = [...trials.filter((trial) => trial.rung >= rung && !front.has(trial)), ...front];
    const tried = sent.slice(-MOST_RECALLED);
    const underWay = sent.filter((trial) => trial.isViable && trial.rung < top).slice(-MOST_UNDER_WAY);
    const asked = [...waiting, ...underWay];
    const all = [...asked, ...tried];
    const { features, rows } = describe(
      this.study,
      this.rungs[rung - 1]!,
      all.map(({ evaluation }) => evaluation),
    );
    /** `observed` has a value for those of `tried` that have shown one. */
    const predict = (subject: string, observed: Array<number | undefined>): Belief[] => {
      const name = `${rung}:${subject}`;
      const surrogate = this.surrogates.get(name) ?? new Surrogate();
      this.surrogates.set(name, surrogate);
      const seen = [...observed.keys()].filter((index) => observed[index] !== undefined);
      const used = seen.slice(-MOST_OBSERVATIONS);
      const [known, values] = [used.map((index) => rows[asked.length + index]!), used.map((index) => observed[index]!)];
      const count = seen.length + sent.length - tried.length;
      return surrogate.predict(features, known, values, rows.slice(0, asked.length), count);
    };

    // An objective of which too little is known has no say yet.
    const columns = this.goals.flatMap(({ expression, sign }, goal) => {
      const [own, observed] = [asked, tried].map((some) => some.map((trial) => this.valuesOf(trial)[goal]));
      const outlooks = outlooksOf(own!, observed!, sign, (values) => predict(expression.text, values));
      return outlooks ? [{ goal, outlooks }] : [];
    });
    const fates = tried.map((trial) => {
      if (!trial.isViable) return 0;
      return trial.rung < top ? undefined : Number(!this.valuesOf(trial).includes(undefined));
    });
    const chances = fates.includes(0) ? predict('', fates).map(chanceOf) : asked.map(() => 1);
    const prospects = chances.map((chance, index): Prospect => ({
      chance,
      outlooks: columns.map(({ outlooks }) => outlooks[index]!),
    }));
    const reached = [...front].map((trial) => columns.map(({ goal }) => this.valuesOf(trial)[goal]!));
    const order =
      columns.length === 0
        ? [...waiting.keys()].sort((a, b) => chances[b]! - chances[a]!)
        : byImprovement(
            reached,
            prospects.slice(0, waiting.length),
            prospects.slice(waiting.length),
            count,
            this.random,
          );
    return order.map((index) => waiting[index]!);
  }

  /** The objectives that are known by now, each turned so that lower is better. */
  private valuesOf({ evaluation }: Trial): Array<number | undefined> {
    let values = this.values.get(evaluation);
    values ??= this.goals.map(({ expression, sign }) => {
      const value = fromMetric(objectiveValue(expression, evaluation.scope));
      return value === undefined ? undefined : sign * Number(value);
    });
    this.values.set(evaluation, values);
    return values;
  }
}

/** A candidate's `own` value where it has one, and otherwise a prediction: of the logarithm, if all are positive. */
function outlooksOf(
  own: ReadonlyArray<number | undefined>,
  observed: ReadonlyArray<number | undefined>,
  sign: number,
  predict: (values: Array<number | undefined>) => Belief[],
): Outlook[] | undefined {
  const known = observed.filter((value) => value !== undefined);
  const needsModel = own.includes(undefined);
  if (needsModel && known.length < LEAST_OBSERVATIONS) return undefined;
  const isPositive = known.every((value) => sign * value > 0);
  const warp = (value: number): number => (isPositive ? sign * Math.log(Math.max(0, sign * value)) : value);
  const unwarp = (value: number): number => (isPositive ? sign * Math.exp(sign * value) : value);
  const beliefs = needsModel ? predict(observed.map((value) => (value === undefined ? value : warp(value)))) : [];
  return own.map((value, index): Outlook => {
    if (value !== undefined) return { likely: value, hoped: value, atMost: (level) => Number(value <= level) };
    const belief = beliefs[index]!;
    return {
      likely: unwarp(belief.mean),
      hoped: unwarp(belief.mean - HOPED_DEVIATIONS * belief.deviation),
      atMost: (level) => probabilityBelow(belief, warp(level)),
    };
  });
}

function probabilityBelow({ mean, deviation }: Belief, value: number): number {
  return deviation === 0 ? Number(mean <= value) : 1 / (1 + Math.exp((LOGISTIC_SLOPE * (mean - value)) / deviation));
}

/** From a belief about a value that is 1 for a candidate that came through, and 0 for one that did not. */
function chanceOf(belief: Belief): number {
  return Math.max(LEAST_CHANCE, 1 - probabilityBelow(belief, 0.5));
}
