import { toFraction } from '../../../tools/formats/units.js';
import { fromMetric } from '../store/metric.js';
import type { Scope } from '../study/expression/term.js';
import { pairedMembers } from '../study/members.js';
import type { Stage } from '../study/stage.js';
import type { Point } from '../study/values.js';
import type { StageResult } from './summary.js';

type Results = Readonly<Record<string, StageResult>>;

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
        (stage && result?.members ? result.members[pairedMembers(stage, member)[0] ?? -1] : result)?.metrics[metric],
      );
      return value === undefined ? undefined : toFraction(value);
    },
  };
}
