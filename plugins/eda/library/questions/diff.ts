import { compare, OBJECTIVES, type Comparison } from '../../report/comparison.js';
import type { WorkspaceOptions } from '../workspace.js';
import { allManifests, fileNamed, isStudy, openFindings, withStoreFor } from './findings.js';

export interface DiffOptions extends WorkspaceOptions {
  /** Each is such as `synth.area=2%` or `sta.wns=10ps`, or an amount alone for every objective. */
  tolerances?: readonly string[];
}

/**
 * What changed between two experiments. Each is a summary file, a folder with one, `STUDY`, `STUDY~1` or the beginning
 * of an experiment's id. One alone is compared with its study's latest, and a study alone with its experiment before.
 */
export async function diff(before: string, after?: string, options: DiffOptions = {}): Promise<Comparison> {
  const tolerances = (options.tolerances ?? []).map((text): [string, string] => {
    const [, name = OBJECTIVES, amount = text] = /^(.*)=(.*)$/s.exec(text) ?? [];
    return [name.trim(), amount];
  });
  return withStoreFor([before, after], options, (store) => {
    const isLatest = after === undefined && store && !fileNamed(before, options) && isStudy(store, before);
    const older = openFindings(isLatest ? `${before}~1` : before, options, store);
    const newer = openFindings(after ?? `${older.summary.study}~0`, options, store);
    return compare(older, newer, allManifests(older, newer), Object.fromEntries(tolerances));
  });
}
