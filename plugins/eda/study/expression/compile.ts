import type Fraction from 'fraction.js';
import { cached } from '../../../../cache/cached.js';
import { parseUnit, sameKind, toFraction, UNIT_NAMES } from '../../../../tools/formats/units.js';
import type { Metrics } from '../../../../tools/tool.js';
import { suggest } from '../errors.js';
import { combinations, identity, type Fail, type Parameter } from '../values.js';
import { AGGREGATES, call, weightedMean } from './functions.js';
import { binary, unary } from './operators.js';
import { parseExpression, type Node } from './parse.js';
import { align, ArithmeticError, asNumber, asTruth, BARE_NUMBER, describeUnit, rescale, unitOf } from './term.js';
import type { Result, Scope, Term } from './term.js';

type Axes = ReadonlyMap<string, Parameter>;

export interface StageOutline {
  axes: Axes;
  metrics: Metrics;
}

/** The names that an expression can read. */
export interface Vocabulary {
  parameters: ReadonlyMap<string, Parameter>;
  stages: ReadonlyMap<string, StageOutline>;
  hasBaseline: boolean;
  /** The stage in which it stands. A bare name may be one of `metrics`. */
  own?: StageOutline & { name: string };
}

export interface Expression extends Term {
  text: string;
  /** Parameters and axes. */
  names: ReadonlySet<string>;
  stages: ReadonlySet<string>;
  baselineStages: ReadonlySet<string>;
  /** Each is `STAGE.METRIC` or `baseline.STAGE.METRIC`. */
  metrics: ReadonlySet<string>;
  /** The axes that its aggregates run over. */
  over: ReadonlySet<string>;
}

/** With `unit`, the result is converted to it. */
export function compileExpression(text: string, vocabulary: Vocabulary, fail: Fail, unit?: string): Expression {
  const compiler = new Compiler(vocabulary, fail);
  let term: Term;
  try {
    const node = parseExpression(text, new Set(vocabulary.stages.keys()), fail);
    term = compiler.compile(node, vocabulary.own?.axes ?? new Map());
  } catch (error) {
    throw error instanceof ArithmeticError ? fail(error.message) : error;
  }
  if (unit !== undefined) term = compiler.convert(term, unit);
  const { names, stages, baselineStages, metrics, over } = compiler;
  return { ...term, text, names, stages, baselineStages, metrics, over };
}

/** Whether a gate, limit or exclusion holds. Undefined if it reads an unreported metric. */
export function holds(condition: Expression, scope: Scope): boolean | undefined {
  const result = condition.evaluate(scope);
  return result === undefined ? undefined : asTruth(result);
}

class Compiler {
  readonly names = new Set<string>();
  readonly stages = new Set<string>();
  readonly baselineStages = new Set<string>();
  readonly metrics = new Set<string>();
  readonly over = new Set<string>();
  private readonly constants: Fraction[] = [];

  constructor(
    private readonly vocabulary: Vocabulary,
    private readonly fail: Fail,
  ) {}

  compile(node: Node, axes: Axes): Term {
    const compile = (part: Node): Term => this.compile(part, axes);
    switch (node.type) {
      case 'Quantity':
        return this.quantity(node);
      case 'Name':
        return this.name(node.parts, axes);
      case 'Literal':
        return { evaluate: () => node.value ?? undefined };
      case 'UnaryExpression':
        return unary(node.operator, compile(node.argument), this.fail);
      case 'BinaryExpression':
        // Mathematics reads this as -(x ** 2), and Verilog as (-x) ** 2.
        if (node.operator === '**' && node.left.type === 'UnaryExpression') {
          throw this.fail('a sign before a power is ambiguous. Write -(x ** 2) or pow(-x, 2).');
        }
        return binary(node.operator, compile(node.left), compile(node.right), this.fail);
      case 'ConditionalExpression':
        return this.choice(compile(node.test), [compile(node.consequent), compile(node.alternate)]);
      case 'CallExpression': {
        const name = node.callee.type === 'Name' ? node.callee.parts.join('.') : '';
        const overMembers = node.arguments.length === (name === 'weighted' ? 2 : AGGREGATES.has(name) ? 1 : -1);
        return overMembers
          ? this.aggregate(name, node.arguments, axes)
          : call(name, node.arguments.map(compile), this.fail);
      }
      default:
        throw this.fail(
          'this is not one expression. Join conditions with && or ||, and write a unit without a space: 3W.',
        );
    }
  }

