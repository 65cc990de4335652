import type { Blob } from '../../../cache/blobs.js';
import type { Digest } from '../../../cache/hash.js';
import { isReturn, type AttemptRecord } from '../store/record.js';
import type { Standing } from '../store/records.js';
import { secretValues } from './collect.js';
import { withoutSecrets } from './conclude.js';
import { askedFor, NO_COST } from './draft.js';
import { readReturn } from './read.js';
import type { Session } from './session.js';
import type { Prepared } from './prepared.js';

/** A record that answers the request, with the attempt's own; or why the tool has to run although the index has one. */
export type Lookup = { record: AttemptRecord; original: AttemptRecord } | { miss?: string };

export function filesOf({ outputs, reports, log }: AttemptRecord): Blob[] {
  return [...Object.values(outputs), ...Object.values(reports), ...(log ? [log] : [])];
}

export function blobsOf(record: AttemptRecord): Digest[] {
  return filesOf(record).map(({ digest }) => digest);
}

export function isIntact({ blobs }: Session, record: AttemptRecord): boolean {
  return filesOf(record).every(({ digest, size }) => blobs.has(digest, size));
}

/** A prover that gave up may not with more time or memory. */
export function gaveUpUnderOtherLimits(
  { formal, limits = {} }: Partial<Pick<AttemptRecord, 'formal' | 'limits'>>,
  prepared: Prepared,
): boolean {
  return (
    formal?.result === 'unknown' &&
    (limits.runMs !== prepared.limits.runMs || limits.memoryBytes !== prepared.limits.memoryBytes)
  );
}

/** Why no earlier return of the same key serves. `found` is what `lookUp` said. */
export function missOf({ isolation }: Prepared, forced: boolean, found?: string): string | undefined {
  if (forced) return 'asked for with --rerun';
  return isolation.reusable ? found : 'returns are not reused without a sandbox';
}

export function lookUp(session: Session, prepared: Prepared, standing: Standing | undefined): Lookup {
  if (!standing) return {};
  const original = standing.record;
  if (!original) return { miss: 'its record was altered or removed' };
  if (!isIntact(session, original)) return { miss: 'a stored file of its return is damaged or was removed' };
  const known = knownReading(session, prepared, original);
  const record = known ?? reparse(session, prepared, original);
  if (gaveUpUnderOtherLimits({ formal: record.formal, limits: original.limits }, prepared))
    return { miss: 'the prover gave up under other limits' };
  if (isReturn(record.outcome) && !standing.complete && !session.dry) {
    session.store.records.markComplete(prepared.key, original.repeat ?? 0, standing.seq);
  }
  // Whoever is mending a parser wants to hear what it makes of the kept files, not to wait for the tool.
  const stands = standing.complete || isReturn(record.outcome) || (!known && record.outcome === 'parser-failure');
  return stands ? { record, original } : { miss: `its last attempt ended as ${record.outcome}` };
}

export function knownReading(
  { store }: Session,
  { parserKey }: Prepared,
  original: AttemptRecord,
): AttemptRecord | undefined {
  return original.versions.parser === parserKey ? original : store.records.parsed(original, parserKey);
}

/** Reads an attempt's retained files with this request's parser, into a linked record. */
export function reparse(session: Session, prepared: Prepared, original: AttemptRecord): AttemptRecord {
  const { outputs, reports, log, status } = original;
  const { request, parser, wrappers } = prepared;
  const read = readReturn(
    { request, exitCode: status.exitCode ?? 0, outputs, reports, log },
    parser,
    wrappers,
    session.blobs,
  );
  const {
    artifacts,
    parser: parsed,
    toolVersion,
    ...verdict
  } = withoutSecrets(read, secretValues(prepared.redacted, session.env));
  const { queued, ...asked } = askedFor(session, prepared, {
    kind: 'reparse',
    parent: original.id,
    repeat: original.repeat,
  });
  const record: AttemptRecord = {
    ...asked,
    attempt: original.attempt,
    upstream: original.upstream,
    versions: { ...asked.versions, tool: toolVersion ?? 'unreported' },
    limits: original.limits,
    backend: original.backend,
    ...verdict,
    status: { ...status, artifacts, parser: parsed },
    outputs,
    reports,
    log,
    times: { queued, ended: new Date().toISOString() },
    cost: NO_COST,
  };
  if (!session.dry) {
    session.store.records.append(record);
    session.cited.add(record.id);
  }
  return record;
}
