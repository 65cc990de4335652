import { randomBytes, randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Blobs } from '../../../cache/blobs.js';
import { Digests } from '../../../cache/digests.js';
import { UserError } from '../study/errors.js';
import { Database } from './database.js';
import { History } from './history.js';
import { Ledger } from './ledger.js';
import { StoredMemo } from './memo.js';
import { OpenAttempts } from './open-attempts.js';
import { Owners } from './owners.js';
import { Pins } from './pins.js';
import { Records } from './records.js';

const STORE_FORMAT = 1;

/** A file that `gc` removes on a full disk, where SQLite could not even open the database. */
export const SPARE_ROOM = 'spare';
const SPARE_BYTES = 256 << 10;

export function newId(): string {
  // Unlike `randomBytes`, it draws on a pool. Its middle is not all random.
  const uuid = randomUUID();
  return uuid.slice(0, 8) + uuid.slice(-8);
}

/** `.nx-eda/`, open for one run or command. Nothing in it names its own path, so it can move. */
export class Store {
  /** Names this run in what it holds. */
  readonly owner = newId();
  readonly database: Database;
  readonly memo: StoredMemo;
  readonly digests: Digests;
  readonly blobs: Blobs;
  readonly records: Records;
  readonly history: History;
  readonly ledger: Ledger;
  readonly open: OpenAttempts;
  readonly owners: Owners;
  readonly pins: Pins;
  private readonly release: () => void;

  /** `study` names the list of last used blobs that this run is to replace. */
  constructor(
    readonly folder: string,
    study?: string,
  ) {
    checkFormat(folder, this.owner);
    this.database = new Database(join(folder, 'store.db'));
    this.owners = new Owners(join(folder, 'owners'));
    this.release = this.owners.hold(this.owner);
    this.pins = new Pins(folder, this.owner, this.database, study);
    this.memo = new StoredMemo(this.database);
    this.digests = new Digests(this.memo);
    this.blobs = new Blobs(join(folder, 'blobs'), this.digests, (digest) => this.pins.pin(digest));
    this.records = new Records(this.database);
    this.history = new History(this.database);
    this.ledger = new Ledger(this.database);
    this.open = new OpenAttempts(this.database);
  }

  attemptFolder(id = ''): string {
    return join(this.folder, 'attempts', id);
  }

  /** `usedBy` names the study whose blobs `gc` should free last. */
  close(usedBy?: string): void {
    try {
      this.pins.close(usedBy);
      this.memo.flush();
      const spare = join(this.folder, SPARE_ROOM);
      if (usedBy !== undefined && !existsSync(spare)) writeFileSync(spare, randomBytes(SPARE_BYTES));
    } catch (error) {
      // All of this only saves later work, and must not fail a command that has done its own.
      if (!isDiskFull(error)) throw error;
    } finally {
      this.release();
      this.database.close();
    }
  }
}

function checkFormat(folder: string, owner: string): void {
  const path = join(folder, 'format');
  if (!existsSync(path)) {
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, '.gitignore'), '*\n');
    writeFileSync(`${path}.${owner}`, `${STORE_FORMAT}\n`);
    renameSync(`${path}.${owner}`, path);
  }
  const format = readFileSync(path, 'utf8').trim();
  if (Number(format) === STORE_FORMAT) return;
  throw new UserError(
    `${folder} has format ${format}, and this nx-eda reads format ${STORE_FORMAT}. Upgrade nx-eda; nothing was changed.`,
  );
}

/** The error of a write to a full disk or past a quota, from Node or from SQLite. */
export function isDiskFull(error: unknown): boolean {
  return /^(ENOSPC|EDQUOT|SQLITE_FULL|SQLITE_IOERR_(SHMSIZE|WRITE))$/.test(String((error as { code?: unknown }).code));
}