  convert(term: Term, name: string): Term {
    const { unit } = unitOf(name);
    if (!term.unit) return { ...term, ...unitOf(name) };
    if (!unit || !sameKind(term.unit, unit)) {
      // A fit's coefficients carry the units. But in `8 * fmax` as GB/s or GOPS, the prefix of MHz would be lost.
      const { dimensions } = term.unit;
      const related = unit ? Object.keys(unit.dimensions).some((base) => base in dimensions) : (dimensions.s ?? 0) < 0;
      if (term.fitted && !related) return { ...term, ...unitOf(name) };
      const help = 'Multiply or divide by a quantity to say how, as in `fmax / 1GHz` or `8B * fmax`.';
      throw this.fail(`this value is in ${describeUnit(term)}, which does not convert to ${name}. ${help}`);
    }
    const factor = term.unit.scale.div(unit.scale);
    if (!factor.equals(1) && term.assumed) throw this.fail(BARE_NUMBER);
    if (!factor.equals(1) && this.constants.some((value) => value.equals(factor) || value.mul(factor).equals(1))) {
      throw this.fail(
        `the value is converted to ${name} for you, so its own factor would convert it twice. Leave that out.`,
      );
    }
    return { ...rescale(term, unit), ...unitOf(name) };
  }

  private quantity({ magnitude, unit, raw }: Extract<Node, { type: 'Quantity' }>): Term {
    if (unit === undefined) {
      this.constants.push(magnitude);
      return { constant: true, fitted: true, evaluate: () => magnitude };
    }
    if (!parseUnit(unit)) throw this.fail(`unknown unit in ${raw}. ${suggest(unit, UNIT_NAMES)}`);
    return { ...unitOf(unit), evaluate: () => magnitude };
  }

  private choice(test: Term, branches: Term[]): Term {
    const { terms, ...unit } = align(branches, this.fail);
    return {
      ...unit,
      fitted: branches.every((branch) => branch.fitted),
      evaluate: (scope) => {
        const condition = test.evaluate(scope);
        return condition === undefined ? undefined : terms[asTruth(condition) ? 0 : 1]?.evaluate(scope);
      },
    };
  }

  private name(parts: string[], axes: Axes): Term {
    const { parameters, stages, own, hasBaseline } = this.vocabulary;
    const [first = '', second = '', third = ''] = parts;
    if (parts.length === 3 && first === 'baseline') {
      if (!hasBaseline) throw this.fail('the study has no `baseline`');
      return this.metric(second, third, axes, true);
    }
    if (parts.length === 2) return this.metric(first, second, axes, false);
    if (parts.length > 2) throw this.fail(`"${parts.join('.')}" is neither STAGE.METRIC nor baseline.STAGE.METRIC`);
    const parameter = axes.get(first) ?? parameters.get(first);
    if (own && Object.hasOwn(own.metrics, first)) {
      if (parameter)
        throw this.fail(`"${first}" is both a parameter and a metric. Write ${own.name}.${first} or rename one.`);
      return this.metric(own.name, first, axes, false);
    }
    if (!parameter) {
      const metrics = [...stages].flatMap(([stage, outline]) =>
        Object.keys(outline.metrics).map((name) => `${stage}.${name}`),
      );
      const qualified = metrics.find((name) => name.endsWith(`.${first}`));
      const valid = [...parameters.keys(), ...axes.keys(), ...Object.keys(own?.metrics ?? {})];
      const help = qualified ? `Did you mean "${qualified}"?` : `${suggest(first, valid)} Text goes in quotes.`;
      throw this.fail(`unknown name "${first}". ${help}`);
    }
    this.names.add(first);
    const isAxis = axes.has(first);
    return {
      ...unitOf(parameter.unit),
      evaluate: (scope) => {
        const value = (isAxis ? scope.member : scope.values)[first];
        return typeof value === 'number' || typeof value === 'bigint' ? toFraction(value) : value;
      },
    };
  }

