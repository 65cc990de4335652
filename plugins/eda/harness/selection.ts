import { suggest, UserError } from '../study/errors.js';
import type { Candidate } from '../study/space.js';
import type { Stage } from '../study/stage.js';
import type { Study } from '../study/study.js';
import { fromText, type Fail, type Parameter } from '../study/values.js';
import type { Course, Evaluation } from './evaluation.js';
import type { Search } from './summary.js';

export interface Narrowing {
  /** Only this stage, and those that it waits for. */
  stage?: string;
  /** Candidates' names or ids, or values such as `rows=4`. Several values of one parameter are alternatives. */
  candidates?: readonly string[];
  /** Stages whose returns are superseded by new attempts. */
  rerun?: readonly string[];
}

export interface Selection {
  stages: Map<string, Stage>;
  candidates: Candidate[];
  rerun: Set<string>;
  /** Every candidate and every stage. */
  whole: boolean;
  /** In place of `candidates`. */
  searcher?: Chooser;
}

/** Chooses a run's candidates as their results come in. */
export interface Chooser {
  /** The evaluations of those that it chose, in that order. `fail` hears of errors that end the whole run. */
  run(course: Course, fail: (error: unknown) => void): Promise<Evaluation[]>;
  report(): Search;
}

export function select(study: Study, { stage, candidates: filters = [], rerun = [] }: Narrowing): Selection {
  const stages = runnableStages(study, stage);
  const running = [...stages.values()].filter(({ run }) => run).map(({ name }) => name);
  const unknown = rerun.find((name) => !running.includes(name));
  if (unknown !== undefined)
    throw new UserError(`--rerun: no stage "${unknown}" of this run has a tool. ${suggest(unknown, running)}`);

  const all = study.points.list();
  const chosen = matching(study.points.parameters, all, filters);
  const readsBaseline = [...stages.values()].some(({ afterBaseline }) => afterBaseline.length > 0);
  const candidates =
    filters.length === 0
      ? all
      : all.filter((one) => chosen.has(one) || (readsBaseline && one.id === study.points.baseline?.id));
  return {
    stages,
    candidates,
    rerun: new Set(rerun),
    whole: filters.length === 0 && stages.size === study.stages.length,
  };
}

/** Throws if one of them names an environment variable that is not set. */
export function runnableStages(study: Study, last: string | undefined): Map<string, Stage> {
  const stages = stagesUpTo(study, last);
  for (const { run } of stages.values()) if (run?.unset) throw run.unset;
  return stages;
}

export function stagesUpTo(study: Study, last: string | undefined): Map<string, Stage> {
  const names = study.stages.map(({ name }) => name);
  if (last !== undefined && !names.includes(last))
    throw new UserError(`${study.file} has no stage "${last}". ${suggest(last, names)}`);
  const wanted = new Set(last === undefined ? names : [last]);
  for (const { name, after, afterBaseline } of study.stages.toReversed()) {
    if (wanted.has(name)) for (const earlier of [...after, ...afterBaseline]) wanted.add(earlier);
  }
  return new Map(study.stages.filter(({ name }) => wanted.has(name)).map((stage) => [stage.name, stage]));
}

/** Nx splits a flag at its commas, so `a=1,b=2` must mean the same as two flags. */
export function matching<One extends Candidate>(
  parameters: ReadonlyMap<string, Parameter>,
  all: readonly One[],
  filters: readonly string[],
): Set<One> {
  const fail: Fail = (message) => new UserError(`--candidate=${filters.join()}: ${message}`);
  const chosen = new Set<One>();
  const wanted = new Map<string, unknown[]>();
  for (const filter of filters.flatMap((one) => one.split(','))) {
    const [name = '', text] = filter.trim().split(/=(.*)/s);
    if (text === undefined) {
      const named = all.find((candidate) => candidate.name === name || candidate.id === name);
      const names = all.slice(0, 1_000).map((candidate) => candidate.name);
      if (!named) throw fail(`no candidate is named "${name}". ${suggest(name, names)}`);
      chosen.add(named);
      continue;
    }
    const parameter = parameters.get(name);
    if (!parameter) throw fail(`unknown parameter "${name}". ${suggest(name, parameters.keys())}`);
    wanted.set(name, [...(wanted.get(name) ?? []), text, fromText(text, parameter, fail)]);
  }
  if (wanted.size === 0) return chosen;
  const conditions = [...wanted];
  const found = all.filter(({ values }) => conditions.every(([name, allowed]) => allowed.includes(values[name])));
  if (found.length === 0) throw fail('no candidate has these values');
  return new Set([...chosen, ...found]);
}
