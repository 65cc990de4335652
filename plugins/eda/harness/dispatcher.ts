import { setTimeout as sleep } from 'node:timers/promises';
import type { Digest } from '../../../cache/hash.js';
import { isReturn, type AttemptOutcome, type AttemptRecord } from '../store/record.js';
import type { CommonOptions } from '../study/schema.js';
import { Activity } from './activity.js';
import { Admission, type Turn } from './admission.js';
import { Adoptions } from './adoption.js';
import { answerOf, type Answer, type Resolver } from './answer.js';
import type { Budget } from './budget.js';
import { abandon, conclude, isReparsable, limitReason, type Conclusion } from './conclude.js';
import { askedFor, askedOf, refusal, type Lineage } from './draft.js';
import { launch } from './launch.js';
import { openSharing } from './open-sharing.js';
import { recoverAttempts } from './recover.js';
import type { Share, Sharing } from './remote/sharing.js';
import { gaveUpUnderOtherLimits, knownReading, lookUp, missOf, reparse } from './reuse.js';
import type { Session } from './session.js';
import type { Prepared } from './prepared.js';

const LONGEST_BACKOFF_MS = 300_000;

function retryPolicy({ retries }: CommonOptions): { max: number; on: readonly string[]; backoff: number } {
  const {
    max = 2,
    on = ['infrastructure-failure'],
    backoff = 1_000,
  } = typeof retries === 'object' ? retries : { max: retries };
  return { max, on, backoff };
}

function ownAnswer(record: AttemptRecord): Answer {
  return answerOf(record, record.status.scheduling === 'launched' ? 'executed' : undefined);
}

/** Gets each distinct request its return: from this run, from the store, or by attempts. */
export class Dispatcher implements Resolver {
  readonly executed = new Set<Digest>();
  /** With the wall time that each had cost. */
  readonly reused = new Map<Digest, number>();
  private readonly shared = new Map<
    string,
    { turn: Turn; answer: Promise<Answer | undefined>; signal?: AbortSignal }
  >();
  private readonly refusals = new Map<string, string>();
  readonly admission: Admission;
  readonly activity = new Activity();
  private readonly adoptions: Adoptions;
  private recovering?: Promise<void>;
  private sharingOnce?: Promise<Sharing | undefined>;
  private sharing?: Sharing;
  private isOpen = false;

  constructor(
    private readonly session: Session,
    budget: Budget | undefined,
    /** The stages whose returns are superseded. */
    private readonly rerun: ReadonlySet<string>,
    private readonly control: { signal: AbortSignal; fail(error: unknown): void },
  ) {
    this.admission = new Admission(session, budget, control.signal, () => {
      this.adoptions.adopt();
      this.recovering ??= recoverAttempts(session)
        .catch(control.fail)
        .finally(() => (this.recovering = undefined));
    });
    this.adoptions = new Adoptions(session, this.admission, control);
    this.adoptions.adopt();
  }

  async close(): Promise<void> {
    await this.recovering;
    await this.adoptions.close();
    await (await this.sharingOnce)?.close();
  }

  turn(rank: number, stage: string, attempts: number): Turn {
    return this.admission.turn(rank, stage, attempts);
  }

  pass(turn: Turn): void {
    this.admission.pass(turn);
  }

  refuse({ stage, origin }: Pick<Prepared, 'stage' | 'origin'>, outcome: AttemptOutcome, reason: string): string {
    const cause = `${stage.name}:${reason}`;
    const id = this.refusals.get(cause) ?? this.keep(refusal(askedOf(this.session, stage, origin), outcome, reason)).id;
    this.refusals.set(cause, id);
    return id;
  }

  async resolve(prepared: Prepared, turn: Turn, repeat: number, first?: Answer): Promise<Answer | undefined> {
    if (!this.isOpen) await this.open();
    const share = this.sharing?.of(prepared, repeat, first);
    const slot = `${prepared.key}/${repeat}${this.rerun.has(prepared.stage.name) ? '/rerun' : ''}`;
    let answer = await this.once(slot, prepared, turn, repeat, first, share);
    // The same request may be asked with other limits, or under another stage's budget.
    if (answer && this.mayEndOtherwise(answer, prepared)) {
      answer = await this.once(
        `${slot}/${prepared.stage.name}/${JSON.stringify(prepared.limits)}`,
        prepared,
        turn,
        repeat,
        first,
        share,
      );
    }
    if (answer) share?.offer(answer);
    if (!answer?.parser || answer.parser === prepared.parserKey) return answer;
    const original = this.session.store.records.get(answer.attempt);
    if (!original || !isReparsable(original)) return answer;
    const record = knownReading(this.session, prepared, original) ?? reparse(this.session, prepared, original);
    this.session.cited.add(record.id);
    return answerOf(record, answer.source);
  }

