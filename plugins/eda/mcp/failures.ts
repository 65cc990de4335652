import type { Experiment } from '../experiment/types.js';
import { recordOf } from '../library/questions/subject.js';
import { withStore } from '../library/with-store.js';
import { openWorkspace } from '../library/workspace.js';
import type { AttemptRecord } from '../store/record.js';
import type { Desk } from './desk.js';
import { logUri, tailOf } from './logs.js';

const MOST_FAILURES = 3;
const MOST_VIOLATIONS = 3;

const isClean = (outcome: string): boolean => outcome === 'complete' || outcome === 'formal';

/** Of each stage that has no clean return, the first member that has none. */
export async function explain(desk: Desk, opened: Experiment, id: string): Promise<object> {
  const { candidate, history, ...reply } = await opened.candidate(id);
  const failed = Object.entries(candidate.stages).filter(([, { outcome, reason }]) => !isClean(outcome) || reason);
  const failures = [];
  for (const [index, [stage, { outcome, reason, formal, records }]] of failed.entries()) {
    const record = index < MOST_FAILURES ? await firstFailed(desk, records) : undefined;
    const others = record?.violations.filter((text) => !reason?.includes(text)).slice(0, MOST_VIOLATIONS);
    failures.push({
      stage,
      member: record?.member,
      outcome,
      reason,
      formal,
      violations: others?.length ? others : undefined,
      ...(record?.log?.size && {
        log: logUri(opened.id, candidate.id, record.id),
        tail: await tailOf(desk, record.id, record.log.size),
      }),
    });
  }
  const { state, feasible, reason } = candidate;
  const [last] = history.slice(-1);
  return {
    ...reply,
    candidate: { id: candidate.id, state, since: last?.at, feasible, reason: failed.length > 0 ? undefined : reason },
    failures,
  };
}

/** A broken limit is in no record, so a stage's only record stands in. */
function firstFailed(desk: Desk, ids: readonly string[]): Promise<AttemptRecord | undefined> {
  return withStore(openWorkspace(desk.options), (store) => {
    for (const id of ids) {
      const record = recordOf(store, id);
      if (ids.length === 1 || !isClean(record.outcome) || record.violations.length > 0) return record;
    }
    return undefined;
  });
}
