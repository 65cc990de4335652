import { relative } from 'node:path';
import { isWithin } from '../../../cache/paths.js';
import type { ImageNeeds } from '../backends/image.js';
import type { Account } from '../store/ledger.js';
import { unreported } from '../store/metric.js';
import { RECORD_FORMAT, type AttemptOutcome, type AttemptRecord, type Origin, type Setup } from '../store/record.js';
import { newId } from '../store/store.js';
import type { Stage } from '../study/stage.js';
import type { Session } from './session.js';
import { backendOf } from './site.js';
import type { Prepared } from './prepared.js';
import { VERSION } from './version.js';

/** What a record says before anything has run. */
export type Asked = Omit<
  AttemptRecord,
  | 'outcome'
  | 'reason'
  | 'status'
  | 'metrics'
  | 'violations'
  | 'formal'
  | 'warnings'
  | 'outputs'
  | 'reports'
  | 'checkpoint'
  | 'log'
  | 'times'
  | 'cost'
> & { queued: string };

export type Lineage = Pick<AttemptRecord, 'kind' | 'parent' | 'miss' | 'remoteMiss' | 'repeat' | 'resumedFrom'>;

/** An admitted attempt. It is stored, so that another run can close it if this one dies. */
export interface Draft {
  asked: Asked & Required<Pick<AttemptRecord, 'key' | 'request' | 'parser'>>;
  started: string;
  account?: Account;
  seats: number;
  /** What the tool sees live, and must be unchanged when it ends. */
  live: { image: string; needs: ImageNeeds; sandboxed: boolean; folders: Record<string, string> };
}

const NOT_APPLICABLE = 'not-applicable';

export const NO_COST: AttemptRecord['cost'] = {
  queueMs: NOT_APPLICABLE,
  wallMs: NOT_APPLICABLE,
  cpuMs: NOT_APPLICABLE,
  peakMemoryBytes: NOT_APPLICABLE,
  storageBytes: NOT_APPLICABLE,
  seatMs: NOT_APPLICABLE,
};

/** For a stage that could not be translated. */
export function askedOf(session: Session, stage: Stage, origin: Origin): Asked {
  const id = newId();
  return {
    format: RECORD_FORMAT,
    id,
    attempt: id,
    kind: 'initial',
    run: session.store.owner,
    ...origin,
    upstream: [],
    versions: {
      nxEda: VERSION,
      tool: 'unreported',
      wrapper: stage.run?.wrapper.code ?? NOT_APPLICABLE,
      parser: NOT_APPLICABLE,
    },
    conditions: {},
    limits: {},
    backend: backendOf(session.site, stage.name),
    queued: new Date().toISOString(),
  };
}

export function askedFor(session: Session, prepared: Prepared, lineage: Lineage): Draft['asked'] {
  const { stage, origin, key, request, parser, parserKey, conditions, views, limits, inputs } = prepared;
  const asked = askedOf(session, stage, origin);
  return {
    ...asked,
    ...lineage,
    key,
    request,
    parser,
    setup: setupOf(session, prepared),
    redacted: prepared.redacted,
    confidential: session.confidential().markedIn(prepared),
    upstream: [...new Set([...inputs.values()].flatMap((input) => (input.entry && input.attempt) ?? []))],
    versions: { ...asked.versions, parser: parserKey },
    conditions,
    views,
    limits: { ...limits } as Record<string, number>,
  };
}

function setupOf({ surroundings: { root } }: Session, { imageName, imageNeeds, inputs, options }: Prepared): Setup {
  const folders = [...inputs].flatMap(([path, { live, host }]): Array<[string, string]> =>
    live ? [[path, isWithin(host, root) ? relative(root, host) : host]] : [],
  );
  const { threads, licenses, licenseServers } = options;
  return {
    image: imageName,
    needs: imageNeeds,
    folders: folders.length > 0 ? Object.fromEntries(folders) : undefined,
    threads,
    licenses,
    licenseServers,
  };
}

/** The record of an attempt for which no tool started. `limit` is the one that ended its wait. */
export function refusal(
  { queued, ...asked }: Asked,
  outcome: AttemptOutcome,
  reason: string,
  limit?: string,
): AttemptRecord {
  const ended = new Date();
  return {
    ...asked,
    outcome,
    reason,
    status: {
      scheduling: limit ? 'queued' : 'refused',
      cause: limit ? 'limit' : 'refused',
      limit,
      artifacts: 'none',
      parser: 'not-run',
      cancellation: NOT_APPLICABLE,
    },
    metrics: unreported(asked.parser?.metrics ?? {}),
    violations: [],
    warnings: [],
    outputs: {},
    reports: {},
    times: { queued, ended: ended.toISOString() },
    cost: limit ? { ...NO_COST, queueMs: ended.getTime() - Date.parse(queued) } : NO_COST,
  };
}
