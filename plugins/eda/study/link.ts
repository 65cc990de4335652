import { scalarText } from '../../../tools/options.js';
import type { MetricSpec } from '../../../tools/tool.js';
import type { Path, StudyDocument } from './document.js';
import { compileExpression, type Expression, type Vocabulary } from './expression/compile.js';
import type { StudySpec } from './schema.js';
import type { Draft, Stage } from './stage.js';
import type { Fail } from './values.js';

export function expressionsOf(stage: Stage): Expression[] {
  return [...stage.when, ...stage.limits, ...stage.formulas.values(), ...(stage.run?.repeats.when ?? [])];
}

/** The parameters and axes that a stage's requests depend on. */
export function namesInRequests({ run }: Stage): string[] {
  return run ? [...new Set([...run.params, ...run.options.names, ...run.common.names])] : [];
}

/** Compiles the stages' expressions, and returns the stages in an order in which they can run. */
export function linkStages(
  drafts: readonly Draft[],
  spec: StudySpec,
  vocabulary: Vocabulary,
  document: StudyDocument,
): Stage[] {
  const at =
    (stage: Stage, ...path: Path): Fail =>
    (message) =>
      document.error(['stages', stage.name, ...path], message);
  // A formula without a unit takes that of its value, which others must know. So find the order first, and compile in it.
  for (const draft of drafts) findDependencies(draft, spec, vocabulary);
  const ordered = inOrder(drafts, (stage, cycle) => at(stage)(`stages wait for each other: ${cycle.join(' → ')}`));
  for (const draft of ordered) {
    const { stage } = draft;
    compileFormulas(draft, vocabulary, (...path) => at(stage, ...path));
    const before = { ...vocabulary, own: { name: stage.name, axes: stage.axes, metrics: {} } };
    const afterwards = { ...vocabulary, own: stage };
    const { when = [], limits = [] } = spec.stages[stage.name] ?? {};
    stage.when = when.map((text, index) => compileExpression(text, before, at(stage, 'when', index)));
    stage.limits = limits.map((text, index) => compileExpression(text, afterwards, at(stage, 'limits', index)));
    if (stage.run) {
      stage.run.repeats.when = draft.repeatWhen.map((text, index) =>
        compileExpression(text, before, at(stage, 'repeats', 'when', index)),
      );
    }
    const others = (expressions: Iterable<Expression>): string[] =>
      [...expressions].flatMap(({ stages }) => [...stages]).filter((name) => name !== stage.name);
    stage.requires = [...new Set([...stage.requires, ...others(stage.formulas.values())])];
    stage.after = [...new Set([...stage.requires, ...others(expressionsOf(stage))])];
    stage.afterBaseline = [...new Set(expressionsOf(stage).flatMap(({ baselineStages }) => [...baselineStages]))];
    const early = [...stage.when, ...stage.formulas.values()].find(({ baselineStages }) =>
      baselineStages.has(stage.name),
    );
    if (early) throw at(stage)(`${early.text} reads this stage's own result for the baseline before there is one`);
    checkAxes(
      stage,
      ordered.map((other) => other.stage),
      (...path) => at(stage, ...path),
    );
  }
  return ordered.map(({ stage }) => stage);
}

/** Sets `after` to the stages that the text of its expressions names, which is enough to order them. */
function findDependencies({ stage, formulas, repeatWhen }: Draft, spec: StudySpec, { stages }: Vocabulary): void {
  const { when = [], limits = [] } = spec.stages[stage.name] ?? {};
  const values = Object.values(formulas).map((computed) => (typeof computed === 'string' ? computed : computed.value));
  const text = [...when, ...limits, ...repeatWhen, ...values].join(' ').replace(/'[^']*'|"[^"]*"/g, '');
  const isRead = (name: string): boolean => {
    const longer = [...stages.keys()].filter((other) => other.endsWith(`-${name}`));
    const remaining = longer.reduce((rest, other) => rest.replaceAll(`${other}.`, ' '), text);
    return new RegExp(`(?<!\\w)${name}\\.[A-Za-z_]`).test(remaining);
  };
  stage.after = [
    ...stage.requires,
    ...[...stages.keys()].filter((name) => name !== stage.name && text.includes(name) && isRead(name)),
  ];
}

function inOrder(drafts: readonly Draft[], cycleError: (stage: Stage, cycle: string[]) => Error): Draft[] {
  const byName = new Map(drafts.map((draft) => [draft.stage.name, draft]));
  const ordered = new Set<Draft>();
  const visit = (name: string, trail: string[]): void => {
    const draft = byName.get(name);
    if (!draft || ordered.has(draft)) return;
    if (trail.includes(name)) throw cycleError(draft.stage, [...trail.slice(trail.indexOf(name)), name]);
    for (const earlier of draft.stage.after) visit(earlier, [...trail, name]);
    ordered.add(draft);
  };
  for (const name of byName.keys()) visit(name, []);
  return [...ordered];
}

function compileFormulas({ stage, formulas }: Draft, vocabulary: Vocabulary, at: (...path: Path) => Fail): void {
  const earlier: Record<string, MetricSpec> = {};
  for (const [name, computed] of Object.entries(formulas)) {
    const { value, unit, better } =
      typeof computed === 'string' ? { value: computed, unit: undefined, better: undefined } : computed;
    const fail = at('metrics', name, 'value');
    const own = { name: stage.name, axes: stage.axes, metrics: { ...earlier } };
    const expression = compileExpression(value, { ...vocabulary, own }, fail, unit);
    if (expression.unit && !expression.unitName && !expression.fitted) throw fail(`say in which \`unit\` ${name} is`);
    stage.formulas.set(name, expression);
    earlier[name] = { unit: unit ?? (expression.fitted ? undefined : expression.unitName), better };
  }
  stage.metrics = { ...stage.metrics, ...earlier };
}

function checkAxes(stage: Stage, stages: readonly Stage[], at: (...path: Path) => Fail): void {
  const read = new Set([...namesInRequests(stage), ...expressionsOf(stage).flatMap(({ names }) => [...names])]);
  for (const [axis, { values = [] }] of stage.axes) {
    const partners = stages.filter(({ name, axes }) => stage.after.includes(name) && axes.has(axis));
    for (const partner of partners) {
      const lacking = values.find((value) => !partner.axes.get(axis)?.values?.includes(value));
      if (lacking !== undefined)
        throw at('each', axis)(`${partner.name} has no member with ${axis} = ${scalarText(lacking)} to pair with`);
    }
    if (partners.length === 0 && !read.has(axis))
      throw at('each', axis)(`nothing in ${stage.name} uses ${axis}, so its members would be all alike`);
  }
}
