import type { Remote } from '../../../../cache/remote/remote.js';
import { isReturn, type AttemptRecord } from '../../store/record.js';
import type { Standing } from '../../store/records.js';
import { SharedAttempts, type Whereabouts } from '../../store/shared.js';
import type { Answer } from '../answer.js';
import { secretValues } from '../collect.js';
import type { Session } from '../session.js';
import type { Prepared } from '../prepared.js';
import type { Confidential } from './confidential.js';
import type { Exchange, Found } from './exchange.js';
import type { Wanted } from './payload.js';
import { connect, readSettings, SIGNING_KEY, type RemoteSettings } from './settings.js';

/** A remote may drop entries, so a return that is still in use is offered again after this long. */
const OFFER_AGAIN_MS = 7 * 24 * 3_600_000;

/** One request's dealings with the remote cache. */
export interface Share {
  /** A miss, where the standing return came from another scope or from a signer who is not trusted now. */
  distrust(standing: Standing | undefined): { miss: string } | undefined;
  /** Puts the remote's return in the index, unless that has changed since `seen`. Gives the attempt. */
  fetch(seen: Standing | undefined): Promise<string | undefined>;
  /** For a plan: what would stand after `fetch`. Files are downloaded, but no record is written. */
  preview(): Promise<Standing | undefined>;
  /** Uploads in the background, unless the remote is known to have it. */
  offer(answer: Pick<Answer, 'attempt' | 'outcome'>): void;
}

/** The remote cache as one run uses it. It connects only once there is something to ask or to send. */
export class Sharing {
  private readonly settings: RemoteSettings;
  private readonly confidential?: Confidential;
  private readonly shared: SharedAttempts;
  private readonly secrets = new Set<string>();
  private readonly uploads = new Map<string, Promise<void>>();
  /** Returns that were not offered, since an earlier run had uploaded them. */
  private readonly presumed = new Map<string, { wanted: Wanted; seenAt: number }>();
  private exchangeOnce?: Promise<Exchange>;
  private remote?: Remote;
  private readonly abort = (): void => this.remote?.close();

  constructor(
    private readonly session: Session,
    private readonly control?: { signal: AbortSignal; fail(error: unknown): void },
  ) {
    this.settings = readSettings(session.surroundings);
    this.confidential = this.settings.confidential ? undefined : session.confidential();
    this.shared = new SharedAttempts(session.store.database);
    control?.signal.addEventListener('abort', this.abort);
  }

  /** Must hear of every request. Undefined for one of which the remote is to learn nothing, not even its key. */
  of(prepared: Prepared, repeat: number, first?: Answer): Share | undefined {
    for (const secret of secretValues(prepared.request.secrets, this.session.env)) this.secrets.add(secret);
    if (this.confidential?.covers(prepared) || !prepared.isolation.reusable) return undefined;
    const wanted = { key: prepared.key, repeat, follows: first?.attempt };
    return {
      distrust: (standing) =>
        standing?.record && this.isForeign(standing.record.id)
          ? { miss: 'its return came from another scope or an untrusted signer' }
          : undefined,
      fetch: async (seen) => {
        const found = await this.download(wanted);
        return found && this.adopt(found, wanted, seen);
      },
      preview: async () => {
        const record = (await this.download(wanted))?.history[0];
        return record && { seq: 0, complete: isReturn(record.outcome), record };
      },
      offer: ({ attempt, outcome }) => {
        if (isReturn(outcome)) this.offer(attempt, wanted);
      },
    };
  }

  /** Why a request that is about to run got no return from here. */
  whyMissed(prepared: Prepared): string {
    const { location, name } = this.settings;
    if (!prepared.isolation.reusable) return `${name} was not asked, since nothing confines the tool`;
    if (this.confidential?.covers(prepared)) return `${name} was not asked, since the request is confidential`;
    if (typeof location === 'string') return `${name} was not used: ${location}`;
    if (this.remote?.failure !== undefined) return `${name} failed: ${this.remote.failure}`;
    const [bad] = this.remote?.refused.values() ?? [];
    const refused = bad === undefined ? '' : `, and the run had refused some entry: ${bad}`;
    return `${name} had no return for its key in this scope and from a trusted signer${refused}`;
  }

  /** Waits for the uploads, and adds at most one warning. */
  async close(): Promise<void> {
    const exchange = await this.exchangeOnce;
    if (exchange) await this.spotCheck(exchange);
    await Promise.all(this.uploads.values());
    this.control?.signal.removeEventListener('abort', this.abort);
    this.abort();
    const troubles = this.troubles(exchange);
    if (this.settings.lacksKey)
      troubles.push(
        `gets no uploads, since \`signers\` is set and ${SIGNING_KEY} is not. Set it, or \`remote.readOnly\``,
      );
    if (troubles.length > 0)
      this.session.warnings.add(`The remote cache ${this.settings.name} ${troubles.join('. It ')}.`);
  }

