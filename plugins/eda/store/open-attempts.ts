import type { Database } from './database.js';

export interface OpenAttempt {
  id: string;
  /** The run that is to close it. */
  owner: string;
  /** JSON from which another run can write its record. */
  body: string;
}

/** Attempts that were admitted and have no record yet, with the requests that they claim and the seats that they hold. */
export class OpenAttempts {
  constructor(private readonly database: Database) {}

  add({ id, owner, body }: OpenAttempt, claim: string | undefined, seats: Readonly<Record<string, number>>): void {
    this.database.run('INSERT INTO open_attempts VALUES (?, ?, ?, ?)', id, claim ?? null, owner, body);
    for (const [feature, count] of Object.entries(seats)) {
      this.database.run('INSERT INTO seats VALUES (?, ?, ?)', id, feature, count);
    }
  }

  /** False if it was closed already. */
  remove(id: string): boolean {
    this.database.run('DELETE FROM seats WHERE attempt = ?', id);
    return this.database.run('DELETE FROM open_attempts WHERE id = ?', id) > 0;
  }

  isClaimed(claim: string): boolean {
    return this.database.row('SELECT 1 FROM open_attempts WHERE claim = ?', claim) !== undefined;
  }

  seatsHeld(feature: string): number {
    return this.database.row<[number]>('SELECT total(count) FROM seats WHERE feature = ?', feature)?.[0] ?? 0;
  }

  seatsOf(id: string): Record<string, number> {
    return Object.fromEntries(
      this.database.rows<[string, number]>('SELECT feature, count FROM seats WHERE attempt = ?', id),
    );
  }

  list(): OpenAttempt[] {
    const rows = this.database.rows<[string, string, string]>('SELECT id, owner, body FROM open_attempts');
    return rows.map(([id, owner, body]) => ({ id, owner, body }));
  }

  /** False if another run took it over first. */
  takeOver({ id, owner }: Pick<OpenAttempt, 'id' | 'owner'>, heir: string): boolean {
    return this.database.run('UPDATE open_attempts SET owner = ? WHERE id = ? AND owner = ?', heir, id, owner) > 0;
  }
}
