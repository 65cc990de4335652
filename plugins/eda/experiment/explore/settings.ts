import { z } from 'zod';
import { UserError } from '../../study/errors.js';
import type { Study } from '../../study/study.js';
import type { SearchBudget } from './allowance.js';

export interface SearchOptions {
  /** Distinct requests, reused or not: of each tool stage, or by stage. Default: the `attempts` of the study's budget. */
  budget?: number | SearchBudget;
  /** Default: `guided`, or `random` for a study without objectives. */
  strategy?: 'guided' | 'random';
  /** Default: 1. */
  seed?: number;
  /** Candidates chosen at once. Default: 4, growing to a tenth of those so far, and to 128 at most. */
  batch?: number;
}

export interface SearchSettings extends Required<Pick<SearchOptions, 'strategy' | 'seed'>> {
  budget: SearchBudget;
  batch?: number;
}

const MOST = { budget: 1_000_000, seed: 2 ** 32 - 1, batch: 10_000 };

export function readSettings({ objectives, file }: Study, options: SearchOptions): SearchSettings {
  const hasObjectives = objectives.minimize.length + objectives.maximize.length > 0;
  const { strategy = hasObjectives ? 'guided' : 'random', seed = 1, batch, budget: given = {} } = options;
  const budget = typeof given === 'object' ? given : { each: given };
  if (strategy !== 'guided' && strategy !== 'random')
    throw new UserError(`--strategy: "${strategy}" is neither guided nor random`);
  if (strategy === 'guided' && !hasObjectives)
    throw new UserError(`--strategy: a guided search needs \`objectives\` in ${file}`);
  check('seed', seed, 0);
  check('batch', batch, 1);
  for (const count of [budget.each, ...Object.values(budget.stages ?? {})]) check('budget', count, 1);
  return { strategy, seed, batch, budget };
}

function check(name: keyof typeof MOST, value: number | undefined, least: number): void {
  if (!z.int().min(least).max(MOST[name]).optional().safeParse(value).success)
    throw new UserError(`--${name} takes a whole number from ${least} to ${MOST[name].toLocaleString('en-US')}`);
}
