import { z } from 'zod';
import { digestOf } from '../../../cache/hash.js';
import { stagesUpTo } from '../harness/selection.js';
import { toValues } from '../store/metric.js';
import { UserError } from '../study/errors.js';
import type { Candidate } from '../study/space.js';
import type { Base } from './base.js';
import { PENDING, START, type Changes, type Dossier, type StoredCandidate } from './dossier.js';
import { changesOf } from './patch.js';
import { identify } from './points.js';
import { checked, Refusal, some } from './refusal.js';
import type { Accepted, Proposal, Reach, Refused, Submission } from './types.js';

const LARGEST_BATCH = 100_000;

export const proposedPoint = z.record(z.string(), z.union([z.string(), z.number(), z.boolean()]));

const proposalSchema = z.strictObject({
  parameters: proposedPoint.optional(),
  patch: z.union([z.string(), z.record(z.string(), z.string().nullable())]).optional(),
  stage: z.string().optional(),
  fidelity: z.string().optional(),
});

/** A proposal that lies within the capabilities. */
export interface Valid {
  candidate: Candidate;
  changes: Changes;
  stages: string[];
  rebasedFrom?: string;
}

/** The stages up to the one that is asked for. */
export function stagesFor({ study, dossier }: Base, { stage, fidelity }: Reach): string[] {
  const all = Object.entries(dossier.context.stages);
  const last = all.filter(([name, its]) => (stage ?? name) === name && (fidelity ?? its.fidelity) === its.fidelity);
  if (last.length > 0) return [...new Set(last.flatMap(([name]) => [...stagesUpTo(study, name).keys()]))];
  const asked = [stage && `named "${stage}"`, fidelity && `of fidelity "${fidelity}"`].filter(Boolean).join(' and ');
  const accepted = all.map(([name, its]) => (its.fidelity ? `${name} (${its.fidelity})` : name));
  throw new Refusal('capability', `no permitted stage is ${asked || 'nameless'}`, some(accepted));
}

export function validOn(base: Base, candidate: Candidate, changes: Changes, stages: string[]): Valid {
  return { candidate: identify(candidate, changes, base.name === START ? undefined : base.name), changes, stages };
}

export function baselineOn(base: Base, stages: string[]): Valid | undefined {
  const { baseline } = base.dossier.context;
  return baseline && validOn(base, base.points.restore(baseline), {}, stages);
}

export function orRefused<Result>(body: () => Result): Result | { refused: Refused } {
  try {
    return body();
  } catch (error) {
    if (error instanceof Refusal) return { refused: error.refused };
    if (!(error instanceof UserError)) throw error;
    return { refused: { code: 'invalid', message: error.message, accepted: 'a point that the study can compute' } };
  }
}

export function validateAll(base: Base, proposals: readonly Proposal[]): Array<Valid | { refused: Refused }> {
  if (proposals.length > LARGEST_BATCH)
    throw new Refusal('policy', `${proposals.length} proposals are too many`, `${LARGEST_BATCH} in one call`);
  return proposals.map((proposal) =>
    orRefused(() => {
      const { parameters = {}, patch, ...reach } = checked(proposalSchema, proposal);
      return validOn(base, base.points.accept(parameters), changesOf(base, patch), stagesFor(base, reach));
    }),
  );
}

/** Stores candidates, within one transaction. */
export class Intake {
  private readonly dossier: Dossier;
  private readonly isOpen: boolean;
  private room: number;

  constructor(private readonly base: Base) {
    const { dossier } = base;
    const { rows, context } = dossier;
    this.dossier = dossier;
    this.isOpen = dossier.reply().state === 'OPEN';
    const baseline = baselineOn(base, []);
    const unasked = baseline && rows.state(baseline.candidate.id) ? 1 : 0;
    this.room = context.policy.candidates + unasked - dossier.size();
  }

