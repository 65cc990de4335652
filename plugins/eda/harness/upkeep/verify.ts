import { statSync } from 'node:fs';
import { hashFile, sha256, type Digest } from '../../../../cache/hash.js';
import { isReturn, type AttemptRecord } from '../../store/record.js';
import { columnsOf, nextLink } from '../../store/records.js';
import type { Store } from '../../store/store.js';
import { isReparsable } from '../conclude.js';
import { blobsOf } from '../reuse.js';
import { isReusable } from '../session.js';

export interface Finding {
  kind: 'database' | 'altered-record' | 'removed-record' | 'index' | 'ledger' | 'corrupt-blob';
  message: string;
}

export interface Verification {
  format: 1;
  passed: boolean;
  records: number;
  blobs: number;
  /** Records of which a file is no longer stored. That is no fault: their requests run again. */
  freed: number;
  /** The last link of the hash chain, which covers every record. */
  head: string;
  findings: Finding[];
}

type Report = (kind: Finding['kind'], message: string) => void;
type Row = [seq: number, digest: Digest, chain: string, body: string, ...columns: Array<string | null>];

const PAGE = 500;

/** Checks every record, the key index, the ledger and every blob. Changes nothing, and holds up no run. */
export function verifyStore(store: Store): Verification {
  const findings: Finding[] = [];
  const report: Report = (kind, message) => void findings.push({ kind, message });
  const stored = checkBlobs(store, report);
  const index = new ExpectedIndex();
  let [records, freed] = [0, 0];
  const head = store.database.snapshot(() => {
    for (const line of store.database.damage()) report('database', `store.db is damaged: ${line}`);
    const last = checkChain(store, report, (seq, record) => {
      records++;
      index.add(seq, record);
      if (!blobsOf(record).every((digest) => stored.has(digest))) freed++;
    });
    index.compare(store, report);
    checkLedger(store, report);
    return last;
  });
  return { format: 1, passed: findings.length === 0, records, blobs: stored.size, freed, head, findings };
}

/** Hashes the bytes themselves: a disk can change them and leave a remembered stamp as it was. */
function checkBlobs({ blobs }: Store, report: Report): Set<Digest> {
  const stored = new Set<Digest>();
  for (const digest of blobs.list()) {
    const path = blobs.path(digest);
    let problem = 'does not have the digest that names it';
    try {
      if (statSync(path).isFile() && hashFile(path).digest === digest) {
        stored.add(digest);
        continue;
      }
    } catch (error) {
      // `gc` may be at work.
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') continue;
      problem = `cannot be read (${(error as NodeJS.ErrnoException).code})`;
    }
    report('corrupt-blob', `${path} ${problem}. Remove it, and the requests that returned it run again.`);
  }
  return stored;
}

/** Returns the head. Each link is checked against the stored one before it, so that one fault is one finding. */
function checkChain(
  { database }: Store,
  report: Report,
  onIntact: (seq: number, record: AttemptRecord) => void,
): string {
  const sql = `SELECT seq, digest, chain, body, id, attempt, key, parser, study, stage, candidate
               FROM records WHERE seq > ? ORDER BY seq LIMIT ${PAGE}`;
  const removed = (first: number, last: number): void =>
    report(
      'removed-record',
      first === last ? `record ${first} was removed` : `records ${first} to ${last} were removed`,
    );
  let [last, link] = [0, ''];
  for (let rows; (rows = database.rows<Row>(sql, last)).length > 0;) {
    for (const [seq, digest, chain, body, ...columns] of rows) {
      const follows = seq === last + 1;
      if (!follows) removed(last + 1, seq - 1);
      const isLinked = sha256(body) === digest && (!follows || nextLink(link, digest) === chain);
      const record = isLinked ? (JSON.parse(body) as AttemptRecord) : undefined;
      if (record && columnsOf(record).every((value, column) => value === columns[column])) onIntact(seq, record);
      else report('altered-record', `record ${seq} (${columns[0]}) was altered`);
      [last, link] = [seq, chain];
    }
  }
  const [seq, head] = database.row<[number, string]>('SELECT seq, chain FROM head') ?? [0, ''];
  if (seq > last) removed(last + 1, seq);
  else if (seq < last || head !== link) report('altered-record', 'the last record is not the head of the chain');
  return head;
}

/** What the records allow the key index to hold. */
class ExpectedIndex {
  /** By key and repeat: the last return, and the failures since then that a mended parser may read as returns. */
  private readonly keys = new Map<Digest, Map<number, { returned?: number; failed: Map<number, string> }>>();
  private readonly mended = new Set<string>();
  private readonly intact = new Set<number>();

  add(seq: number, record: AttemptRecord): void {
    const { key, request, repeat = 0, kind, attempt, outcome } = record;
    this.intact.add(seq);
    if (kind === 'replay') return;
    if (kind === 'reparse' && isReturn(outcome)) this.mended.add(attempt);
    if (kind === 'reparse' || !key || !request || !isReparsable(record) || !isReusable(request.isolation)) return;
    if (!this.keys.has(key) || (isReturn(outcome) && repeat === 0)) this.keys.set(key, new Map());
    const repeats = this.keys.get(key);
    const slot = repeats?.get(repeat) ?? { failed: new Map<number, string>() };
    repeats?.set(repeat, isReturn(outcome) ? { returned: seq, failed: new Map() } : slot);
    if (!isReturn(outcome)) slot.failed.set(seq, attempt);
  }

  compare({ database }: Store, report: Report): void {
    const rows = database.rows<[Digest, number, number, number]>('SELECT key, repeat, seq, complete FROM returns');
    for (const [key, repeat, seq, complete] of rows) {
      const slot = this.keys.get(key)?.get(repeat);
      this.keys.get(key)?.delete(repeat);
      const attempt = slot?.failed.get(seq);
      const isRight =
        slot?.returned === undefined
          ? attempt !== undefined && (complete === 0 || this.mended.has(attempt))
          : slot.returned === seq && complete === 1;
      if (isRight) continue;
      const why = this.intact.has(seq) ? 'is not its return' : 'is not intact';
      report('index', `the key ${key} points to record ${seq}, which ${why}`);
    }
    for (const [key, repeats] of this.keys) {
      for (const { returned } of repeats.values()) {
        if (returned !== undefined) report('index', `the key ${key} has lost its return, record ${returned}`);
      }
    }
  }
}

function checkLedger({ database }: Store, report: Report): void {
  const sql = `
    WITH entries AS (
      SELECT ledger, stage, resource, iif(kind = 'reserve', amount, -amount) AS held, iif(kind = 'debit', amount, 0) AS spent
      FROM ledger)
    SELECT DISTINCT ledger, resource FROM (
      SELECT * FROM entries
      UNION ALL SELECT ledger, '', resource, held, spent FROM entries
      UNION ALL SELECT ledger, stage, resource, -held, -spent FROM balances)
    GROUP BY ledger, stage, resource HAVING sum(held) != 0 OR sum(spent) != 0`;
  for (const [ledger, resource] of database.rows<[string, string]>(sql)) {
    report('ledger', `the ${resource} balance of the ledger ${ledger} is not the sum of its entries`);
  }
}
