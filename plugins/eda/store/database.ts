import Libsql from 'libsql';

type Parameter = string | number | null;

const SCHEMA = `
CREATE TABLE records (
  seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, attempt TEXT NOT NULL, key TEXT, parser TEXT,
  study TEXT NOT NULL, stage TEXT NOT NULL, candidate TEXT NOT NULL,
  digest TEXT NOT NULL, chain TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX records_by_key ON records (key);
CREATE INDEX records_by_stage ON records (study, stage);
CREATE INDEX records_by_candidate ON records (candidate);
CREATE TABLE head (seq INTEGER NOT NULL, chain TEXT NOT NULL);
INSERT INTO head VALUES (0, '');
CREATE TABLE returns (
  key TEXT NOT NULL, repeat INTEGER NOT NULL, seq INTEGER NOT NULL, complete INTEGER NOT NULL,
  PRIMARY KEY (key, repeat)) WITHOUT ROWID;
CREATE TABLE open_attempts (id TEXT PRIMARY KEY, claim TEXT UNIQUE, owner TEXT NOT NULL, body TEXT NOT NULL);
CREATE TABLE seats (attempt TEXT NOT NULL, feature TEXT NOT NULL, count INTEGER NOT NULL);
CREATE TABLE ledger (
  nonce TEXT PRIMARY KEY, ledger TEXT NOT NULL, stage TEXT NOT NULL, attempt TEXT NOT NULL,
  resource TEXT NOT NULL, kind TEXT NOT NULL, amount INTEGER NOT NULL);
CREATE INDEX ledger_by_attempt ON ledger (attempt);
CREATE TABLE balances (
  ledger TEXT NOT NULL, stage TEXT NOT NULL, resource TEXT NOT NULL, held INTEGER NOT NULL, spent INTEGER NOT NULL,
  PRIMARY KEY (ledger, stage, resource)) WITHOUT ROWID;
CREATE TABLE open_ledgers (ledger TEXT PRIMARY KEY, subject TEXT NOT NULL, owner TEXT NOT NULL);
CREATE TABLE history (
  findings TEXT PRIMARY KEY, id TEXT NOT NULL, study TEXT NOT NULL, whole INTEGER NOT NULL, run TEXT NOT NULL,
  turn INTEGER NOT NULL, ended TEXT NOT NULL, summary TEXT NOT NULL, cited TEXT NOT NULL);
CREATE INDEX history_by_turn ON history (study, turn);
CREATE INDEX history_by_id ON history (id);
CREATE INDEX history_by_run ON history (run);
CREATE TABLE experiments (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, worker TEXT, body TEXT NOT NULL);
CREATE TABLE candidates (
  seq INTEGER PRIMARY KEY, experiment TEXT NOT NULL, id TEXT NOT NULL, state TEXT NOT NULL,
  changes TEXT NOT NULL, body TEXT NOT NULL, UNIQUE (experiment, id));
CREATE INDEX candidates_by_state ON candidates (experiment, state);
CREATE TABLE transitions (experiment TEXT NOT NULL, candidate TEXT NOT NULL, state TEXT NOT NULL, at TEXT NOT NULL, note TEXT);
CREATE INDEX transitions_by_candidate ON transitions (experiment, candidate);
CREATE TABLE intents (
  seq INTEGER PRIMARY KEY, experiment TEXT NOT NULL, candidate TEXT NOT NULL, step TEXT NOT NULL,
  owner TEXT NOT NULL, body TEXT NOT NULL);
CREATE INDEX intents_by_candidate ON intents (experiment, candidate);
CREATE TABLE settled (experiment TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (experiment, name));
CREATE TABLE memo (name TEXT PRIMARY KEY, value TEXT NOT NULL);
`;

const BUSY_MS = 120_000;

/** One SQLite file for any number of processes on one host. Rows are arrays. */
export class Database {
  private readonly connection: Libsql.Database;
  private readonly statements = new Map<string, Libsql.Statement>();
  private inTransaction = false;

  constructor(path: string) {
    this.connection = new Libsql(path);
    // Each checkpoint waits for the disk, and no tool starts meanwhile.
    this.connection.exec(`PRAGMA busy_timeout = ${BUSY_MS}; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -8000;
      PRAGMA wal_autocheckpoint = 8000`);
    if (this.isLaidOut()) return;
    this.useWriteAheadLog();
    this.transaction(() => {
      if (!this.isLaidOut()) this.connection.exec(`${SCHEMA} PRAGMA user_version = 1`);
    });
  }

  /** Returns the number of rows changed. */
  run(sql: string, ...parameters: Parameter[]): number {
    return this.prepared(sql, false).run(parameters).changes;
  }

  row<Row extends unknown[]>(sql: string, ...parameters: Parameter[]): Row | undefined {
    return this.prepared(sql, true).get(parameters) as Row | undefined;
  }

  rows<Row extends unknown[]>(sql: string, ...parameters: Parameter[]): Row[] {
    return this.prepared(sql, true).all(parameters) as Row[];
  }

  /** Holds the write lock throughout. One inside another is part of it. */
  transaction<Result>(body: () => Result): Result {
    if (this.inTransaction) return body();
    this.run('BEGIN IMMEDIATE');
    this.inTransaction = true;
    try {
      const result = body();
      this.run('COMMIT');
      return result;
    } catch (error) {
      // On a full disk SQLite has rolled back by itself.
      if (this.connection.inTransaction) this.connection.exec('ROLLBACK');
      throw error;
    } finally {
      this.inTransaction = false;
    }
  }

  /** Reads the database as it is at one moment, and holds up no writer. */
  snapshot<Result>(body: () => Result): Result {
    this.run('BEGIN');
    try {
      return body();
    } finally {
      if (this.connection.inTransaction) this.connection.exec('ROLLBACK');
    }
  }

  /** What SQLite finds wrong with the file's structure. */
  damage(): string[] {
    return this.rows<[string]>('PRAGMA integrity_check')
      .flat()
      .filter((line) => line !== 'ok');
  }

  close(): void {
    this.connection.close();
  }

  private isLaidOut(): boolean {
    return this.row<[number]>('PRAGMA user_version')?.[0] !== 0;
  }

  /** SQLite does not wait for the lock that this change takes, and two first runs can meet here. */
  private useWriteAheadLog(): void {
    for (const start = Date.now(); ; Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10)) {
      try {
        this.connection.exec('PRAGMA journal_mode = WAL');
        return;
      } catch (error) {
        if (!isBusy(error) || Date.now() - start > BUSY_MS) throw error;
      }
    }
  }

  private prepared(sql: string, returnsRows: boolean): Libsql.Statement {
    let statement = this.statements.get(sql);
    if (!statement) {
      statement = this.connection.prepare(sql);
      if (returnsRows) statement.raw(true);
      this.statements.set(sql, statement);
    }
    return statement;
  }
}

export function isBusy(error: unknown): boolean {
  return String((error as { code?: unknown }).code).startsWith('SQLITE_BUSY');
}
