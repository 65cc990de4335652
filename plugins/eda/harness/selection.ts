import { suggest, UserError } from '../study/errors.js';
import type { Candidate } from '../study/space.js';
import type { Stage } from '../study/stage.js';
import type { Study } from '../study/study.js';
import { fromText, type Fail } from '../study/values.js';

export interface Narrowing {
  /** Only this stage, and those that it waits for. */
  stage?: string;
  /** Each is a candidate's name or id, or values such as `rows=4,buffer=1MiB`. A candidate that one matches is run. */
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
}

export function select(study: Study, { stage, candidates: filters = [], rerun = [] }: Narrowing): Selection {
  const stages = stagesUpTo(study, stage);
  for (const { run } of stages.values()) if (run?.unset) throw run.unset;
  const running = [...stages.values()].filter(({ run }) => run).map(({ name }) => name);
  const unknown = rerun.find((name) => !running.includes(name));
  if (unknown !== undefined)
    throw new UserError(`--rerun: no stage "${unknown}" of this run has a tool. ${suggest(unknown, running)}`);

  const all = study.points.list();
  const chosen = new Set(filters.flatMap((filter) => matching(study, all, filter)));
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

function matching({ points }: Study, all: readonly Candidate[], filter: string): Candidate[] {
  const fail: Fail = (message) => new UserError(`--candidate=${filter}: ${message}`);
  if (!filter.includes('=')) {
    const named = all.filter(({ name, id }) => name === filter || id === filter);
    if (named.length > 0) return named;
    throw fail(
      `no candidate has this name. ${suggest(
        filter,
        all.slice(0, 1_000).map(({ name }) => name),
      )}`,
    );
  }
  const wanted = filter.split(/,(?=\s*\w+=)/).map((pair) => {
    const [name, text] = [pair.slice(0, pair.indexOf('=')).trim(), pair.slice(pair.indexOf('=') + 1)];
    const parameter = points.parameters.get(name);
    if (!parameter) throw fail(`unknown parameter "${name}". ${suggest(name, points.parameters.keys())}`);
    return { name, text, value: fromText(text, parameter, fail) };
  });
  const found = all.filter(({ values }) =>
    wanted.every(({ name, text, value }) => values[name] === value || values[name] === text),
  );
  if (found.length === 0) throw fail('no candidate has these values');
  return found;
}
