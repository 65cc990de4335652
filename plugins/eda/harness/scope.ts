import { toFraction } from '../../../tools/formats/units.js';
import { fromMetric } from '../store/metric.js';
import type { Scope } from '../study/expression/term.js';
import type { Stage } from '../study/stage.js';
import type { Point } from '../study/values.js';
import type { RequestResult, StageResult } from './summary.js';

type Results = Readonly<Record<string, StageResult>>;

const positions = new WeakMap<Stage, Array<[string, Map<unknown, number>]>>();

/** The result of the member that has these values of the stage's axes. */
function memberResult(stage: Stage, result: StageResult, member: Point): RequestResult | undefined {
  let axes = positions.get(stage);
  if (!axes) {
    axes = [...stage.axes].map(([axis, { values = [] }]) => [
      axis,
      new Map(values.map((value, index) => [value, index])),
    ]);
    positions.set(stage, axes);
  }
  let index = 0;
  for (const [axis, values] of axes) index = index * values.size + (values.get(member[axis]) ?? NaN);
  return result.members?.[index];
}

/** What expressions read for one candidate. */
export function scopeOf(
  stages: ReadonlyMap<string, Stage>,
  values: Point,
  own: Results,
  baseline: Results = {},
): Scope {
  return {
    values,
    member: {},
    metric(name, metric, member, ofBaseline) {
      const [stage, result] = [stages.get(name), (ofBaseline ? baseline : own)[name]];
      const value = fromMetric(
        (stage && result?.members ? memberResult(stage, result, member) : result)?.metrics[metric],
      );
      return value === undefined ? undefined : toFraction(value);
    },
  };
}
