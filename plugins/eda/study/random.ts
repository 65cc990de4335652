import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { uniformInt } from 'pure-rand/distribution/uniformInt';
import { mersenne } from 'pure-rand/generator/mersenne';

export interface Random {
  /** From 0 up to, and without, `count`. */
  below(count: number): number;
  fraction(): number;
  oneOf<Item>(items: readonly Item[]): Item;
}

export function seeded(seed: number): Random {
  const generator = mersenne(seed);
  const below = (count: number): number => uniformInt(generator, 0, count - 1);
  return { below, fraction: () => uniformFloat64(generator), oneOf: (items) => items[below(items.length)]! };
}
