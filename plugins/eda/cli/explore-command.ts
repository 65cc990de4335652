import type { SearchBudget } from '../experiment/explore/allowance.js';
import { explore, type ExploreOptions } from '../library/explore.js';
import { formatSpending } from '../report/shortlist.js';
import { UserError } from '../study/errors.js';
import { interruptible } from './interruption.js';
import { FAILED, PASSED } from './output.js';
import { optionsOf, printRun, type StudyFlags } from './study-commands.js';

type Given = string | number;

export interface ExploreFlags extends StudyFlags {
  budget?: Given | Given[];
  strategy?: string;
  seed?: Given;
  batch?: Given;
}

const PROGRESS_MS = 10_000;

/** What is no plain count is not a number, and refused as such. */
function countOf(given: Given): number {
  return /^\d+$/.test(String(given).trim()) ? Number(given) : NaN;
}

/** From `40`, `synth=40`, or several of these. */
function budgetOf(given: ExploreFlags['budget'] = []): SearchBudget {
  const counts = new Map<string | undefined, number>();
  for (const part of [given].flat().flatMap((one) => String(one).split(','))) {
    const [, stage, count = ''] = /^(?:(.*)=)?(.*)$/s.exec(part.trim()) ?? [];
    if (counts.has(stage)) throw new UserError(`--budget: there are two counts for ${stage ?? 'each stage'}`);
    counts.set(stage, countOf(count));
  }
  const stages = Object.fromEntries([...counts].filter(([stage]) => stage !== undefined));
  return { each: counts.get(undefined), stages };
}

export function exploreCommand(study: string, flags: ExploreFlags): Promise<number> {
  const { budget, strategy, seed, batch } = flags;
  let told = performance.now();
  return interruptible(async (signal) => {
    const summary = await explore(study, {
      ...optionsOf(flags),
      budget: budgetOf(budget),
      strategy: strategy as ExploreOptions['strategy'],
      seed: seed === undefined ? undefined : countOf(seed),
      batch: batch === undefined ? undefined : countOf(batch),
      signal,
      onBatch(search) {
        if (flags.json || performance.now() - told < PROGRESS_MS) return;
        told = performance.now();
        process.stderr.write(`Searching. ${formatSpending(search)}\n`);
      },
      onEnd: (source, folder) => printRun(source, folder, flags),
    });
    return summary.passed ? PASSED : FAILED;
  });
}
