import type { Database } from './database.js';

/** Where an attempt is known to be besides this store. */
export interface Whereabouts {
  /** It ran elsewhere, and came from the remote with this scope and signer. */
  imported: boolean;
  remote: string;
  scope: string;
  signer: string;
  /** When it was last seen there, in milliseconds since 1970. */
  seenAt: number;
}

/** What went to a remote cache or came from one. A store that never had a remote lacks the table. */
export class SharedAttempts {
  constructor(private readonly database: Database) {
    database.run(`CREATE TABLE IF NOT EXISTS shared (attempt TEXT PRIMARY KEY, imported INTEGER NOT NULL,
      remote TEXT NOT NULL, scope TEXT NOT NULL, signer TEXT NOT NULL, seen INTEGER NOT NULL) WITHOUT ROWID`);
  }

  get(attempt: string): Whereabouts | undefined {
    const sql = 'SELECT imported, remote, scope, signer, seen FROM shared WHERE attempt = ?';
    const row = this.database.row<[number, string, string, string, number]>(sql, attempt);
    return row && { imported: row[0] === 1, remote: row[1], scope: row[2], signer: row[3], seenAt: row[4] };
  }

  forgetUploads(remote: string): void {
    this.database.run('DELETE FROM shared WHERE imported = 0 AND remote = ?', remote);
  }

  set(attempt: string, { imported, remote, scope, signer, seenAt }: Whereabouts): void {
    const columns = [attempt, Number(imported), remote, scope, signer, seenAt];
    this.database.run('REPLACE INTO shared VALUES (?, ?, ?, ?, ?, ?)', ...columns);
  }
}
