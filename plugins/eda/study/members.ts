import { cached } from '../../../cache/cached.js';
import type { Stage } from './stage.js';
import type { Point } from './values.js';

const positions = new WeakMap<Stage, Array<[axis: string, Map<unknown, number>]>>();

/** The places of the members of `other` that pair with this one: those that agree on every axis that both have. */
export function pairedMembers(other: Stage, member: Point): number[] {
  const axes = cached(positions, other, () =>
    [...other.axes].map(([axis, { values = [] }]) => [axis, new Map(values.map((value, at) => [value, at]))]),
  );
  let places = [0];
  for (const [axis, values] of axes) {
    const paired = Object.hasOwn(member, axis) ? [values.get(member[axis]) ?? []].flat() : [...values.values()];
    places = places.flatMap((place) => paired.map((at) => place * values.size + at));
  }
  return places;
}
