import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import Libsql from 'libsql';
import { isBusy } from './database.js';

/**
 * Which runs are alive. Each holds the lock of an empty SQLite file, which the kernel drops when the process dies.
 * Unlike a process id, that holds after a reboot and between containers.
 */
export class Owners {
  constructor(private readonly folder: string) {}

  /** Returns the function that ends it. */
  hold(owner: string): () => void {
    mkdirSync(this.folder, { recursive: true });
    const path = join(this.folder, owner);
    // Under its real name the file is never seen unlocked while its run lives.
    const lock = new Libsql(`${path}.new`);
    lock.exec('PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE');
    renameSync(`${path}.new`, path);
    return () => {
      rmSync(path, { force: true });
      lock.close();
    };
  }

  isAlive(owner: string): boolean {
    const path = join(this.folder, owner);
    if (!existsSync(path)) return false;
    const probe = new Libsql(path);
    try {
      probe.exec('PRAGMA busy_timeout = 0; PRAGMA schema_version');
    } catch (error) {
      if (isBusy(error)) return true;
      throw error;
    } finally {
      probe.close();
    }
    rmSync(path, { force: true });
    return false;
  }

  alive(): string[] {
    const names = existsSync(this.folder) ? readdirSync(this.folder) : [];
    return names.filter((name) => !name.includes('.') && this.isAlive(name));
  }
}
