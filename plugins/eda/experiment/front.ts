import { isClean, type CandidateResult, type Summary } from '../harness/summary.js';

/** Lower is better in every coordinate. */
export type Point = ReadonlyArray<number | bigint>;

interface Entry {
  point: Point;
  /** Of every point that equals this one. */
  indices: number[];
  /** Its place in the order by all coordinates, in which a rival comes before its targets. */
  rank: number;
  dominated: boolean;
}

function compareAt(left: Point, right: Point, axis: number): number {
  return left[axis]! < right[axis]! ? -1 : left[axis]! > right[axis]! ? 1 : 0;
}

function compare(left: Point, right: Point): number {
  let order = 0;
  for (let axis = 0; order === 0 && axis < left.length; axis++) order = compareAt(left, right, axis);
  return order;
}

/** Marks each target that some rival is no worse than. On the axes before `axis`, every rival is known to be so. */
function strike(rivals: Entry[], targets: Entry[], axis: number): void {
  if (rivals.length === 0 || targets.length === 0) return;
  // The sort is stable, so a rival stays ahead of a target that it ties with.
  const sorted = [...rivals, ...targets].sort((left, right) => compareAt(left.point, right.point, axis));
  const last = rivals[0]!.point.length - 1;
  if (axis >= last - 1) {
    // With two axes left, one sweep along the first needs only the best value so far on the second.
    const firstTarget = targets[0]!.rank;
    let best: Point | undefined;
    for (const entry of sorted) {
      const isBeaten = best !== undefined && compareAt(best, entry.point, last) <= 0;
      if (entry.rank >= firstTarget) entry.dominated ||= isBeaten;
      else if (!isBeaten) best = entry.point;
    }
    return;
  }
  const low = new Set(sorted.slice(0, sorted.length >> 1));
  const half = (entries: Entry[], isLow: boolean): Entry[] =>
    entries.filter((entry) => !entry.dominated && low.has(entry) === isLow);
  strike(half(rivals, true), half(targets, false), axis + 1);
  strike(half(rivals, true), half(targets, true), axis);
  strike(half(rivals, false), half(targets, false), axis);
}

/** Kung's divide and conquer, on distinct points in order: not quadratic even where every point is on the front. */
function frontOf(sorted: Entry[]): Entry[] {
  if (sorted.length < 2) return sorted;
  const first = frontOf(sorted.slice(0, sorted.length >> 1));
  const second = frontOf(sorted.slice(sorted.length >> 1));
  strike(first, second, Math.min(1, sorted[0]!.point.length - 1));
  return first.concat(second.filter((entry) => !entry.dominated));
}

/** The indices of the points that no other beats, best first coordinate first. Equal points share their fate. */
export function nonDominated(points: readonly Point[]): number[] {
  const distinct: Entry[] = [];
  for (const index of [...points.keys()].sort((left, right) => compare(points[left]!, points[right]!))) {
    const [point, last] = [points[index]!, distinct.at(-1)];
    if (last && compare(last.point, point) === 0) last.indices.push(index);
    else distinct.push({ point, indices: [index], rank: distinct.length, dominated: false });
  }
  return frontOf(distinct).flatMap((entry) => entry.indices);
}

/** Undefined for a candidate that may not be ranked. */
function pointOf(summary: Summary, stages: string[], candidate: CandidateResult): Point | undefined {
  if (!stages.every((stage) => candidate.stages[stage] && isClean(candidate.stages[stage]))) return undefined;
  const { minimize, maximize } = summary.objectives;
  const point = [];
  for (const name of [...minimize, ...maximize]) {
    const value = candidate.objectives?.[name]?.value ?? 'unreported';
    if (value === 'unreported') return undefined;
    const exact = typeof value === 'string' ? BigInt(value) : value;
    point.push(point.length < minimize.length ? exact : -exact);
  }
  return point;
}

/** The best trade-offs among the candidates that are clean in every stage and report every objective. */
export function paretoFront(summary: Summary): CandidateResult[] {
  if (summary.objectives.minimize.length + summary.objectives.maximize.length === 0) return [];
  const stages = Object.keys(summary.stages);
  const [ranked, points]: [CandidateResult[], Point[]] = [[], []];
  for (const candidate of summary.candidates) {
    const point = pointOf(summary, stages, candidate);
    if (!point) continue;
    ranked.push(candidate);
    points.push(point);
  }
  return nonDominated(points).map((index) => ranked[index]!);
}
