import type { Database } from './database.js';

export const RESOURCES = ['attempts', 'wall', 'cpu', 'storage', 'seats'] as const;

/** Times are in milliseconds, storage in bytes. */
export type Resource = (typeof RESOURCES)[number];
export type Amounts = Partial<Record<Resource, number>>;

/** Where a stage's attempts are charged, and the quotas that they must keep. */
export interface Account {
  ledger: string;
  stage: string;
  study: Amounts;
  own: Amounts;
}

export interface Balance {
  held: number;
  spent: number;
}

/** The stage under which a ledger's totals are kept. */
export const WHOLE_STUDY = '';

/** Reserve, debit and refund. An entry's nonce makes a repeat of it do nothing. */
export class Ledger {
  constructor(private readonly database: Database) {}

  balance(ledger: string, stage: string, resource: Resource): Balance {
    const sql = 'SELECT held, spent FROM balances WHERE ledger = ? AND stage = ? AND resource = ?';
    const [held, spent] = this.database.row<[number, number]>(sql, ledger, stage, resource) ?? [0, 0];
    return { held, spent };
  }

  /** Each quota that binds the account, with what is left of it. */
  quotas(account: Account, resource: Resource): Array<Balance & { stage: string; quota: number; free: number }> {
    const scopes = [
      { stage: account.stage, quota: account.own[resource] },
      { stage: WHOLE_STUDY, quota: account.study[resource] },
    ];
    return scopes.flatMap(({ stage, quota }) => {
      if (quota === undefined) return [];
      const { held, spent } = this.balance(account.ledger, stage, resource);
      return [{ stage, quota, held, spent, free: Math.max(0, Math.floor(quota) - held - spent) }];
    });
  }

  /** Holds as much of `wanted` as the quotas allow, and returns what the attempt now holds in all. */
  reserve(account: Account, attempt: string, resource: Resource, wanted: number, nonce: string): number {
    return this.database.transaction(() => {
      const granted = Math.min(Math.ceil(wanted), ...this.quotas(account, resource).map(({ free }) => free));
      this.post(account, attempt, resource, 'reserve', granted, nonce);
      return this.held(attempt, resource);
    });
  }

  /** Debits what was used, as far as the quotas allow, and refunds the rest. Unobserved use costs all that was held. */
  settle(account: Account, attempt: string, resource: Resource, used: number | undefined): void {
    this.database.transaction(() => {
      const settled = "SELECT 1 FROM ledger WHERE attempt = ? AND resource = ? AND kind != 'reserve'";
      if (this.database.row(settled, attempt, resource)) return;
      const before = this.held(attempt, resource);
      const due = Math.ceil(used ?? before);
      const held = due > before ? this.reserve(account, attempt, resource, due - before, 'last') : before;
      this.post(account, attempt, resource, 'debit', Math.min(due, held), 'last');
      this.post(account, attempt, resource, 'refund', held - due, 'last');
    });
  }

  /** Marks a run's own ledger as one that a later run of the same subject resumes, until it is closed. */
  open(ledger: string, subject: string, owner: string): void {
    this.database.run('REPLACE INTO open_ledgers VALUES (?, ?, ?)', ledger, subject, owner);
  }

  unfinished(subject: string): Array<{ ledger: string; owner: string }> {
    const rows = this.database.rows<[string, string]>(
      'SELECT ledger, owner FROM open_ledgers WHERE subject = ?',
      subject,
    );
    return rows.map(([ledger, owner]) => ({ ledger, owner }));
  }

  close(ledger: string): void {
    this.database.run('DELETE FROM open_ledgers WHERE ledger = ?', ledger);
  }

  held(attempt: string, resource: Resource): number {
    const sql = "SELECT total(iif(kind = 'reserve', amount, -amount)) FROM ledger WHERE attempt = ? AND resource = ?";
    return this.database.row<[number]>(sql, attempt, resource)?.[0] ?? 0;
  }

  private post(
    { ledger, stage }: Account,
    attempt: string,
    resource: Resource,
    kind: 'reserve' | 'debit' | 'refund',
    amount: number,
    nonce: string,
  ): void {
    if (amount <= 0) return;
    const entry = [`${attempt}:${resource}:${kind}:${nonce}`, ledger, stage, attempt, resource, kind, amount];
    if (this.database.run('INSERT OR IGNORE INTO ledger VALUES (?, ?, ?, ?, ?, ?, ?)', ...entry) === 0) return;
    for (const scope of [WHOLE_STUDY, stage]) {
      this.database.run(
        `INSERT INTO balances VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
         SET held = held + excluded.held, spent = spent + excluded.spent`,
        ledger,
        scope,
        resource,
        kind === 'reserve' ? amount : -amount,
        kind === 'debit' ? amount : 0,
      );
    }
  }
}
