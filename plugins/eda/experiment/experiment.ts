import { setTimeout as sleep } from 'node:timers/promises';
import { basesOf, type Bases } from './base.js';
import { commit, commitSaga } from './commit.js';
import { costOf } from './cost.js';
import { PENDING, START, type Dossier } from './dossier.js';
import { Intake, orRefused, stagesFor, submit } from './intake.js';
import { permittedPath, textOf } from './patch.js';
import { find } from './query.js';
import { rebase } from './rebase.js';
import { Refusal, some } from './refusal.js';
import { checkPaging, pageOf, viewsOf } from './results.js';
import { frontOf, select } from './select.js';
import type * as api from './types.js';
import { POLL_MS, work } from './worker.js';

const READ_CHARACTERS = 64 << 10;

/** What the library decides: how work is started, and what `close` releases. */
export interface Host {
  work: NonNullable<api.WorkOptions['work']>;
  /** Starts a worker in a process of its own. It ends with that process, without keeping this one alive. */
  detach(): Promise<void>;
  close(): void;
}

export class OpenExperiment implements api.Experiment {
  readonly id: string;
  private readonly bases: Bases;
  private readonly control = new AbortController();
  private readonly calls = new Set<Promise<unknown>>();
  private working?: Promise<void>;
  private failure?: unknown;
  private closing?: Promise<void>;

  private constructor(
    private readonly dossier: Dossier,
    private readonly host: Host,
  ) {
    this.id = dossier.id;
    this.bases = basesOf(dossier);
  }

  static async open(dossier: Dossier, host: Host): Promise<OpenExperiment> {
    await commitSaga(dossier).recover();
    const experiment = new OpenExperiment(dossier, host);
    experiment.resume();
    return experiment;
  }

  describe(): Promise<api.Description> {
    return this.call(() => {
      const { study, created, goal, policy, head, baseline, parameters, exclude, stages, files } = this.dossier.context;
      const frozen = { study, created, goal, policy, head, baseline, parameters, exclude, stages, files };
      return { ...this.dossier.reply(), ...structuredClone(frozen), counts: this.dossier.rows.counts() };
    });
  }

  read(given: string, { candidate, offset = 0, limit = READ_CHARACTERS }: api.ReadOptions = {}): Promise<api.FileText> {
    return this.call(async () => {
      const { dossier } = this;
      const base = await this.bases(candidate === undefined ? START : dossier.candidate(candidate).base);
      const path = permittedPath(base, given);
      const changes = candidate === undefined ? {} : dossier.changes(candidate);
      const bytes = Object.hasOwn(changes, path) ? changes[path] : base.bytes(path);
      if (typeof bytes !== 'string')
        throw new Refusal('not-found', `there is no file ${path}`, some(base.manifest.permitted));
      const [text, end] = [textOf(bytes), offset + limit];
      const next = end < text.length ? end : undefined;
      return { ...dossier.reply(), path, text: text.slice(offset, end), length: text.length, next };
    });
  }

  cost(proposals: api.Proposal | api.Proposal[]): Promise<api.Cost> {
    return this.call(async () => costOf(await this.bases(START), [proposals].flat()));
  }

  submit(
    proposals: api.Proposal | api.Proposal[],
    { idempotencyKey }: api.SubmitOptions = {},
  ): Promise<api.Submission> {
    return this.submitting(async () => submit(await this.bases(START), [proposals].flat(), idempotencyKey));
  }

  promote(ids: string | string[], reach: api.Reach = {}): Promise<api.Submission> {
    return this.submitting(async () => {
      const { dossier } = this;
      const stages = stagesFor(await this.bases(START), reach);
      const answers: api.Submission['candidates'] = [];
      for (const { id, name, point, base: baseName } of [ids].flat().map((one) => dossier.candidate(one))) {
        const base = await this.bases(baseName);
        const valid = { candidate: { ...base.points.restore(point), id, name }, changes: {}, stages };
        answers.push(dossier.transaction(() => orRefused(() => new Intake(base).take(valid, true))));
      }
      return answers;
    });
  }

  rebase(candidate?: string): Promise<api.Submission> {
    return this.submitting(async () => [await rebase(this.bases, this.dossier.chosen(candidate))]);
  }

