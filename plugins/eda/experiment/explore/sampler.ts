import type { Scalar } from '../../../../tools/options.js';
import type { Points } from '../../study/candidates.js';
import type { Candidate } from '../../study/space.js';
import { isNumeric, type Point } from '../../study/values.js';
import type { Random } from '../../study/random.js';

/** A space of up to so many points is listed, so that a search knows when it has seen them all. */
const MOST_LISTED = 20_000;
const MOST_DRAWS = 100_000;

/** Draws a study's candidates without listing a large space. */
export class Sampler {
  private readonly listed?: Candidate[];
  /** Numbers are in order, so that a small step is a small change. */
  private readonly axes: Array<{ name: string; values: readonly Scalar[]; isOrdered: boolean }>;

  constructor(
    private readonly points: Points,
    private readonly random: Random,
  ) {
    if (!points.isProduct || points.size <= MOST_LISTED) this.listed = points.list();
    this.axes = [...points.space.parameters].map(([name, { values = [] }]) => {
      const isOrdered = values.every(isNumeric);
      return { name, isOrdered, values: isOrdered ? values.toSorted((a, b) => (a < b ? -1 : 1)) : values };
    });
  }

  /** Uniformly at random: each once if they are listed, and otherwise a bounded number of draws. */
  *anywhere(): Generator<Candidate> {
    const { listed, random } = this;
    if (listed) {
      for (let next = 0; next < listed.length; next++) {
        const other = next + random.below(listed.length - next);
        [listed[next], listed[other]] = [listed[other]!, listed[next]!];
        yield listed[next]!;
      }
      return;
    }
    for (let draw = 0; draw < MOST_DRAWS; draw++) {
      yield* this.at(Object.fromEntries(this.axes.map(({ name, values }) => [name, this.random.oneOf(values)])));
    }
  }

  /** Variations of these candidates. A list of candidates has none: what lies between its rows is no candidate. */
  *near(parents: readonly Candidate[], draws: number): Generator<Candidate> {
    const varying = this.axes.filter(({ values }) => values.length > 1);
    if (!this.points.isProduct || parents.length === 0 || varying.length === 0) return;
    for (let draw = 0; draw < draws; draw++) {
      const [parent, mate] = [this.random.oneOf(parents), this.random.oneOf(parents)];
      const point = Object.fromEntries(this.axes.map(({ name }) => [name, parent.values[name]!]));
      do {
        const { name, values, isOrdered } = this.random.oneOf(varying);
        if (this.random.below(4) === 0) point[name] = mate.values[name]!;
        else point[name] = isOrdered ? this.step(values, point[name]!) : this.random.oneOf(values);
      } while (this.random.below(2) === 0);
      // The baseline may have a value that its parameter does not list.
      if (!this.points.space.outside(point)) yield* this.at(point);
    }
  }

  /** Steps of every order of magnitude are equally likely. */
  private step(values: readonly Scalar[], from: Scalar): Scalar {
    const distance = Math.floor(values.length ** this.random.fraction()) * this.random.oneOf([-1, 1]);
    return values[Math.min(Math.max(values.indexOf(from) + distance, 0), values.length - 1)]!;
  }

  private at(point: Point): Candidate[] {
    const candidate = this.points.space.candidate(point);
    return 'id' in candidate ? [candidate] : [];
  }
}