  private metric(stage: string, name: string, axes: Axes, baseline: boolean): Term {
    const { stages, own } = this.vocabulary;
    const outline = stage === own?.name && !baseline ? own : stages.get(stage);
    if (!outline) throw this.fail(`unknown stage "${stage}". ${suggest(stage, stages.keys())}`);
    if (!Object.hasOwn(outline.metrics, name)) {
      throw this.fail(
        `${stage} has no metric "${name}" that can be read here. ${suggest(name, Object.keys(outline.metrics))}`,
      );
    }
    (baseline ? this.baselineStages : this.stages).add(stage);
    this.metrics.add(`${baseline ? 'baseline.' : ''}${stage}.${name}`);
    const term: Term = {
      ...unitOf(outline.metrics[name]?.unit),
      evaluate: (scope) => scope.metric(stage, name, scope.member, baseline),
    };
    const free = [...outline.axes].filter(([axis]) => !axes.has(axis));
    if (free.length === 0) return term;
    if (name === 'violations') return overMembers('sum', [term], new Map(free));
    const each = free.map(([axis]) => axis).join(' and ');
    throw this.fail(`${stage}.${name} has one value for each ${each}. Aggregate it, as in max(${stage}.${name}).`);
  }

  /** Runs over the axes that the expression's own stage lacks, or where it lacks none, over all. */
  private aggregate(name: string, nodes: Node[], axes: Axes): Term {
    const all = new Map(nodes.flatMap((node) => this.axesRead(node)));
    const lacking = [...all].filter(([axis]) => !axes.has(axis));
    const free = lacking.length > 0 ? new Map(lacking) : all;
    for (const axis of free.keys()) this.over.add(axis);
    const terms = nodes.map((node) => this.compile(node, new Map([...axes, ...free])));
    return overMembers(name, terms, free);
  }

  private axesRead(node: Node): Array<[string, Parameter]> {
    const { stages, own } = this.vocabulary;
    if (node.type !== 'Name') {
      const children = Object.values(node).flat() as unknown[];
      const isNode = (child: unknown): child is Node => typeof child === 'object' && child !== null && 'type' in child;
      return children.filter(isNode).flatMap((child) => this.axesRead(child));
    }
    const stage = node.parts.at(-2);
    const ownMetric = own && Object.hasOwn(own.metrics, node.parts[0] ?? '') ? own : undefined;
    return [...((stage === undefined ? ownMetric : stages.get(stage))?.axes ?? [])];
  }
}

function overMembers(name: string, terms: Term[], axes: Axes): Term {
  const members = [...combinations(axes)];
  const compute = (scope: Scope): Result => {
    const columns: Fraction[][] = [];
    for (const term of terms) {
      const column = members.map((member) => term.evaluate({ ...scope, member: { ...scope.member, ...member } }));
      if (!column.every((value) => value !== undefined)) return undefined;
      columns.push(column.map(asNumber));
    }
    const [values = [], weights = []] = columns;
    return AGGREGATES.get(name)?.(values) ?? weightedMean(values, weights);
  };
  const evaluate = (scope: Scope): Result => {
    if (!scope.aggregates) return compute(scope);
    const fixed = Object.entries(scope.member).flatMap(([axis, value]) => (axes.has(axis) ? [] : identity(value)));
    const known = cached(scope.aggregates, compute, () => new Map<string, Result>());
    return cached(known, fixed.join(), () => compute(scope));
  };
  return { ...terms[0], constant: false, evaluate };
}
