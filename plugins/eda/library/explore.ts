import type { SearchOptions } from '../experiment/explore/settings.js';
import { runnableStages } from '../harness/selection.js';
import type { Search, Summary } from '../harness/summary.js';
import { runSelection, type ScreenOptions } from './screen.js';
import { openStudy } from './studies.js';
import type { WorkspaceOptions } from './workspace.js';

export interface ExploreOptions extends WorkspaceOptions, SearchOptions, Pick<ScreenOptions, 'signal' | 'onEnd'> {
  /** Called after each batch of candidates. */
  onBatch?(search: Search): void;
}

/** Spends a budget on some of a study's candidates, and writes `results/STUDY/explore/`. `study` is its name or path. */
export async function explore(study: string, options: ExploreOptions = {}): Promise<Summary> {
  const [opened, { Searcher }, { readSettings }] = await Promise.all([
    openStudy(study, 'explore', options),
    import('../experiment/explore/search.js'),
    import('../experiment/explore/settings.js'),
  ]);
  const stages = runnableStages(opened.study, undefined);
  const searcher = new Searcher(opened.study, readSettings(opened.study, options), options);
  return runSelection(opened, { stages, candidates: [], rerun: new Set(), whole: false, searcher }, options);
}
