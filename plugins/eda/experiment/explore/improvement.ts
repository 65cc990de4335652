import { nonDominated } from '../front.js';
import type { Random } from '../../study/random.js';

/** What is expected of one objective of one candidate. Lower is better. */
export interface Outlook {
  likely: number;
  hoped: number;
  /** The probability that it is no worse than this. */
  atMost(value: number): number;
}

export interface Prospect {
  outlooks: Outlook[];
  /** The probability that it comes through every stage clean. */
  chance: number;
}

type Vector = readonly number[];

const LEVELS = 128;
const PROBES = 2_000;
const MOST_DRAWS = 10 * PROBES;
/** How far past the front's worst values the volume counts, so that its ends are worth finding. */
const MARGIN = 0.1;

/**
 * Orders prospects by the hypervolume that each should add to the front. Each of the first `count` is chosen as if
 * those before it, and those `underWay`, had been tried already.
 *
 * The volume is measured by probes: random points that the front does not dominate. A prospect is worth the number of
 * them that it should dominate, which needs no more code for five objectives than for one.
 */
export function byImprovement(
  front: readonly Vector[],
  prospects: readonly Prospect[],
  underWay: readonly Prospect[],
  count: number,
  random: Random,
): number[] {
  const levels = levelsOf(front, prospects, random);
  const probes = probesOf(front, levels, random);
  const axes = levels.length;
  const open = new Float64Array(probes.length / axes).fill(1);
  const tableOf = ({ outlooks }: Prospect): Float32Array => {
    const table = new Float32Array(axes * LEVELS);
    for (const [axis, outlook] of outlooks.entries()) table.set(levels[axis]!.map(outlook.atMost), axis * LEVELS);
    return table;
  };
  /** With `take`, what it should dominate is no longer open to others. */
  const gain = (table: Float32Array, chance: number, take: boolean): number => {
    let sum = 0;
    for (let probe = 0; probe < open.length; probe++) {
      let covered = chance * open[probe]!;
      for (let axis = 0; axis < axes; axis++) covered *= table[probes[probe * axes + axis]!]!;
      sum += covered;
      if (take) open[probe]! -= covered;
    }
    return sum;
  };
  for (const prospect of underWay) gain(tableOf(prospect), prospect.chance, true);

  const rest = prospects.map((prospect, index) => {
    const [table, { chance }] = [tableOf(prospect), prospect];
    return { index, table, chance, worth: gain(table, chance, false), asOf: 0 };
  });
  const chosen: number[] = [];
  // A worth only falls as others are chosen, so only the leader's needs to be fresh.
  for (;;) {
    const [leader] = rest.sort((a, b) => b.worth - a.worth || b.chance - a.chance);
    if (!leader || chosen.length >= count) return [...chosen, ...rest.map(({ index }) => index)];
    const isFresh = leader.asOf === chosen.length;
    [leader.worth, leader.asOf] = [gain(leader.table, leader.chance, isFresh), chosen.length];
    if (isFresh) chosen.push(rest.shift()!.index);
  }
}

/** For each objective, values from the best that is hoped for to a little past the worst on the expected front. */
function levelsOf(front: readonly Vector[], prospects: readonly Prospect[], random: Random): number[][] {
  const fairChance = prospects.reduce((most, { chance }) => Math.max(most, chance), 0) / 2;
  const serious = prospects.filter(({ chance }) => chance >= fairChance);
  const all = [...front, ...serious.map(({ outlooks }) => outlooks.map(({ likely }) => likely))];
  const expected = [...front, ...nonDominated(all).map((index) => all[index]!)];
  return all[0]!.map((_, axis) => {
    const values = expected.map((point) => point[axis]!);
    const worst = values.reduce((a, b) => Math.max(a, b));
    const best = [...values, ...serious.map(({ outlooks }) => outlooks[axis]!.hoped)].reduce((a, b) => Math.min(a, b));
    const width = ((worst - best) * (1 + MARGIN)) / LEVELS;
    return Array.from({ length: LEVELS }, (_, level) => best + (level + random.fraction()) * width);
  });
}

/** Each probe is one place in a table of all levels for each objective. */
function probesOf(front: readonly Vector[], levels: readonly Vector[], random: Random): Int32Array {
  // Of each point, the first level that it reaches on each axis. However long the front, few of these differ and matter.
  const reached = front
    .map((point) => levels.map((values, axis) => values.findIndex((value) => point[axis]! <= value)))
    .filter((corner) => !corner.includes(-1));
  const distinct = [...new Map(reached.map((corner) => [corner.join(), corner])).values()];
  const corners = nonDominated(distinct).map((index) => distinct[index]!);
  const probes: number[] = [];
  for (let draw = 0; draw < MOST_DRAWS && probes.length < PROBES * levels.length; draw++) {
    const probe = levels.map(() => random.below(LEVELS));
    const isDominated = corners.some((corner) => probe.every((level, axis) => corner[axis]! <= level));
    if (!isDominated) probes.push(...probe.map((level, axis) => axis * LEVELS + level));
  }
  return Int32Array.from(probes);
}
