import { Readable } from 'node:stream';
import { digestOf, type Digest } from '../../../cache/hash.js';
import type { Summary } from '../harness/summary.js';
import type { Bytes } from '../report/results.js';
import type { Store } from '../store/store.js';

/** Stores what a run found, unless an earlier run found the same. `ofCited` is a digest of `cited`. */
export async function keepExperiment(
  { history, blobs, owner }: Store,
  summary: Summary,
  cited: ReadonlySet<string>,
  { json, ofCited }: { json: Bytes; ofCited: Digest },
  whole: boolean,
): Promise<void> {
  const { study, experiment: id, stages, candidates, counts } = summary;
  const narrowing = whole ? [] : [Object.keys(stages), candidates.map((candidate) => candidate.id)];
  // A request that an interruption kept from starting has no record, but counts as failed.
  const findings = digestOf([study, id, narrowing, ofCited, counts.failed]);
  const known = history.get(findings);
  if (known && blobs.has(known.summary) && blobs.has(known.cited)) {
    if (history.ofStudy(study, 1)[0]?.findings !== findings) history.put(known);
    return;
  }
  history.put({
    ...(known ?? { findings, id, study, whole, run: owner, ended: new Date().toISOString() }),
    summary: (await blobs.putStream(Readable.from(json.chunks))).digest,
    cited: blobs.put(JSON.stringify([...cited])).digest,
  });
}
