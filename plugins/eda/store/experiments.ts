import type { Database } from './database.js';

export interface Intent {
  seq: number;
  candidate: string;
  step: string;
  owner: string;
  /** JSON from which any process can undo the step. */
  body: string;
}

interface Stored {
  id: string;
  state: string;
}

/** A part of a list. */
interface Part {
  offset?: number;
  limit?: number;
  newestFirst?: boolean;
}

/** The index by state answers this alone, without reading a candidate. */
const IN_STATES = 'candidates WHERE experiment = ? AND state IN (SELECT value FROM json_each(?))';

/** Newest first. */
export function storedExperiments(database: Database): string[] {
  return database.rows<[string]>('SELECT id FROM experiments ORDER BY seq DESC').flat();
}

/** One experiment's rows. What a candidate holds beside its id and state is the business of the layer above. */
export class ExperimentRows<Candidate extends Stored> {
  constructor(
    private readonly database: Database,
    readonly id: string,
  ) {}

  create(context: string): void {
    this.database.run('INSERT INTO experiments (id, body) VALUES (?, ?)', this.id, context);
  }

  remove(): void {
    this.database.run('DELETE FROM experiments WHERE id = ?', this.id);
    for (const table of ['candidates', 'transitions', 'intents', 'settled'])
      this.database.run(`DELETE FROM ${table} WHERE experiment = ?`, this.id);
  }

  context(): string | undefined {
    return this.database.row<[string]>('SELECT body FROM experiments WHERE id = ?', this.id)?.[0];
  }

  /** The run that evaluates its candidates, dead or alive. */
  worker(): string | undefined {
    return this.database.row<[string | null]>('SELECT worker FROM experiments WHERE id = ?', this.id)?.[0] ?? undefined;
  }

  setWorker(owner: string | null): void {
    this.database.run('UPDATE experiments SET worker = ? WHERE id = ?', owner, this.id);
  }

  add(candidate: Candidate, changes: string, note?: string): void {
    const { id, state } = candidate;
    this.database.transaction(() => {
      const sql = 'INSERT INTO candidates (experiment, id, state, changes, body) VALUES (?, ?, ?, ?, ?)';
      this.database.run(sql, this.id, id, state, changes, JSON.stringify(candidate));
      this.log(candidate, note);
    });
  }

  /** Changes a candidate if it is in one of these states, with a line in its history. Returns it as changed. */
  move(
    id: string,
    from: ReadonlyArray<Candidate['state']>,
    change: Partial<Candidate>,
    note?: string,
  ): Candidate | undefined {
    return this.database.transaction(() => {
      const before = this.get(id);
      if (!before || !from.includes(before.state)) return undefined;
      const after = { ...before, ...change };
      const sql = 'UPDATE candidates SET state = ?, body = ? WHERE experiment = ? AND id = ?';
      this.database.run(sql, after.state, JSON.stringify(after), this.id, id);
      this.log(after, note);
      return after;
    });
  }

  get(id: string): Candidate | undefined {
    const row = this.database.row<[string]>('SELECT body FROM candidates WHERE experiment = ? AND id = ?', this.id, id);
    return row && (JSON.parse(row[0]) as Candidate);
  }

  state(id: string): Candidate['state'] | undefined {
    return this.database.row<[string]>(
      'SELECT state FROM candidates WHERE experiment = ? AND id = ?',
      this.id,
      id,
    )?.[0];
  }

  changes(id: string): string | undefined {
    const sql = 'SELECT changes FROM candidates WHERE experiment = ? AND id = ?';
    return this.database.row<[string]>(sql, this.id, id)?.[0];
  }

  /** In the order of proposal. */
  inStates(states: ReadonlyArray<Candidate['state']>, { offset = 0, limit = -1, newestFirst }: Part = {}): Candidate[] {
    const order = `ORDER BY seq ${newestFirst ? 'DESC' : 'ASC'}`;
    const part = `SELECT seq FROM ${IN_STATES} ${order} LIMIT ? OFFSET ?`;
    const sql = `SELECT body FROM candidates WHERE seq IN (${part}) ${order}`;
    const rows = this.database.rows<[string]>(sql, this.id, JSON.stringify(states), limit, offset);
    return rows.map(([body]) => JSON.parse(body) as Candidate);
  }

  /** How many in these states came after a place in the order of proposal, and the place of the last. */
  count(states: ReadonlyArray<Candidate['state']>, after = 0): { count: number; last: number } {
    const sql = `SELECT count(*), ifnull(max(seq), ?) FROM ${IN_STATES} AND seq > ?`;
    const [count, last] = this.database.row<[number, number]>(sql, after, this.id, JSON.stringify(states), after)!;
    return { count, last };
  }

  counts(): Partial<Record<Candidate['state'], number>> {
    const sql = 'SELECT state, count(*) FROM candidates WHERE experiment = ? GROUP BY state';
    return Object.fromEntries(this.database.rows<[string, number]>(sql, this.id)) as ReturnType<this['counts']>;
  }

  history(id: string): Array<{ state: Candidate['state']; at: string; note?: string }> {
    const sql = 'SELECT state, at, note FROM transitions WHERE experiment = ? AND candidate = ? ORDER BY rowid';
    const rows = this.database.rows<[string, string, string | null]>(sql, this.id, id);
    return rows.map(([state, at, note]) => ({ state, at, note: note ?? undefined }));
  }

  intend(candidate: string, step: string, owner: string, body: string): void {
    const sql = 'INSERT INTO intents (experiment, candidate, step, owner, body) VALUES (?, ?, ?, ?, ?)';
    this.database.run(sql, this.id, candidate, step, owner, body);
  }

  /** Newest first: those of one candidate, or of all. */
  intents(candidate?: string): Intent[] {
    const which = candidate === undefined ? [] : [candidate];
    const sql = `SELECT seq, candidate, step, owner, body FROM intents
      WHERE experiment = ? ${which.length > 0 ? 'AND candidate = ?' : ''} ORDER BY seq DESC`;
    const rows = this.database.rows<[number, string, string, string, string]>(sql, this.id, ...which);
    return rows.map(([seq, id, step, owner, body]) => ({ seq, candidate: id, step, owner, body }));
  }

  /** False if another run took them over first. */
  takeOver({ candidate, owner }: Intent, heir: string): boolean {
    const sql = 'UPDATE intents SET owner = ? WHERE experiment = ? AND candidate = ? AND owner = ?';
    return this.database.run(sql, heir, this.id, candidate, owner) > 0;
  }

  /** Drops a candidate's intents from this one on. */
  dropIntents(candidate: string, from = 0): void {
    this.database.run(
      'DELETE FROM intents WHERE experiment = ? AND candidate = ? AND seq >= ?',
      this.id,
      candidate,
      from,
    );
  }

  /** The first value given for a name stands, and is returned. */
  settle(name: string, value: string): string {
    const known = this.settled(name);
    if (known !== undefined) return known;
    this.database.run('INSERT OR IGNORE INTO settled VALUES (?, ?, ?)', this.id, name, value);
    return this.settled(name) as string;
  }

  settled(name: string): string | undefined {
    return this.database.row<[string]>(
      'SELECT value FROM settled WHERE experiment = ? AND name = ?',
      this.id,
      name,
    )?.[0];
  }

  private log({ id, state }: Candidate, note: string | undefined): void {
    const at = new Date().toISOString();
    this.database.run('INSERT INTO transitions VALUES (?, ?, ?, ?, ?)', this.id, id, state, at, note ?? null);
  }
}
