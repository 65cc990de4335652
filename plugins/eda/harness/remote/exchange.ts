import type { Entry } from '../../../../cache/remote/entry.js';
import type { Remote } from '../../../../cache/remote/remote.js';
import type { AttemptRecord } from '../../store/record.js';
import type { Store } from '../../store/store.js';
import { filesOf } from '../reuse.js';
import { holdsAny } from './confidential.js';
import { historyOf, type History, type Wanted } from './payload.js';

export interface Found {
  history: History;
  signer: string;
}

const MOST_RERUNS = 32;

const nameOf = ({ key, repeat, follows = '' }: Wanted): string => `${key}/${repeat}/${follows}`;
/** An empty entry that says that some return of a stage was superseded. Without it a hit needs no second look. */
const flagOf = ({ study, stage }: AttemptRecord): string => `reruns/${study}/${stage}`;
const anything = (): true => true;

/** Returns as entries of a remote. Entries never change, so a rerun is named after the attempt that it supersedes. */
export class Exchange {
  /** Returns that stayed here because a secret is in their outputs. */
  withheld = 0;
  private readonly flags = new Map<string, Promise<unknown>>();

  constructor(
    readonly remote: Remote,
    private readonly store: Store,
    /** The attempt came from another scope or an untrusted signer, so not even its record is passed on. */
    private readonly isForeign: (attempt: string) => boolean,
  ) {}

  /** The return that stands in the remote. Its files are then in the local store. */
  async download(wanted: Wanted): Promise<Found | undefined> {
    let found = await this.find(wanted);
    for (let reruns = 0; found && wanted.repeat === 0 && reruns < MOST_RERUNS; reruns++) {
      const [record] = found.history;
      const flag = flagOf(record);
      if (!this.flags.has(flag)) this.flags.set(flag, this.remote.find(flag, anything));
      const later = (await this.flags.get(flag)) && (await this.find({ ...wanted, follows: record.id }));
      if (!later) break;
      found = later as Found;
    }
    const wallMs = found?.history[0].cost.wallMs;
    if (typeof wallMs === 'number') this.remote.patience.earn(wallMs);
    return found;
  }

  lacks(wanted: Wanted): Promise<boolean | undefined> {
    return this.remote.lacks(nameOf(wanted));
  }

  /** True if the remote now has this attempt, or an earlier return that stands in its place. */
  async upload(attempt: string, wanted: Wanted, secrets: ReadonlySet<string>): Promise<boolean> {
    const publish = (as: Wanted): Promise<boolean | undefined> =>
      this.remote.publish(
        nameOf(as),
        (entry) => historyOf(entry, as),
        () => this.entryOf(attempt, as, [...secrets]),
      );
    if (!(await publish(wanted))) return false;
    const history = wanted.repeat === 0 ? this.history(attempt) : [];
    for (const { kind, parent } of history) {
      const superseded = kind === 'rerun' ? history.find(({ id }) => id === parent) : undefined;
      if (!superseded) continue;
      const isThere =
        (await publish({ ...wanted, follows: superseded.id })) &&
        (await this.remote.publish(flagOf(superseded), anything, async () => ({ payload: null, blobs: [] })));
      if (!isThere) return false;
    }
    return true;
  }

  /** Of the local store. Each record comes after one that links to it. */
  private history(attempt: string): AttemptRecord[] {
    const [ids, records] = [new Set<string | undefined>([attempt]), [] as AttemptRecord[]];
    for (const id of ids) {
      const record = id === undefined || this.isForeign(id) ? undefined : this.store.records.get(id);
      if (!record) continue;
      records.push(record);
      ids.add(record.parent).add(record.resumedFrom);
    }
    return records;
  }

  private async find(wanted: Wanted): Promise<Found | undefined> {
    const found = await this.remote.find(nameOf(wanted), (entry) => historyOf(entry, wanted));
    return found && { history: found.value, signer: found.signer };
  }

  private async entryOf(attempt: string, wanted: Wanted, secrets: readonly string[]): Promise<Entry | undefined> {
    const { blobs } = this.store;
    const payload = this.history(attempt);
    const [own, ...earlier] = payload;
    if (!own) return undefined;
    const files = [...filesOf(own), ...earlier.flatMap(({ log }) => log ?? [])].filter(({ digest }) =>
      blobs.has(digest),
    );
    const entry = {
      payload,
      blobs: [...new Map(files.map(({ digest, size }) => [digest, { digest, size }])).values()],
    };
    try {
      historyOf(entry, wanted);
    } catch {
      // Readers would refuse it, and it would use up an address.
      return undefined;
    }
    for (const { digest } of secrets.length > 0 ? entry.blobs : []) {
      if (await holdsAny(blobs.path(digest), secrets)) return void this.withheld++;
    }
    return entry;
  }
}
