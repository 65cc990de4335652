import { sha256, type Digest } from '../../../cache/hash.js';
import type { Database } from './database.js';
import { isReturn, type AttemptRecord, type Origin } from './record.js';

/** The attempt that the key index holds for a request. */
export interface Standing {
  seq: number;
  /** Some parser has found it to be a complete return. Otherwise it is kept for a parser that may. */
  complete: boolean;
  /** Undefined if the record was altered or removed. */
  record?: AttemptRecord;
}

const LATEST = Number.MAX_SAFE_INTEGER;

type Stored = [body: string, digest: Digest];

/** Each link covers every record before it, so that none can be removed unnoticed. */
export function nextLink(chain: string, digest: Digest): Digest {
  return sha256(chain + digest);
}

/** What is stored beside a record, to find it by. */
export function columnsOf({
  id,
  attempt,
  key,
  versions,
  study,
  stage,
  candidate,
}: AttemptRecord): Array<string | null> {
  return [id, attempt, key ?? null, versions.parser, study, stage, candidate.id];
}

function intact(row: Stored | undefined): AttemptRecord | undefined {
  return row && sha256(row[0]) === row[1] ? (JSON.parse(row[0]) as AttemptRecord) : undefined;
}

/** Records, which are only ever added, and the index from a key to its return. An altered record is never served. */
export class Records {
  constructor(private readonly database: Database) {}

  append(record: AttemptRecord): number {
    const body = JSON.stringify(record);
    const digest = sha256(body);
    return this.database.transaction(() => {
      const [last, previous] = this.database.row<[number, string]>('SELECT seq, chain FROM head') ?? [0, ''];
      const [seq, chain] = [last + 1, nextLink(previous, digest)];
      const columns = [seq, ...columnsOf(record), digest, chain, body];
      this.database.run('INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)', ...columns);
      this.database.run('UPDATE head SET seq = ?, chain = ?', seq, chain);
      return seq;
    });
  }

  /** Makes an appended record stand for its key. A failure never takes the place of a complete return. */
  index({ key = '', repeat = 0, outcome }: AttemptRecord, seq: number): void {
    const complete = isReturn(outcome);
    this.database.run(
      `INSERT INTO returns VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE
       SET seq = excluded.seq, complete = excluded.complete WHERE excluded.complete >= complete`,
      key,
      repeat,
      seq,
      Number(complete),
    );
    // Repeats were repeats of the return that this one supersedes.
    if (complete && repeat === 0) this.database.run('DELETE FROM returns WHERE key = ? AND repeat > 0', key);
  }

  /** A reparse found the standing attempt complete. */
  markComplete(key: Digest, repeat: number, seq: number): void {
    this.database.run('UPDATE returns SET complete = 1 WHERE key = ? AND repeat = ? AND seq = ?', key, repeat, seq);
  }

  standing(key: Digest, repeat: number): Standing | undefined {
    const row = this.database.row<[number, number, string | null, Digest]>(
      'SELECT seq, complete, body, digest FROM returns LEFT JOIN records USING (seq) WHERE returns.key = ? AND repeat = ?',
      key,
      repeat,
    );
    if (!row) return undefined;
    const record = row[2] === null ? undefined : intact([row[2], row[3]]);
    return { seq: row[0], complete: row[1] === 1, record: record?.key === key ? record : undefined };
  }

  standingSeq(key: Digest, repeat: number): number | undefined {
    return this.database.row<[number]>('SELECT seq FROM returns WHERE key = ? AND repeat = ?', key, repeat)?.[0];
  }

  /** The record of an attempt's files as this parser read them. */
  parsed({ key = '', attempt }: AttemptRecord, parser: Digest): AttemptRecord | undefined {
    const sql = 'SELECT body, digest FROM records WHERE key = ? AND attempt = ? AND parser = ? ORDER BY seq DESC';
    return intact(this.database.row<Stored>(sql, key, attempt, parser));
  }

  get(id: string): AttemptRecord | undefined {
    return intact(this.database.row<Stored>('SELECT body, digest FROM records WHERE id = ?', id));
  }

  /** The stored text of these records, oldest first. */
  *bodies(ids: Iterable<string>): Generator<string> {
    const sql = 'SELECT seq FROM records WHERE id IN (SELECT value FROM json_each(?)) ORDER BY seq';
    const all = this.database.rows<[number]>(sql, JSON.stringify([...ids])).flat();
    for (let start = 0; start < all.length; start += 500) {
      const page = 'SELECT body FROM records WHERE seq IN (SELECT value FROM json_each(?)) ORDER BY seq';
      yield* this.database.rows<[string]>(page, JSON.stringify(all.slice(start, start + 500))).flat();
    }
  }

  /** The ids that begin with these hexadecimal digits. */
  idsFrom(prefix: string, most: number): string[] {
    const sql = 'SELECT id FROM records WHERE id >= ? AND id < ? LIMIT ?';
    return this.database.rows<[string]>(sql, prefix, `${prefix}g`, most).flat();
  }

  seqOf(id: string): number | undefined {
    return this.database.row<[number]>('SELECT seq FROM records WHERE id = ?', id)?.[0];
  }

  /** Newest first, without replays. */
  withKey(key: Digest, most: number, before = LATEST): AttemptRecord[] {
    return this.select('WHERE key = ? AND seq < ? ORDER BY seq DESC LIMIT ?', key, before, most);
  }

  /** The newest records of a stage that have a request: those of one candidate, or of any. */
  recent(study: string, stage: string, most: number, candidate?: string, before = LATEST): AttemptRecord[] {
    const rest = 'study = ? AND stage = ? AND key IS NOT NULL AND seq < ? ORDER BY seq DESC LIMIT ?';
    if (candidate === undefined) return this.select(`WHERE ${rest}`, study, stage, before, most);
    return this.select(
      `INDEXED BY records_by_candidate WHERE candidate = ? AND ${rest}`,
      candidate,
      study,
      stage,
      before,
      most,
    );
  }

  /** Of a candidate's returns, newest first. They only order work, so their records are not verified. */
  wallTimes(
    study: string,
    candidate: string,
    most: number,
  ): Array<Pick<Origin, 'stage' | 'member'> & { wallMs: number }> {
    const sql = `SELECT stage, body -> 'member', body ->> '$.cost.wallMs' AS ms FROM records INDEXED BY records_by_candidate
      WHERE candidate = ? AND study = ? AND json_valid(body) AND typeof(ms) = 'integer'
      AND body ->> 'outcome' IN ('complete', 'violation', 'formal') ORDER BY seq DESC LIMIT ?`;
    return this.database
      .rows<[string, string | null, number]>(sql, candidate, study, most)
      .map(([stage, member, wallMs]) => ({
        stage,
        member: member ? (JSON.parse(member) as Origin['member']) : undefined,
        wallMs,
      }));
  }

  private select(clauses: string, ...parameters: Array<string | number>): AttemptRecord[] {
    const rows = this.database.rows<Stored>(`SELECT body, digest FROM records ${clauses}`, ...parameters);
    return rows.flatMap((row) => intact(row) ?? []).filter(({ kind }) => kind !== 'replay');
  }
}
