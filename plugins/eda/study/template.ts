import type { z } from 'zod';
import { scalarText } from '../../../tools/options.js';
import { StageFailure } from '../../../tools/tool.js';
import type { Path, StudyDocument } from './document.js';
import { suggest, type UserError } from './errors.js';
import { validate, type Problem } from './validate.js';
import { identity, type Parameter, type Point } from './values.js';

const REFERENCE = /\$\$|\$(?:\{((?:env\.)?[A-Za-z_]\w*)\}|((?:env\.)?[A-Za-z_]\w*))/g;

export interface TemplateContext {
  document: StudyDocument;
  /** Where the options stand in the study. */
  path: Path;
  /** What `$name` can be. */
  names: ReadonlyMap<string, Parameter>;
  env: NodeJS.ProcessEnv;
  /** Whether the text at this path within the options is left as written. */
  isVerbatim(path: Path): boolean;
  /** Valid keys that another schema takes, for suggestions. */
  siblings?: readonly string[];
}

/** Options in which `$name` and `$env.NAME` stand, and their schema. */
export class Template<Options> {
  /** The parameters and axes that it reads. */
  readonly names = new Set<string>();
  readonly variables = new Map<string, string>();
  /** A variable is not set. That is an error only for a run that comes to need these options. */
  unset?: UserError;
  /** The places that want `5ns` and not `5` of a parameter in ns. */
  private readonly withUnit = new Set<string>();
  private readonly resolved = new Map<string, Options>();

  constructor(
    private readonly written: unknown,
    private readonly schema: z.ZodType<Options>,
    private readonly context: TemplateContext,
  ) {
    this.expand(written, [], (name, path) => this.note(name, path));
  }

  /** Resolves at a first point, where a problem is one of the study file. Undefined if an unset variable prevents it. */
  check(point: Point): Options | undefined {
    const result = this.attempt(point);
    if ('data' in result) return result.data;
    if (this.unset) return undefined;
    const { path, message, part } = result.problem;
    throw this.context.document.error([...this.context.path, ...path], message, part);
  }

  resolve(point: Point): Options {
    let key = '';
    for (const name of this.names) key += `${identity(point[name])},`;
    const known = this.resolved.get(key);
    if (known !== undefined) return known;
    const result = this.attempt(point);
    if ('problem' in result) throw new StageFailure('invalid-request', result.problem.message);
    if (this.resolved.size < 1_000) this.resolved.set(key, result.data);
    return result.data;
  }

  private attempt(point: Point): { data: Options } | { problem: Problem } {
    const measured: Path[] = [];
    const value = this.expand(this.written, [], (name, path, whole) => {
      if (name.startsWith('env.')) return this.variables.get(name.slice(4)) ?? `$${name}`;
      const [given = '', unit] = [point[name], this.context.names.get(name)?.unit];
      if (!whole) return scalarText(given);
      if (unit !== undefined && this.withUnit.has(path.join('\0'))) return scalarText(given) + unit;
      if (unit !== undefined) measured.push(path);
      return given;
    });
    const result = validate(this.schema, value, this.context.siblings);
    if ('data' in result) return result;
    const culprit = measured.find((path) => result.problem.path.every((step, index) => path[index] === step));
    if (!culprit) return result;
    this.withUnit.add(culprit.join('\0'));
    const retried = this.attempt(point);
    if ('problem' in retried && retried.problem.path.join() === result.problem.path.join()) {
      this.withUnit.delete(culprit.join('\0'));
    }
    return retried;
  }

  private note(name: string, path: Path): string {
    const { document, names, env } = this.context;
    const error = (message: string): UserError => document.error([...this.context.path, ...path], message);
    if (name.startsWith('env.')) {
      const value = env[name.slice(4)];
      if (value) this.variables.set(name.slice(4), value);
      else this.unset ??= error(`the environment variable ${name.slice(4)} is not set`);
    } else if (names.has(name)) this.names.add(name);
    else {
      const help = env[name] === undefined ? suggest(name, names.keys()) : `The environment's is $env.${name}.`;
      throw error(`unknown parameter "${name}". ${help} Write $$ for a dollar sign.`);
    }
    return '';
  }

  private expand(value: unknown, path: Path, read: (name: string, path: Path, whole: boolean) => unknown): unknown {
    if (this.context.isVerbatim(path)) return value;
    if (Array.isArray(value)) return value.map((item, index) => this.expand(item, [...path, index], read));
    if (typeof value === 'object' && value !== null) {
      return Object.fromEntries(
        Object.entries(value).map(([key, item]) => [key, this.expand(item, [...path, key], read)]),
      );
    }
    if (typeof value !== 'string') return value;
    const [first] = value.matchAll(REFERENCE);
    const only = first?.[0] === value ? (first[1] ?? first[2]) : undefined;
    if (only) return read(only, path, true);
    return value.replace(REFERENCE, (_, braced?: string, bare?: string) => {
      const name = braced ?? bare;
      return name === undefined ? '$' : String(read(name, path, false));
    });
  }
}
