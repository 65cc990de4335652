import type { Memo } from '../../../cache/digests.js';
import type { Database } from './database.js';

/** Digests, manifests and other remembered work. Writes wait for `flush`, so that thousands cost one commit. */
export class StoredMemo implements Memo {
  private readonly unsaved = new Map<string, string>();

  constructor(private readonly database: Database) {}

  get(name: string): string | undefined {
    return this.unsaved.get(name) ?? this.database.row<[string]>('SELECT value FROM memo WHERE name = ?', name)?.[0];
  }

  set(name: string, value: string): void {
    if (this.get(name) !== value) this.unsaved.set(name, value);
  }

  flush(): void {
    if (this.unsaved.size === 0) return;
    this.database.transaction(() => {
      for (const [name, value] of this.unsaved) this.database.run('REPLACE INTO memo VALUES (?, ?)', name, value);
    });
    this.unsaved.clear();
  }
}