  /** One more attempt at a past one's request. It claims no key, and stands for none. */
  async replay(prepared: Prepared, parent: string, resumed?: AttemptRecord): Promise<AttemptRecord | undefined> {
    const unshared = { ...prepared, isolation: { ...prepared.isolation, reusable: false } };
    const lineage: Lineage = { kind: 'replay', parent, resumedFrom: resumed?.id };
    const record = await this.attempt(unshared, this.turn(0, prepared.stage.name, 1), lineage, undefined, resumed);
    return record === 'look-again' ? undefined : record;
  }

  private async open(): Promise<void> {
    this.sharing = await (this.sharingOnce ??= openSharing(this.session, this.control));
    this.isOpen = true;
  }

  private mayEndOtherwise(answer: Answer, prepared: Prepared): boolean {
    if (answer.outcome === 'over-budget') return answer.stage !== prepared.stage.name;
    if (answer.wasStopped) return JSON.stringify(answer.limits) !== JSON.stringify(prepared.limits);
    return gaveUpUnderOtherLimits(answer, prepared);
  }

  private once(
    slot: string,
    prepared: Prepared,
    turn: Turn,
    repeat: number,
    first?: Answer,
    share?: Share,
  ): Promise<Answer | undefined> {
    const known = this.shared.get(slot);
    if (known && !known.signal?.aborted) {
      this.admission.share(turn, known.turn);
      return known.answer;
    }
    const answer = this.obtain(prepared, turn, repeat, first, share);
    this.shared.set(slot, { turn, answer, signal: prepared.signal });
    return answer;
  }

  private async obtain(
    prepared: Prepared,
    turn: Turn,
    repeat: number,
    first?: Answer,
    share?: Share,
  ): Promise<Answer | undefined> {
    const { session } = this;
    const { key, options } = prepared;
    const policy = retryPolicy(options);
    const forced = this.rerun.has(prepared.stage.name);
    let failed: AttemptRecord | undefined;
    let fetched: { attempt?: string } | undefined;
    for (let retries = 0; ;) {
      const adopted = !failed && this.adoptions.claim(key, repeat);
      const standing = prepared.isolation.reusable ? session.store.records.standing(key, repeat) : undefined;
      const found =
        adopted || forced || (failed && !standing?.complete)
          ? {}
          : (share?.distrust(standing) ?? lookUp(session, prepared, standing));
      if ('record' in found)
        return this.reuse(found.record, found.original, found.original.id === fetched?.attempt ? 'remote' : 'local');
      // A rerun asks too, so that its record links to the team's return, which it supersedes.
      if (share && !fetched && !adopted) {
        fetched = { attempt: await share.fetch(standing) };
        continue;
      }

      const superseded = standing?.complete ? standing.record?.id : undefined;
      const checkpoint = this.checkpointFor(prepared, failed, !forced && repeat === 0 && !superseded);
      const lineage: Lineage = {
        kind: failed ? 'retry' : repeat > 0 ? 'repeat' : superseded ? 'rerun' : 'initial',
        parent: failed?.id ?? first?.attempt ?? superseded,
        miss: missOf(prepared, forced, found.miss),
        remoteMiss: forced ? undefined : this.sharing?.whyMissed(prepared),
        repeat: repeat || undefined,
        resumedFrom: checkpoint?.id,
      };
      const record = await (adopted
        ? this.inherit(adopted, turn, prepared.stage.name)
        : this.attempt(prepared, turn, lineage, standing?.seq, checkpoint));
      if (record === 'look-again') continue;
      if (!record) return failed && ownAnswer(failed);
      if (record.outcome === 'over-budget' && failed) {
        return { ...ownAnswer(failed), reason: `${failed.reason} (not retried: ${record.reason})` };
      }
      const answer = ownAnswer(record);
      const pointless = record.status.limit === 'deadline' || record.status.limit?.startsWith('budget');
      if (retries >= policy.max || !policy.on.includes(record.outcome) || pointless) return answer;
      failed = record;
      const signal = this.signalOf(prepared);
      const backoff = Math.min(policy.backoff * 2 ** retries++, Math.max(policy.backoff, LONGEST_BACKOFF_MS));
      const untilDeadline = Math.max(0, (prepared.limits.deadline ?? Infinity) - Date.now());
      await sleep(Math.min(backoff, untilDeadline), undefined, { signal }).catch(() => {});
      if (signal.aborted) return answer;
    }
  }