  /** With `retry`, one that failed or was cancelled runs again. */
  take(valid: Valid, retry = false): Accepted {
    const { rows, context } = this.dossier;
    const { id } = valid.candidate;
    const known = rows.get(id);
    if (known?.quarantined && retry)
      throw new Refusal('state', `${id} is quarantined: ${known.reason}`, 'another candidate');
    if (known && !this.wantsMore(known, valid.stages, retry)) return { id, state: known.state, duplicate: true };
    // A rebase may need only reuse, which is free.
    if (!this.isOpen && valid.rebasedFrom === undefined)
      throw new Refusal(
        'budget-exhausted',
        'the budget is spent',
        'query, front, select, commit and rebase, or a new experiment',
      );
    const baseline = baselineOn(this.base, valid.stages);
    if (!known && id !== baseline?.candidate.id && this.room-- <= 0)
      throw new Refusal('policy', 'there is no room for another candidate', `${context.policy.candidates} in all`);
    if (baseline && baseline.candidate.id !== id) {
      const stored = rows.get(baseline.candidate.id);
      if (!stored || this.wantsMore(stored, valid.stages, retry || !!stored.cancelled))
        this.queue(baseline, stored, baseline);
    }
    return { id, state: this.queue(valid, known, baseline), duplicate: known !== undefined && !retry };
  }

  private wantsMore(known: StoredCandidate, stages: readonly string[], retry: boolean): boolean {
    if (known.state === 'rejected' || known.state === 'timed_out') return retry && !known.quarantined;
    return stages.some((stage) => !known.stages.includes(stage));
  }

  private queue(valid: Valid, known: StoredCandidate | undefined, baseline: Valid | undefined): Accepted['state'] {
    const { rows, context } = this.dossier;
    const { candidate, changes, rebasedFrom } = valid;
    const { id, name } = candidate;
    const stages = Object.keys(context.stages).filter(
      (one) => valid.stages.includes(one) || known?.stages.includes(one),
    );
    if (known) {
      const state = PENDING.includes(known.state) ? known.state : 'validated';
      rows.move(
        id,
        [known.state],
        { state, stages, reason: undefined, cancelled: undefined },
        `sent to ${stages.at(-1)}`,
      );
      return state;
    }
    const parameters = toValues(candidate.values);
    const given = Object.entries(parameters).filter(([key]) => this.base.study.points.space.parameters.has(key));
    const stored: StoredCandidate = {
      id,
      name,
      state: 'proposed',
      base: this.base.name,
      point: Object.fromEntries(given),
      parameters,
      files: Object.keys(changes),
      baseline: baseline?.candidate.id,
      stages,
      results: {},
      objectives: {},
      rebasedFrom,
    };
    rows.add(stored, JSON.stringify(changes));
    rows.move(id, ['proposed'], { state: 'validated' });
    return 'validated';
  }
}

export function submit(base: Base, proposals: readonly Proposal[], key: string | undefined): Submission['candidates'] {
  const { dossier } = base;
  const { rows } = dossier;
  const validated = validateAll(base, proposals);
  const digest = key === undefined ? '' : digestOf(proposals);
  return dossier.transaction(() => {
    const earlier = key === undefined ? undefined : rows.settled(`submission:${key}`);
    if (earlier === undefined) {
      const intake = new Intake(base);
      const answers = validated.map((valid) => ('refused' in valid ? valid : orRefused(() => intake.take(valid))));
      if (key !== undefined) rows.settle(`submission:${key}`, digest + JSON.stringify(answers));
      return answers;
    }
    if (!earlier.startsWith(digest))
      throw new Refusal(
        'idempotency',
        `the key "${key}" was used for other proposals`,
        'those proposals, or a new key',
      );
    const answers = JSON.parse(earlier.slice(digest.length)) as Submission['candidates'];
    return answers.map((answer) =>
      'id' in answer ? { ...answer, state: rows.state(answer.id) ?? answer.state } : answer,
    );
  });
}