  private troubles(exchange: Exchange | undefined): string[] {
    const { location } = this.settings;
    const unmatched = this.confidential?.unmatched;
    if (typeof location === 'string') return [`was not used: ${location}`];
    if (unmatched !== undefined) return [`was not used, since ${unmatched}`];
    if (!exchange) return [];
    const { failure, refused, unsent, isReadOnly, absence } = exchange.remote;
    const returns = (count: number): string => `${count} ${count === 1 ? 'return' : 'returns'}`;
    const bad = `${refused.size} bad ${refused.size === 1 ? 'entry' : 'entries'}`;
    const named = [...refused].slice(0, 3).map(([address, reason]) => `${address} (${reason})`);
    const remedy = 'To upload good ones, run the study with NX_EDA_REUPLOAD=true where they were made';
    return [
      failure !== undefined && `failed, and the run went on without it: ${failure}`,
      absence !== undefined &&
        `did not exist${absence === 'mended' ? ', and was created' : ''}. If it should have, check the path and its mount`,
      refused.size > 0 &&
        `has ${bad}, taken as misses: ${named.join(', ')}${refused.size > named.length ? ', …' : ''}. ${remedy}`,
      isReadOnly && 'refuses uploads from here. If it should, set `readOnly` in the option `remote`',
      ...[...unsent].map(([reason, count]) => `did not take ${returns(count)}: ${reason}`),
      exchange.withheld > 0 && `was not given ${returns(exchange.withheld)} with a secret in an output`,
    ].filter((trouble) => trouble !== false);
  }

  private exchange(): Promise<Exchange> | undefined {
    const { settings, session } = this;
    const { location } = settings;
    if (typeof location === 'string') return undefined;
    return (this.exchangeOnce ??= Promise.all([
      connect(location, settings, session.blobs),
      import('./exchange.js'),
    ]).then(([remote, { Exchange }]) => {
      this.remote = remote;
      if (this.control?.signal.aborted) remote.close();
      return new Exchange(remote, session.store, (attempt) => this.isForeign(attempt));
    }));
  }

  private async download(wanted: Wanted): Promise<Found | undefined> {
    return (await this.exchange())?.download(wanted);
  }

  private isForeign(attempt: string): boolean {
    const [from, { scope, trusted }] = [this.shared.get(attempt), this.settings];
    return from?.imported === true && (from.scope !== scope || !trusted.includes(from.signer));
  }

  private adopt({ history, signer }: Found, { key, repeat }: Wanted, seen: Standing | undefined): string | undefined {
    const { records, database } = this.session.store;
    const [own] = history;
    return database.transaction(() => {
      if (records.standingSeq(key, repeat) !== seen?.seq) return undefined;
      const places = new Map(history.map(({ id }) => [id, records.seqOf(id)]));
      const differs = (record: AttemptRecord): boolean =>
        places.get(record.id) !== undefined && JSON.stringify(records.get(record.id)) !== JSON.stringify(record);
      const place = places.get(own.id);
      // An attempt that is here and does not stand was superseded here.
      if (history.some(differs) || (place !== undefined && place !== seen?.seq)) return undefined;
      for (const record of history.toReversed()) {
        const isNew = places.get(record.id) === undefined;
        const seq = isNew ? records.append(record) : undefined;
        if (seq !== undefined && record === own) records.index(own, seq);
        if (isNew || this.shared.get(record.id)?.imported) this.shared.set(record.id, this.whereabouts(true, signer));
      }
      return own.id;
    });
  }

  /** What ran elsewhere is never passed on, which would give it this machine's signature and scope. */
  private offer(attempt: string, wanted: Wanted): void {
    if (this.settings.readOnly || this.uploads.has(attempt)) return;
    const known = this.shared.get(attempt);
    if (known?.imported) return;
    if (known && this.isStillThere(known)) this.presumed.set(attempt, { wanted, seenAt: known.seenAt });
    else this.uploads.set(attempt, this.upload(attempt, wanted).catch(this.control?.fail));
  }

  private isStillThere(known: Whereabouts): boolean {
    const here = this.whereabouts(false);
    const isElsewhere = known.remote !== here.remote || known.scope !== here.scope || known.signer !== here.signer;
    return !this.session.site.reupload && !isElsewhere && here.seenAt - known.seenAt <= OFFER_AGAIN_MS;
  }

  /** A remote that has lost the oldest upload may have been emptied or replaced, so none is relied on any more. */
  private async spotCheck(exchange: Exchange): Promise<void> {
    const [oldest] = [...this.presumed.values()].sort((a, b) => a.seenAt - b.seenAt);
    if (!oldest || !(await exchange.lacks(oldest.wanted))) return;
    this.shared.forgetUploads(this.settings.name);
    for (const [attempt, { wanted }] of this.presumed) this.offer(attempt, wanted);
  }

  private async upload(attempt: string, wanted: Wanted): Promise<void> {
    if (await (await this.exchange())?.upload(attempt, wanted, this.secrets))
      this.shared.set(attempt, this.whereabouts(false));
  }

  private whereabouts(imported: boolean, signer = this.settings.signer?.name ?? ''): Whereabouts {
    return { imported, remote: this.settings.name, scope: this.settings.scope, signer, seenAt: Date.now() };
  }
}
