import type { CandidateView, Page, Refused, Submission } from '../experiment/types.js';
import { shorten } from '../report/text.js';
import { largestPage } from './fit.js';

const LONGEST_REASON = 200;

/** A candidate without its records, and without the objectives that repeat a metric. */
export function row(view: CandidateView, wanted?: readonly string[]): object {
  const { id, state, feasible, reason, baseline, quarantined, commit, parameters, files } = view;
  const metrics = Object.entries({ ...view.objectives, ...view.metrics }).filter(([name, { value }]) =>
    wanted
      ? wanted.some((start) => name.startsWith(start))
      : name in view.objectives || !(name.endsWith('.violations') && value === 0),
  );
  return {
    id,
    state,
    feasible,
    reason: reason && shorten(reason, LONGEST_REASON),
    baseline,
    quarantined,
    commit,
    parameters,
    files: files.length > 0 ? files : undefined,
    metrics: Object.fromEntries(metrics),
  };
}

/** As many rows as fit. `next` is the offset of the first that did not. */
export function page({ candidates, ...rest }: Page, offset: number, most: number, metrics?: readonly string[]): object {
  const rows = candidates.map((view) => row(view, metrics));
  return largestPage(rows.length, most, (count) => ({
    ...rest,
    next: offset + count < rest.total ? offset + count : undefined,
    candidates: rows.slice(0, count),
  }));
}

/** Proposals that were refused alike are told once. */
export function refusals(answers: ReadonlyArray<object | { refused: Refused }>): object[] | undefined {
  const groups = new Map<string, Refused & { proposals: number[] }>();
  for (const [index, answer] of answers.entries()) {
    if (!('refused' in answer)) continue;
    const group = groups.get(answer.refused.message) ?? { ...answer.refused, proposals: [] };
    group.proposals.push(index);
    groups.set(group.message, group);
  }
  return groups.size > 0 ? [...groups.values()] : undefined;
}

/** `ids` is in the order of the proposals, with null for a refused one. The other lists hold positions in it. */
export function submission({ candidates, ...rest }: Submission): object {
  const duplicates = candidates.flatMap((answer, index) => ('id' in answer && answer.duplicate ? [index] : []));
  return {
    ...rest,
    ids: candidates.map((answer) => ('id' in answer ? answer.id : null)),
    duplicates: duplicates.length > 0 ? duplicates : undefined,
    refusals: refusals(candidates),
  };
}