  private reuse(record: AttemptRecord, original: AttemptRecord, source: Answer['source']): Answer {
    const { cited, store } = this.session;
    cited.add(record.id).add(original.id);
    for (
      let link: AttemptRecord | undefined = original;
      link?.parent && !cited.has(link.parent);
      link = store.records.get(link.parent)
    ) {
      cited.add(link.parent);
    }
    const [key = '', { wallMs }] = [record.key, original.cost];
    this.reused.set(key, (this.reused.get(key) ?? 0) + (typeof wallMs === 'number' ? wallMs : 0));
    return answerOf(record, source);
  }

  /** The newest checkpoint under the same key: that of the attempt being retried, or of an earlier run's failure. */
  private checkpointFor(
    { key, request, isolation }: Prepared,
    failed: AttemptRecord | undefined,
    fromEarlierRuns: boolean,
  ): AttemptRecord | undefined {
    if (!request.checkpoint) return undefined;
    const { blobs, store } = this.session;
    const earlier =
      fromEarlierRuns && isolation.reusable ? store.records.withKey(key, 20).filter(({ repeat }) => !repeat) : [];
    const sinceReturn = earlier.slice(0, (earlier.findIndex(({ outcome }) => isReturn(outcome)) + 1 || Infinity) - 1);
    const [last] = [...(failed ? [failed] : []), ...sinceReturn].filter(
      ({ checkpoint, resumedFrom, status }) => status.scheduling === 'launched' && (checkpoint ?? resumedFrom),
    );
    return last?.checkpoint && Object.values(last.checkpoint).every(({ digest }) => blobs.has(digest))
      ? last
      : undefined;
  }

  /** An attempt that an earlier run started and paid for counts as this run's own. */
  private async inherit(
    adopted: Promise<AttemptRecord | undefined>,
    turn: Turn,
    stage: string,
  ): Promise<AttemptRecord | 'look-again'> {
    turn.attempts--;
    this.admission.wake();
    const record = await adopted.finally(this.activity.begin(stage));
    if (record) return this.count(record);
    turn.attempts++;
    return 'look-again';
  }

  /** Undefined if the run was interrupted before the attempt was admitted. */
  private async attempt(
    prepared: Prepared,
    turn: Turn,
    lineage: Lineage,
    seen: number | undefined,
    resumed: AttemptRecord | undefined,
  ): Promise<AttemptRecord | 'look-again' | undefined> {
    const { session } = this;
    const asked = askedFor(session, prepared, lineage);
    for (const [feature, wanted] of Object.entries(prepared.options.licenses ?? {})) {
      const seats = session.site.seats[feature];
      const slurmCounts = asked.backend === 'slurm' && Object.hasOwn(session.site.slurm.licenses, feature);
      if (seats === undefined && slurmCounts) continue;
      if (seats === undefined)
        session.warnings.add(`The plugin option \`seats\` has no count for ${feature}, so its seats are not limited.`);
      else if (wanted > seats)
        return this.keep(
          refusal(asked, 'setup-failure', `it needs ${wanted} seats of ${feature}, and the site has ${seats}`),
        );
    }
    const decision = await this.admission.admit({ turn, prepared, asked, seen });
    if (decision.kind === 'look-again') return decision.kind;
    if (decision.kind === 'interrupted') return undefined;
    if (decision.kind === 'over-budget') return this.keep(refusal(asked, 'over-budget', decision.reason));
    if (decision.kind === 'expired')
      return this.keep(refusal(asked, 'timed-out', limitReason(decision.limit), decision.limit));

    const { draft, lease, releaseSlots } = decision;
    const signal = this.signalOf(prepared);
    let ending: Conclusion | undefined;
    let record: AttemptRecord;
    const ended = this.activity.begin(asked.stage);
    try {
      ending = await launch(session, { prepared, draft, lease, checkpoint: resumed?.checkpoint, signal }).finally(
        releaseSlots,
      );
      record = await conclude(session, draft, ending, prepared.wrappers);
    } catch (error) {
      this.control.fail(error);
      await abandon(session, draft, error, ending?.usage);
      throw error;
    } finally {
      ended();
    }
    this.admission.wake();
    return this.count(record);
  }

  private count(record: AttemptRecord): AttemptRecord {
    this.session.cited.add(record.id);
    if (record.key && record.status.scheduling === 'launched') this.executed.add(record.key);
    return record;
  }

  private signalOf({ signal }: Prepared): AbortSignal {
    return signal ? AbortSignal.any([this.control.signal, signal]) : this.control.signal;
  }

  private keep(record: AttemptRecord): AttemptRecord {
    this.session.store.records.append(record);
    this.session.cited.add(record.id);
    return record;
  }
}
