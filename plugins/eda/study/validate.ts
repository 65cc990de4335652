import { z } from 'zod';
import type { Path } from './document.js';
import { suggest } from './errors.js';

export interface Problem {
  path: Path;
  message: string;
  part: 'key' | 'value';
}

type Issue = z.core.$ZodIssue;

const TYPE_WORDS: Record<string, string> = {
  string: 'text',
  array: 'a list',
  tuple: 'a list',
  object: 'a mapping',
  record: 'a mapping',
  int: 'a whole number',
  bigint: 'a number',
  number: 'a number',
  boolean: 'true or false',
};

/** The keys that a schema accepts at its top. */
export function keysOf(schema: z.core.$ZodType): string[] {
  const { def } = (schema as z.core.$ZodTypes)._zod;
  if (def.type === 'object') return Object.keys(def.shape);
  if (def.type === 'union') return def.options.flatMap(keysOf);
  if (def.type === 'pipe') return [...keysOf(def.in), ...keysOf(def.out)];
  return 'innerType' in def ? keysOf(def.innerType) : [];
}

/** The value, or the one problem that is most worth telling. `siblings` are keys that another schema takes. */
export function validate<Output>(
  schema: z.ZodType<Output>,
  value: unknown,
  siblings: readonly string[] = [],
): { data: Output } | { problem: Problem } {
  const result = schema.safeParse(value, {
    reportInput: true,
    // Most schemas are used once, which does not repay compiling them.
    jitless: true,
    error: (issue) => {
      if (issue.code !== 'unrecognized_keys' || !issue.inst) return undefined;
      const [key = ''] = issue.keys;
      const valid = [...keysOf(issue.inst as z.core.$ZodType), ...(issue.input === value ? siblings : [])];
      return `unknown key "${key}". ${suggest(key, valid)}`;
    },
  });
  return result.success ? { data: result.data } : { problem: describe(result.error.issues, []) };
}

function isWrongType(issues: readonly Issue[]): boolean {
  const [issue] = issues;
  if (issue?.path.length !== 0) return false;
  return issue.code === 'invalid_union' ? issue.errors.every(isWrongType) : issue.code === 'invalid_type';
}

function expectedTypes(issue: Issue): string[] {
  if (issue.code === 'invalid_union') return issue.errors.flatMap((branch) => branch.flatMap(expectedTypes));
  return issue.code === 'invalid_type' ? [TYPE_WORDS[issue.expected] ?? issue.expected] : [];
}

function describe(issues: readonly Issue[], parent: Path): Problem {
  // A misspelt key also makes the right one missing; the misspelling is the cause.
  const issue = issues.find(({ code }) => code === 'unrecognized_keys') ?? (issues[0] as Issue);
  const path = [...parent, ...issue.path];
  const key = path.findLast((step) => typeof step === 'string');
  const name = key ?? 'this';
  const at = (message: string): Problem => ({ path, message, part: 'value' });
  if (issue.code === 'unrecognized_keys')
    return { path: [...path, issue.keys[0] ?? ''], message: issue.message, part: 'key' };
  if (issue.code === 'invalid_key') return { path, message: issue.issues[0]?.message ?? issue.message, part: 'key' };
  if (issue.code === 'invalid_union') {
    const [closest] = issue.errors.filter((branch) => !isWrongType(branch)).sort((a, b) => a.length - b.length);
    if (closest) return describe(closest, path);
    if (issue.errors.length === 0) return at(`${name}: ${issue.message}`);
  }
  if (issue.code === 'invalid_union' || issue.code === 'invalid_type' || issue.code === 'invalid_value') {
    if (issue.input === undefined) return at(`"${name}" is missing`);
    if (issue.code === 'invalid_value') {
      const given = String(issue.input);
      return at(`${name} cannot be "${given}". ${suggest(given, issue.values.map(String))}`);
    }
    if (issue.message.startsWith('Invalid input')) {
      return at(`${name} must be ${[...new Set(expectedTypes(issue))].join(' or ')}`);
    }
  }
  return at(key === undefined ? issue.message : `${key}: ${issue.message}`);
}
