import { setMaxListeners } from 'node:events';
import type { FileEntry } from '../../../cache/digests.js';
import { digestOf } from '../../../cache/hash.js';
import { toMetric, toValues } from '../store/metric.js';
import type { Metric } from '../store/record.js';
import type { Expression } from '../study/expression/compile.js';
import { ArithmeticError, type Scope } from '../study/expression/term.js';
import { label } from '../study/space.js';
import type { Study } from '../study/study.js';
import { Budget } from './budget.js';
import { Dispatcher } from './dispatcher.js';
import type { Course, Evaluation } from './evaluation.js';
import { IdleParameters } from './idle-parameters.js';
import { evaluateMetric } from './judge.js';
import { Watch, type Progress } from './progress.js';
import { Notices } from './notices.js';
import { recoverAttempts, removeLeftovers } from './recover.js';
import type { Selection } from './selection.js';
import type { Session } from './session.js';
import type { CandidateResult, StageInfo, Summary } from './summary.js';
import { tally } from './verdict.js';
import { walkCandidates } from './walk.js';

export interface Run {
  summary: Summary;
  /** What each request kept, by its folder below `artifacts/`. */
  artifacts: Map<string, Readonly<Record<string, FileEntry>>>;
}

const LOG_NAME = 'tool.log';

/** Sends the selected candidates through the selected stages. Aborting `interruption` ends it early, with its records. */
export async function runStudy(
  session: Session,
  selection: Selection,
  interruption?: AbortSignal,
  onProgress?: (progress: Progress) => void,
): Promise<Run> {
  const { study, store } = session;
  const control = new AbortController();
  const { signal } = control;
  setMaxListeners(0, signal);
  const interrupt = (): void => control.abort();
  interruption?.addEventListener('abort', interrupt);
  if (interruption?.aborted) interrupt();
  const errors: unknown[] = [];
  const fail = (error: unknown): void => {
    errors.push(error);
    interrupt();
  };

  await recoverAttempts(session);
  removeLeftovers(store);
  const budget = study.budget && new Budget(store, study.budget, study);
  const dispatcher = new Dispatcher(session, budget, selection.rerun, { signal, fail });
  const idle = new IdleParameters(study.points.parameters.keys());
  const notices = new Notices(session);
  const artifacts: Run['artifacts'] = new Map();
  const watch = onProgress && new Watch(session, selection, dispatcher, budget, onProgress);
  const course: Course = {
    session,
    resolver: dispatcher,
    stages: selection.stages,
    onResult: watch && ((stage, result) => watch.count(stage, result)),
    onAnswer({ name, values }, member, prepared, answer) {
      const { stage } = prepared;
      notices.add(prepared, answer);
      const { outputs, reports, log } = answer;
      const hasAxes = stage.axes.size > 0;
      idle.add(stage, hasAxes ? { ...values, ...member } : values, answer);
      const folder = hasAxes ? `${name}/${stage.name}/${label(member)}` : `${name}/${stage.name}`;
      artifacts.set(folder, { ...(log?.size ? { [LOG_NAME]: log } : {}), ...reports, ...outputs });
    },
  };
  const candidates = Array.from<CandidateResult>({ length: selection.candidates.length });
  try {
    const keep = (done: Evaluation, rank: number): unknown => (candidates[rank] = resultOf(study, selection, done));
    if (selection.searcher) (await selection.searcher.run(course, fail)).forEach(keep);
    else await walkCandidates(course, selection.candidates, keep, fail);
    await dispatcher.close();
  } finally {
    watch?.close();
    interruption?.removeEventListener('abort', interrupt);
  }
  if (errors.length > 0) throw errors[0];
  if (!signal.aborted) budget?.close();

  const search = selection.searcher?.report();
  const { gated, failed, warnings, ...verdict } = tally(study, candidates, selection.whole || search !== undefined);
  // A search may be interrupted between two batches, with no request cut short.
  const reason = signal.aborted && (verdict.reason || search) ? 'the run was interrupted' : verdict.reason;
  const reused = [...dispatcher.reused].filter(([key]) => !dispatcher.executed.has(key));
  const texts = (expressions: Expression[]): string[] => expressions.map(({ text }) => text);
  const inputs = inputsOf(session);
  const summary: Summary = {
    format: 1,
    study: study.name,
    experiment: digestOf([study.definition, inputs]),
    passed: reason === undefined,
    reason,
    counts: { executed: dispatcher.executed.size, reused: reused.length, gated, failed },
    parameters: Object.fromEntries(
      [...study.points.parameters].map(([name, { unit, derived }]) => [name, { unit, derived }]),
    ),
    stages: Object.fromEntries(
      [...selection.stages].map(([name, { tool, after, axes, metrics, formulas }]) => [
        name,
        { tool, after, axes: [...axes.keys()], metrics, formulas: formulasOf(formulas) },
      ]),
    ),
    objectives: { minimize: texts(study.objectives.minimize), maximize: texts(study.objectives.maximize) },
    baseline: study.points.baseline?.id,
    budget: budget?.lines() ?? [],
    search,
    savedMs: reused.reduce((sum, [, wallMs]) => sum + wallMs, 0),
    warnings: [...session.warnings, ...warnings, ...idle.warnings(), ...notices.warnings()],
    tolerances: study.tolerances,
    frozen: { settings: study.settings, inputs },
    candidates,
  };
  return { summary, artifacts };
}

function formulasOf(formulas: ReadonlyMap<string, Expression>): StageInfo['formulas'] {
  if (formulas.size === 0) return undefined;
  return Object.fromEntries(
    [...formulas].map(([name, { text, names, metrics, over }]) => [
      name,
      { text, parameters: [...names], metrics: [...metrics], over: [...over] },
    ]),
  );
}

/** Sorted, since requests are translated in no fixed order. */
function inputsOf({ study, inputs, snapshot, placement }: Session): Record<string, string> {
  const { file } = study.points;
  const all = new Map(inputs);
  if (file) all.set(placement.toTool(file), snapshot.entry(file).digest);
  return Object.fromEntries([...all].sort(([a], [b]) => (a < b ? -1 : 1)));
}

function resultOf(
  { objectives }: Study,
  selection: Pick<Selection, 'stages'>,
  { candidate, results, scope }: Evaluation,
): CandidateResult {
  const stages: CandidateResult['stages'] = {};
  for (const name of selection.stages.keys()) if (results[name]) stages[name] = results[name];
  const goals = [...objectives.minimize, ...objectives.maximize];
  return {
    id: candidate.id,
    name: candidate.name,
    parameters: toValues(candidate.values),
    stages,
    objectives:
      goals.length > 0 ? Object.fromEntries(goals.map((goal) => [goal.text, objectiveValue(goal, scope)])) : undefined,
  };
}

export function objectiveValue(goal: Expression, scope: Scope): Metric {
  try {
    return evaluateMetric(goal, scope, goal.unitName);
  } catch (error) {
    if (!(error instanceof ArithmeticError)) throw error;
    return toMetric(undefined, goal.unitName);
  }
}
