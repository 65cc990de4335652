import type { Evaluation } from '../../harness/evaluation.js';
import { cameThrough } from '../../harness/verdict.js';
import { holds, type Expression } from '../../study/expression/compile.js';
import { ArithmeticError, type Scope } from '../../study/expression/term.js';
import type { Stage } from '../../study/stage.js';
import type { Study } from '../../study/study.js';
import type { Allowance } from './allowance.js';

/** How far a candidate is sent at once. The scarcer a stage's requests, the higher its rung. */
export interface Rung {
  /** Its own and those of the rungs below. */
  stages: ReadonlyMap<string, Stage>;
  own: string[];
  /** How many candidates it can serve. */
  capacity: number;
}

/** A candidate, as far as it has been sent. */
export interface Trial {
  evaluation: Evaluation;
  rung: number;
  /** Nothing known so far keeps it from coming through every stage clean. */
  isViable: boolean;
}

/** Rung 0 has the formulas that need no tool. A study of formulas alone has them again as rung 1, for `most` candidates. */
export function rungsOf({ stages }: Study, allowance: Allowance, most = Infinity): Rung[] {
  const capacities = new Map<string, number>();
  for (const { name, after, afterBaseline } of stages) {
    const earlier = [...after, ...afterBaseline].map((other) => capacities.get(other) ?? Infinity);
    capacities.set(name, Math.min(allowance.capacity(name), ...earlier));
  }
  const finite = [...new Set(capacities.values())].filter(Number.isFinite).sort((a, b) => b - a);
  return [Infinity, ...(finite.length > 0 ? finite : [most])].map((capacity) => ({
    stages: new Map(stages.filter(({ name }) => capacities.get(name)! >= capacity).map((one) => [one.name, one])),
    own: stages.map(({ name }) => name).filter((name) => capacities.get(name) === capacity),
    capacity,
  }));
}

/** Looks ahead to the gates of later stages, where they read nothing but what is known. */
export function isViable({ stages }: Study, { results, scope }: Evaluation): boolean {
  const isKnown = (gate: Expression): boolean =>
    [...gate.stages, ...gate.baselineStages].every((name) => results[name]);
  return stages.every(({ name, when, members }) => {
    if (Object.hasOwn(results, name)) return cameThrough(results[name]!);
    const gates = when.filter(isKnown);
    return members.some((member) => gates.every((gate) => mayBeOpen(gate, { ...scope, member })));
  });
}

/** A gate that cannot be evaluated is left for its stage to report. */
function mayBeOpen(gate: Expression, scope: Scope): boolean {
  try {
    return holds(gate, scope) === true;
  } catch (error) {
    if (!(error instanceof ArithmeticError)) throw error;
    return true;
  }
}