  wait({ candidates, timeoutMs = Infinity, limit: most, signal }: api.WaitOptions = {}): Promise<api.Progress> {
    return this.call(async () => {
      const { dossier } = this;
      const { rows } = dossier;
      if (!(timeoutMs >= 0)) throw new Refusal('invalid', `a wait cannot last ${timeoutMs} ms`, 'a time from 0');
      const { limit } = checkPaging({ limit: most });
      const until = Date.now() + timeoutMs;
      // A result is not whole without the baseline's.
      const named = candidates?.map((id) => dossier.candidate(id)).flatMap(({ id, baseline }) => [id, baseline ?? id]);
      let ended = 0;
      const isDone = (): boolean => {
        if (!named) return !dossier.hasPending();
        while (ended < named.length && !PENDING.includes(rows.state(named[ended]!) ?? 'rejected')) ended++;
        return ended === named.length;
      };
      while (!isDone() && Date.now() < until && !signal?.aborted && !this.closing) {
        const { failure } = this;
        this.failure = undefined;
        if (failure) throw failure;
        this.resume();
        await sleep(Math.min(POLL_MS / 4, until - Date.now()));
      }
      return dossier.store.database.snapshot(() => {
        const waitedFor = candidates?.map((id) => dossier.candidate(id));
        const counts: api.Counts = waitedFor ? {} : rows.counts();
        for (const { state } of waitedFor ?? []) counts[state] = (counts[state] ?? 0) + 1;
        const shown = waitedFor?.slice(0, limit) ?? dossier.latest(limit).reverse();
        return { ...dossier.reply(), done: isDone(), counts, candidates: viewsOf(dossier, shown) };
      });
    });
  }

  query(query: api.Query = {}): Promise<api.Page> {
    return this.call(() => find(this.dossier, this.bases, query));
  }

  candidate(id: string): Promise<api.Detail> {
    return this.call(() => {
      const { dossier } = this;
      return {
        ...dossier.reply(),
        candidate: viewsOf(dossier, [dossier.candidate(id)])[0]!,
        history: dossier.rows.history(id),
      };
    });
  }

  front(paging: api.Paging = {}): Promise<api.Page> {
    return this.call(() => pageOf(this.dossier, frontOf(this.dossier), paging));
  }

  cancel(candidates?: string[]): Promise<api.Cancellation> {
    return this.call(() => {
      const { dossier } = this;
      const change = { state: 'rejected', reason: 'it was cancelled', cancelled: true } as const;
      const cancelled = dossier.transaction(() =>
        (candidates?.map((id) => dossier.candidate(id)) ?? dossier.rows.inStates(PENDING)).flatMap(
          ({ id }) => dossier.rows.move(id, PENDING, change, 'cancelled')?.id ?? [],
        ),
      );
      return { ...dossier.reply(), cancelled };
    });
  }

  select(candidate?: string): Promise<api.Choice> {
    return this.call(async () => {
      await commitSaga(this.dossier).recover();
      return select(this.dossier, candidate);
    });
  }

  commit(options: api.CommitOptions = {}): Promise<api.Committed> {
    return this.call(() => commit(this.dossier, this.bases, options));
  }

  close(): Promise<void> {
    this.control.abort();
    const own = this.host.work === 'here' ? [this.working] : [];
    return (this.closing ??= Promise.allSettled([...own, ...this.calls]).then(() => this.host.close()));
  }

  /** Starts a worker if there is work and no process has one. */
  private resume(): void {
    const { dossier, host, control } = this;
    if (this.working || host.work === 'none' || control.signal.aborted) return;
    if (!dossier.hasPending() || dossier.hasWorker()) return;
    this.working = (host.work === 'here' ? work(dossier, this.bases, control.signal) : host.detach()).then(
      () => {
        this.working = undefined;
        this.resume();
      },
      (error: unknown) => {
        [this.working, this.failure] = [undefined, error];
      },
    );
  }

  private submitting(body: () => Promise<api.Submission['candidates']>): Promise<api.Submission> {
    return this.call(async () => {
      const candidates = await body();
      const reply = this.dossier.reply();
      this.resume();
      return { ...reply, candidates };
    });
  }

  private async call<Result>(body: () => Promise<Result> | Result): Promise<Result> {
    if (this.closing) throw new Refusal('state', `${this.id} was closed`, 'a call after openExperiment');
    const result = Promise.resolve().then(body);
    this.calls.add(result);
    try {
      return await result;
    } catch (error) {
      if (error instanceof Refusal) error.reply = this.dossier.reply();
      throw error;
    } finally {
      this.calls.delete(result);
    }
  }
}
