import { Derivations, recordsIn, type Derivation } from '../../harness/derivation.js';
import { diffRequests, type Difference } from '../../harness/difference.js';
import { provenanceOf, type Provenance } from '../../harness/provenance.js';
import { counterpart, type Asking, type Summary } from '../../harness/summary.js';
import type { Findings } from '../../report/folder.js';
import type { Explanation } from '../../report/explanation.js';
import type { AttemptRecord } from '../../store/record.js';
import type { Store } from '../../store/store.js';
import { suggest, UserError } from '../../study/errors.js';
import { withStore } from '../with-store.js';
import { openWorkspace } from '../workspace.js';
import { allManifests, isStudy, openFindings, storedManifests } from './findings.js';
import { findAttempt, findRequests, recordOf, tooMany, type SubjectOptions } from './subject.js';

export interface ExplainOptions extends SubjectOptions {
  /** `area`, or `synth.area`. */
  metric?: string;
  /** Another job's results or export, or another experiment, whose requests are compared with these. */
  against?: string;
}

const MOST_ATTEMPTS = 200;

/** Why attempts ran, and what results came from. It reads records and stored summaries, and no study file. */
export async function explain(subject: string, options: ExplainOptions = {}): Promise<Explanation> {
  return withStore(openWorkspace(options), (store) => {
    const { results, ids, withUpstream } = isStudy(store, subject)
      ? ofStudy(store, subject, options)
      : ofAttempt(store, subject, options);
    const other = options.against === undefined ? undefined : openFindings(options.against, options, store);
    const wanted = new Set(ids);
    const attempts: Explanation['attempts'] = [];
    for (const id of wanted) {
      if (attempts.length === MOST_ATTEMPTS) break;
      const record = store.records.get(id);
      if (!record) {
        wanted.delete(id);
        continue;
      }
      attempts.push({ ...provenanceOf(store, record), against: other && compare(store, record, other) });
      const before = record.kind === 'retry' || record.kind === 'reparse' ? record.parent : undefined;
      if (before) wanted.add(before);
      if (withUpstream) for (const earlier of record.upstream) wanted.add(earlier);
    }
    return { format: 1, results, attempts, more: wanted.size - attempts.length, brief: !withUpstream };
  });
}

interface Subject {
  results: Derivation[];
  ids: string[];
  withUpstream: boolean;
}

function ofAttempt(store: Store, subject: string, options: ExplainOptions): Subject {
  const record = recordOf(store, findAttempt(store, subject, options));
  const { id, stage, candidate, member, outcome, reason } = record;
  const name = options.metric?.replace(`${stage}.`, '');
  if (name === undefined) return { results: [], ids: [id], withUpstream: true };
  const metric = Object.hasOwn(record.metrics, name) ? record.metrics[name] : undefined;
  if (!metric)
    throw new UserError(`--metric: ${stage} has no metric "${name}". ${suggest(name, Object.keys(record.metrics))}`);
  const result = { stage, candidate, member, outcome, reason, metrics: { [name]: metric }, record: id };
  return { results: [result], ids: [id], withUpstream: true };
}

/** Of one candidate, its results. Of several, the requests that the run did not find stored. */
function ofStudy(store: Store, study: string, options: ExplainOptions): Subject {
  const [metric, stage = options.stage] = options.metric?.split('.').reverse() ?? [];
  const { summary, requests } = findRequests(store, study, { ...options, stage });
  const names = new Set(requests.map(({ candidate }) => candidate.name));
  if (names.size > 1 && metric !== undefined) throw tooMany('say which candidate, with --candidate:', [...names]);
  if (names.size > 1) {
    const fresh = requests.filter(({ result }) => result.source !== 'local');
    return {
      results: [],
      ids: fresh.flatMap(({ result }) => result.record ?? result.attempt ?? []),
      withUpstream: false,
    };
  }
  const derivations = new Derivations(summary);
  const results = withMetric(summary, requests, metric).flatMap((request) => derivations.of(request, metric));
  return { results, ids: results.flatMap(recordsIn), withUpstream: true };
}

function withMetric({ stages }: Summary, requests: Asking[], metric: string | undefined): Asking[] {
  if (metric === undefined) return requests;
  const namesOf = ({ stage }: Asking): string[] => Object.keys(stages[stage]?.metrics ?? {});
  const having = requests.filter((request) => namesOf(request).includes(metric));
  if (having.length > 0) return having;
  throw new UserError(`--metric: there is no metric "${metric}". ${suggest(metric, requests.flatMap(namesOf))}`);
}

function compare(
  store: Store,
  { key, request, stage, candidate, member }: AttemptRecord,
  other: Findings,
): Explanation['attempts'][number]['against'] {
  const theirs = counterpart(
    other.summary.candidates.find(({ id }) => id === candidate.id),
    stage,
    member,
  );
  const said = (reason: string, differences: Difference[] = []): Provenance['why'] => ({
    reason,
    since: theirs?.attempt,
    differences,
  });
  if (!theirs?.key || !request) return said('it has no such request');
  if (theirs.key === key) return said('it has the same key');
  const before = other.record(theirs.attempt ?? '')?.request;
  if (!before) return said('it has another key, and no record of its request');
  return said('it has another key', diffRequests(before, request, allManifests(storedManifests(store), other)));
}
