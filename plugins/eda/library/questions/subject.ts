import type { Draft } from '../../harness/draft.js';
import { matching } from '../../harness/selection.js';
import { requestsOf, type Asking, type Summary } from '../../harness/summary.js';
import { some } from '../../report/plan.js';
import { formatOrigin } from '../../report/text.js';
import type { AttemptRecord, Origin } from '../../store/record.js';
import type { Store } from '../../store/store.js';
import { suggest, UserError } from '../../study/errors.js';
import type { Parameter } from '../../study/values.js';
import type { WorkspaceOptions } from '../workspace.js';
import { ID_PREFIX, isStudy, summaryOf } from './findings.js';

/** With a study's name, these say which of its requests is meant. */
export interface SubjectOptions extends WorkspaceOptions {
  stage?: string;
  /** Names, ids, or values such as `rows=4`. Values may also be of the stage's `each`. */
  candidates?: readonly string[];
}

type Choice = Omit<Origin, 'study'>;

const MOST_NARROWED_RUNS = 1_000;
const MOST_SHOWN = 10;

/** Attempts that have begun and have no record yet. */
function unrecorded({ open }: Store): Array<Draft['asked']> {
  return open.list().map(({ body }) => (JSON.parse(body) as Draft).asked);
}

function narrow<One extends Choice>(
  all: One[],
  { stage, candidates = [] }: SubjectOptions,
  units: Summary['parameters'],
): One[] {
  const staged = all.filter((one) => stage === undefined || one.stage === stage);
  if (stage !== undefined && staged.length === 0)
    throw new UserError(
      `--stage: there is no stage "${stage}". ${suggest(
        stage,
        all.map((one) => one.stage),
      )}`,
    );
  if (candidates.length === 0) return staged;
  const points = staged.map((one) => ({
    ...one.candidate,
    values: { ...one.candidate.parameters, ...one.member },
    one,
  }));
  const parameters = new Map<string, Parameter>();
  for (const { values } of points) for (const name in values) parameters.set(name, units[name] ?? {});
  // Each member is a point of its own, so a name stands for several, and values narrow those.
  const filters = candidates.flatMap((filter) => filter.split(','));
  const [names, values] = [filters.filter((one) => !one.includes('=')), filters.filter((one) => one.includes('='))];
  const ids = new Set([...matching(parameters, points, names)].map(({ id }) => id));
  const named = names.length > 0 ? points.filter(({ id }) => ids.has(id)) : points;
  return [...(values.length > 0 ? matching(parameters, named, values) : named)].map(({ one }) => one);
}

function unlessRefused<Result>(find: () => Result): Result | UserError {
  try {
    return find();
  } catch (error) {
    if (error instanceof UserError) return error;
    throw error;
  }
}

/** From the latest run that has such requests. Runs before the last whole one are of another study file, and do not count. */
export function findRequests(
  store: Store,
  study: string,
  options: SubjectOptions,
): { summary: Summary; requests: Asking[] } {
  let refusal = new UserError(`no run of ${study} has ended yet`);
  for (const run of store.history.ofStudy(study, MOST_NARROWED_RUNS)) {
    const summary = summaryOf(store, run);
    const requests = unlessRefused(() => narrow(summary.candidates.flatMap(requestsOf), options, summary.parameters));
    if (Array.isArray(requests)) return { summary, requests };
    refusal = requests;
    if (run.whole) break;
  }
  throw refusal;
}

export function tooMany(what: string, lines: readonly string[]): UserError {
  return new UserError(
    `${what}\n${some(lines, MOST_SHOWN)
      .map((line) => `  ${line}`)
      .join('\n')}`,
  );
}

function attemptOfStudy(store: Store, study: string, options: SubjectOptions): string {
  const [latest] = store.history.ofStudy(study, 1);
  const open = unrecorded(store).filter((asked) => asked.study === study);
  const running =
    open.length > 0 && unlessRefused(() => narrow(open, options, latest ? summaryOf(store, latest).parameters : {}));
  if (running instanceof UserError && !latest) throw running;
  const choices = new Map<string, Choice>();
  if (Array.isArray(running)) for (const asked of running) choices.set(asked.id, asked);
  else {
    const { requests } = findRequests(store, study, options);
    for (const request of requests) {
      const id = request.result.record ?? request.result.attempt;
      if (id !== undefined && !choices.has(id)) choices.set(id, request);
    }
    const [first] = requests;
    if (first && choices.size === 0)
      throw new UserError(`${formatOrigin(first)} has no attempt: ${first.result.reason ?? 'it is a formula'}`);
  }
  const [only] = choices.keys();
  if (only !== undefined && choices.size === 1) return only;
  throw tooMany(
    `${study} has ${choices.size} such attempts. Give an id, or narrow with --stage and --candidate:`,
    [...choices].map(([id, choice]) => `${id}  ${formatOrigin(choice)}`),
  );
}

export function attemptsFrom(store: Store, prefix: string): string[] {
  if (!ID_PREFIX.test(prefix)) return [];
  // In this order, an attempt that ends meanwhile is not missed.
  const open = unrecorded(store).flatMap(({ id }) => (id.startsWith(prefix) ? id : []));
  return [...new Set([...open, ...store.records.idsFrom(prefix, MOST_SHOWN)])];
}

/** The id of a record or of a running attempt. `subject` is the beginning of that id, or a study. */
export function findAttempt(store: Store, subject: string, options: SubjectOptions): string {
  if (isStudy(store, subject) || unrecorded(store).some(({ study }) => study === subject))
    return attemptOfStudy(store, subject, options);
  const ids = attemptsFrom(store, subject);
  const [id] = ids;
  if (id === undefined) {
    const help = ID_PREFIX.test(subject) ? '' : ` ${suggest(subject, store.history.studies())}`;
    throw new UserError(
      `"${subject}" is neither a study that has run here, nor 4 or more first digits of an attempt's id.${help}`,
    );
  }
  if (ids.length > 1) throw tooMany(`several attempts begin with ${subject}:`, ids);
  if (options.stage !== undefined || options.candidates?.length)
    throw new UserError('--stage and --candidate go with a study, not with an attempt');
  return id;
}

export function recordOf(store: Store, id: string): AttemptRecord {
  const record = store.records.get(id);
  if (record) return record;
  if (unrecorded(store).some((asked) => asked.id === id))
    throw new UserError(`attempt ${id} has no record yet. \`nx-eda log ${id}\` follows it.`);
  throw new UserError(`the record of attempt ${id} was altered or removed. Run \`nx-eda verify\`.`);
}

/** The record of the attempt in which the tool ran, also where a reparse is named. */
export function findRun(store: Store, subject: string, options: SubjectOptions): AttemptRecord {
  const named = recordOf(store, findAttempt(store, subject, options));
  return named.id === named.attempt ? named : recordOf(store, named.attempt);
}
