import { existsSync, mkdirSync, renameSync, rmSync, statfsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { FileEntry } from '../../../cache/digests.js';
import type { Cause, Ending, Limit, Usage } from '../backends/backend.js';
import { RESOURCES, type Amounts } from '../store/ledger.js';
import { unreported } from '../store/metric.js';
import { isReturn, type AttemptOutcome, type AttemptRecord, type Observed } from '../store/record.js';
import { isDiskFull } from '../store/store.js';
import {
  openUp,
  redact,
  removeFolder,
  retain,
  retainRedacted,
  secretValues,
  WorkFolder,
  type Found,
} from './collect.js';
import type { Draft } from './draft.js';
import { readReturn, type Verdict, type Wrappers } from './read.js';
import { isReusable, type Session } from './session.js';

/** An ending as the harness knows it: a budget can also stop a tool, and a request can fail before its launch. */
export interface Conclusion extends Omit<Ending, 'cause'> {
  cause: Cause | { kind: 'budget'; resource: string } | { kind: 'refused'; outcome: AttemptOutcome; detail: string };
}

const LIMITS: Record<Limit, [AttemptOutcome, string]> = {
  'run-time': ['timed-out', 'it ran longer than its `timeout`'],
  'queue-wait': ['timed-out', 'it waited longer than its `queue` limit'],
  deadline: ['timed-out', 'its `deadline` passed'],
  memory: ['tool-failure', 'it used more than its `memory` limit'],
  disk: ['tool-failure', 'it wrote more than its `disk` limit'],
  'log-size': ['tool-failure', 'it printed more than its `log` limit'],
};

/** A scheduler enforces limits of its own, which the stage may not have set. */
const REACHED: Partial<Record<Limit, string>> = { 'run-time': 'it ran out of time', memory: 'it ran out of memory' };

/** With less free space than this, a write of the tool may have failed without its noticing. */
const FULL_DISK_BYTES = 64 << 10;

export function limitReason(limit: Limit): string {
  return LIMITS[limit][1];
}

function stopped(cause: Exclude<Conclusion['cause'], { kind: 'exited' }>): [AttemptOutcome, string] {
  switch (cause.kind) {
    case 'crashed':
      return ['tool-failure', `the tool died of ${cause.signal}`];
    case 'limit':
      return [
        LIMITS[cause.limit][0],
        cause.detail
          ? `${REACHED[cause.limit] ?? limitReason(cause.limit)}: ${cause.detail}`
          : limitReason(cause.limit),
      ];
    case 'budget':
      return [cause.resource === 'storage' ? 'cancelled' : 'timed-out', `the ${cause.resource} budget ran out`];
    case 'cancelled':
      return ['cancelled', cause.detail ?? 'the run was interrupted'];
    case 'not-started':
      return ['setup-failure', cause.detail];
    case 'infrastructure':
      return ['infrastructure-failure', cause.detail];
    case 'changed-input':
      return ['tool-failure', `the tool changed its input ${cause.path}. Declare it with \`writable: true\`.`];
    case 'refused':
      return [cause.outcome, cause.detail];
  }
}

/** The outcome is a parser's reading of the retained files, and another parser may read them otherwise. */
export function isReparsable({ outcome, status }: Pick<AttemptRecord, 'outcome' | 'status'>): boolean {
  return (
    status.parser !== 'not-run' &&
    (isReturn(outcome) || ['parser-failure', 'incomplete', 'tool-failure'].includes(outcome))
  );
}

/** Keeps what an ended attempt left, and writes its record. With that commit its seats, claim and reserves are free. */
export async function conclude(
  session: Session,
  draft: Draft,
  ending: Conclusion,
  wrappers: Wrappers,
): Promise<AttemptRecord> {
  const { store } = session;
  const { asked, account } = draft;
  const folder = store.attemptFolder(asked.id);
  try {
    const record = await inspect(session, draft, ending, wrappers).catch((error: unknown) => {
      openUp(folder, error);
      return inspect(session, draft, ending, wrappers);
    });
    store.database.transaction(() => {
      store.open.remove(asked.id);
      const seq = store.records.append(record);
      if (isReparsable(record) && isReusable(asked.request.isolation) && asked.kind !== 'replay')
        store.records.index(record, seq);
      const used = usedBy(record);
      if (account) for (const resource of RESOURCES) store.ledger.settle(account, asked.id, resource, used[resource]);
    });
    if (!ending.confirmed && existsSync(folder)) quarantine(folder, join(store.folder, 'quarantine'), asked.id);
    session.sweeper.add(folder);
    return record;
  } catch (error) {
    removeFolder(folder);
    throw error;
  }
}

/** Records an attempt that an error of the harness cut short, as on a full disk. Failing that, the next run closes it. */
export async function abandon(session: Session, draft: Draft, error: unknown, usage: Usage = {}): Promise<void> {
  const detail = isDiskFull(error) ? 'the disk is full' : `the run failed: ${String(error)}`;
  try {
    removeFolder(session.store.attemptFolder(draft.asked.id));
    await conclude(session, draft, { cause: { kind: 'infrastructure', detail }, confirmed: true, usage }, new Map());
  } catch {
    // The caller reports the first error, which is the cause of this one.
  }
}

/** The attempt itself was charged when it was admitted. */
function usedBy({ cost, status }: AttemptRecord): Amounts {
  const amount = (observed: Observed): number | undefined =>
    observed === 'not-applicable' ? 0 : observed === 'unreported' ? undefined : observed;
  const wall = amount(cost.wallMs);
  return {
    attempts: 0,
    wall,
    cpu: amount(cost.cpuMs) ?? wall,
    // It takes what was left, or every later attempt would also run to its end only to be thrown away.
    storage: status.limit === 'budget-storage' ? undefined : amount(cost.storageBytes),
    seats: amount(cost.seatMs),
  };
}

function quarantine(folder: string, parent: string, id: string): void {
  mkdirSync(parent, { recursive: true });
  rmSync(join(folder, 'log'), { force: true });
  renameSync(folder, join(parent, id));
}

async function inspect(
  session: Session,
  draft: Draft,
  { cause, confirmed, usage, unstarted }: Conclusion,
  wrappers: Wrappers,
): Promise<AttemptRecord> {
  const { store } = session;
  const { queued, ...asked } = draft.asked;
  const { request, parser } = asked;
  const folder = store.attemptFolder(asked.id);
  const launched = cause.kind !== 'refused' && !unstarted;
  const started = new Date(Date.parse(draft.started) + Math.round(usage.queueMs ?? 0));
  if (cause.kind === 'exited') checkRoom(folder);

  const work = new WorkFolder(folder, request, store.blobs);
  const find = (patterns?: readonly string[]): Found[] => (confirmed && launched ? work.find(patterns) : []);
  let found = [find(request.outputs), find(request.reports), find(request.checkpoint)];
  const logPath = join(folder, 'log');
  let logSize = statSync(logPath, { throwIfNoEntry: false })?.size;
  let storage = found.flat().reduce((sum, { size }) => sum + size, logSize ?? 0);
  if (draft.account && store.ledger.reserve(draft.account, asked.id, 'storage', storage, 'kept') < storage) {
    [cause, found, logSize, storage] = [{ kind: 'budget', resource: 'storage' }, [], undefined, 0];
  }
  const secrets = secretValues(asked.redacted, session.env);
  const [foundOutputs = [], foundReports = [], foundCheckpoint = []] = found;
  const outputs = await retain(foundOutputs, store.blobs);
  const reports: Record<string, FileEntry> =
    secrets.length > 0
      ? Object.fromEntries(
          foundReports.map(({ name, path }) => [
            name,
            retainRedacted(path, secrets, store.blobs, cause.kind !== 'exited'),
          ]),
        )
      : await retain(foundReports, store.blobs);
  const log =
    logSize === undefined
      ? undefined
      : secrets.length > 0
        ? retainRedacted(logPath, secrets, store.blobs, cause.kind !== 'exited')
        : await store.blobs.putFile(logPath, logSize);

  let verdict: Verdict | undefined;
  let [outcome, reason]: [AttemptOutcome, string | undefined] = [
    'unconfirmed',
    'its end could not be confirmed, so its outputs are quarantined',
  ];
  if (confirmed && cause.kind !== 'exited') [outcome, reason] = stopped(cause);
  else if (confirmed && cause.kind === 'exited') {
    verdict = withoutSecrets(
      readReturn({ request, exitCode: cause.exitCode, outputs, reports, log }, parser, wrappers, store.blobs),
      secrets,
    );
    ({ outcome, reason } = verdict);
    if (work.escaping.size > 0) {
      const links = [...work.escaping].slice(0, 3).join(', ');
      [outcome, reason] = [
        'incomplete',
        `${links} is a link out of the work folder, which is not followed. Copy the file instead.`,
      ];
      verdict = undefined;
    } else if (log?.size && (outcome === 'tool-failure' || outcome === 'setup-failure' || outcome === 'incomplete')) {
      reason = await withHint(session, reason, store.blobs.read(log.digest).subarray(-65_536).toString());
    }
  }
  const checkpoint =
    isReturn(outcome) || foundCheckpoint.length === 0 ? undefined : await retain(foundCheckpoint, store.blobs);

  const observed = (value: number | undefined): Observed =>
    !launched ? 'not-applicable' : value === undefined ? 'unreported' : Math.round(value);
  const wasStopped = cause.kind === 'limit' || cause.kind === 'budget' || cause.kind === 'cancelled';
  const hasFiles = Object.keys(outputs).length + Object.keys(reports).length > 0;
  return {
    ...asked,
    versions: { ...asked.versions, tool: verdict?.toolVersion ?? 'unreported' },
    outcome,
    reason,
    status: {
      scheduling: launched ? 'launched' : unstarted ? 'queued' : 'refused',
      cause: cause.kind === 'budget' ? 'limit' : cause.kind,
      exitCode: cause.kind === 'exited' ? cause.exitCode : undefined,
      signal: cause.kind === 'crashed' ? cause.signal : undefined,
      limit: cause.kind === 'limit' ? cause.limit : cause.kind === 'budget' ? `budget-${cause.resource}` : undefined,
      artifacts: !confirmed ? 'quarantined' : (verdict?.artifacts ?? (hasFiles ? 'partial' : 'none')),
      parser: verdict?.parser ?? 'not-run',
      cancellation: !confirmed ? 'unconfirmed' : wasStopped ? 'confirmed' : 'not-applicable',
    },
    metrics: verdict?.metrics ?? unreported(parser.metrics),
    violations: verdict?.violations ?? [],
    formal: verdict?.formal,
    warnings: verdict?.warnings ?? [],
    outputs,
    reports,
    checkpoint,
    log,
    times: { queued, started: launched ? started.toISOString() : undefined, ended: new Date().toISOString() },
    cost: {
      queueMs: started.getTime() - Date.parse(queued),
      wallMs: observed(usage.wallMs),
      cpuMs: observed(usage.cpuMs),
      peakMemoryBytes: observed(usage.peakMemoryBytes),
      storageBytes: observed(storage),
      seatMs: draft.seats === 0 ? 'not-applicable' : observed(usage.wallMs && usage.wallMs * draft.seats),
    },
  };
}

function checkRoom(folder: string): void {
  const { bavail, bsize, blocks } = statfsSync(folder);
  if (blocks > 0 && bavail * bsize < FULL_DISK_BYTES)
    throw Object.assign(new Error('no space left'), { code: 'ENOSPC' });
}

/** A parser may quote an output, and outputs are kept as they are. */
export function withoutSecrets(verdict: Verdict, secrets: readonly string[]): Verdict {
  if (secrets.length === 0) return verdict;
  const clean = (text: string): string => redact(text, secrets);
  const { reason, violations, warnings } = verdict;
  return {
    ...verdict,
    reason: reason && clean(reason),
    violations: violations.map(clean),
    warnings: warnings.map(clean),
  };
}

async function withHint(session: Session, reason = '', log: string): Promise<string> {
  const { undeclaredHint } = await import('../backends/images/hints.js');
  const hint = undeclaredHint(log, { studyFolder: session.study.folder, env: session.env });
  return hint ? `${reason.replace(/\.$/, '')}. ${hint}` : reason;
}
