import { toNearest } from '../../../tools/formats/units.js';
import { fromMetric, toMetric, toValues } from '../store/metric.js';
import { isReturn, type Metric, type Outcome } from '../store/record.js';
import { holds, type Expression } from '../study/expression/compile.js';
import { ArithmeticError, asNumber, type Scope } from '../study/expression/term.js';
import type { Stage } from '../study/stage.js';
import type { Answer } from './answer.js';
import type { RequestResult, StageResult } from './summary.js';

/** From the best to the worst. A stage with `each` has the worst of its members'. */
const SEVERITY: readonly Outcome[] = [
  'complete',
  'formal',
  'gated',
  'violation',
  'blocked',
  'over-budget',
  'cancelled',
  'timed-out',
  'unconfirmed',
  'infrastructure-failure',
  'parser-failure',
  'incomplete',
  'tool-failure',
  'setup-failure',
  'invalid-request',
];

/** The value of a formula or an objective. Throws `ArithmeticError`. */
export function evaluateMetric(expression: Expression, scope: Scope, unit: string | undefined): Metric {
  const value = expression.evaluate(scope);
  return toMetric(value === undefined ? undefined : toNearest(asNumber(value)), unit);
}

/** Fills one metric of all members after another, so that a formula can read and aggregate those before it. */
export function computeFormulas(stage: Stage, members: ReadonlyArray<[Scope, RequestResult]>): void {
  for (const [name, expression] of stage.formulas) {
    const { unit } = stage.metrics[name] ?? {};
    for (const [scope, result] of members) {
      try {
        result.metrics[name] = evaluateMetric(expression, scope, unit);
      } catch (error) {
        if (!(error instanceof ArithmeticError)) throw error;
        result.metrics[name] = toMetric(undefined, unit);
        if (result.outcome === 'complete')
          [result.outcome, result.reason] = ['incomplete', `${name}: ${error.message}`];
      }
    }
  }
  for (const [, { metrics, outcome }] of members)
    metrics.violations = toMetric(outcome === 'complete' ? 0 : undefined, undefined);
}

/** Limits are no part of a record: they are applied anew in each run. */
export function applyLimits(stage: Stage, scope: Scope, result: RequestResult): RequestResult {
  if (!isReturn(result.outcome)) return result;
  const before = Number(fromMetric(result.metrics.violations) ?? 0);
  const broken: string[] = [];
  for (const limit of stage.limits) {
    let problem = 'a metric that it reads is unreported';
    try {
      const kept = holds(limit, scope);
      if (kept === false) broken.push(`the limit ${limit.text} is broken${ownValues(limit, stage, result)}`);
      if (kept !== undefined) continue;
    } catch (error) {
      if (!(error instanceof ArithmeticError)) throw error;
      problem = error.message;
    }
    if (before === 0)
      return { ...result, outcome: 'incomplete', reason: `the limit ${limit.text} cannot be checked: ${problem}` };
  }
  if (broken.length === 0) return result;
  const metrics = { ...result.metrics, violations: { value: before + broken.length } };
  return { ...result, outcome: 'violation', reason: [result.reason ?? [], broken].flat().join('; '), metrics };
}

function ownValues({ text }: Expression, stage: Stage, { metrics }: RequestResult): string {
  const read = new Set(text.match(/(?<![\w.])(?:[\w-]+\.)?\w+/g)?.map((name) => name.replace(`${stage.name}.`, '')));
  const values = Object.entries(metrics).flatMap(([name, { value, unit }]) =>
    read.has(name) ? [`${name} is ${value}${unit ? ` ${unit}` : ''}`] : [],
  );
  return values.length > 0 ? `: ${values.join(', ')}` : '';
}

export function combineMembers(stage: Stage, results: readonly RequestResult[]): StageResult {
  if (stage.axes.size === 0) return results[0] as RequestResult;
  const rank = ({ outcome, metrics }: RequestResult): number =>
    SEVERITY.indexOf(outcome) + (outcome === 'formal' && metrics.violations?.value !== 0 ? 1.5 : 0);
  const worst = results.reduce((a, b) => (rank(b) > rank(a) ? b : a));
  const counts = results.map(({ metrics }) => fromMetric(metrics.violations));
  const violations = counts.includes(undefined)
    ? undefined
    : counts.reduce<number>((sum, count) => sum + Number(count), 0);
  const source = (['executed', 'remote', 'local'] as const).find((kind) =>
    results.some((result) => result.source === kind),
  );
  return {
    outcome: worst.outcome,
    reason: worst.reason,
    source,
    metrics: { violations: toMetric(violations, undefined) },
    members: results.map((result, index) => ({ each: toValues(stage.members[index] ?? {}), ...result })),
  };
}

type Returned = Pick<Answer, 'metrics' | 'outputs' | 'formal'>;

/** The metrics and outputs in which a repeat is unlike the first return. */
export function differences(first: Returned, again: Returned): string[] {
  const metrics = Object.keys(first.metrics).filter(
    (name) => first.metrics[name]?.value !== again.metrics[name]?.value,
  );
  const outputs = Object.keys({ ...first.outputs, ...again.outputs }).filter(
    (name) => first.outputs[name]?.digest !== again.outputs[name]?.digest,
  );
  return [...metrics, ...outputs, ...(first.formal?.result === again.formal?.result ? [] : ['formal result'])];
}
