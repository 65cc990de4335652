import { expect, type TestContext } from 'vitest';
import { requires } from './system.js';
import type { Workspace } from './workspace.js';

/** A value that would break a script, a command line or a string literal in which it is not data. */
export const AWKWARD = `a "b" 'c'; $(touch x) \`y\` \\ $z #`;

/**
 * One run of a study with real tools, for all the tests that ask for it. `result(stage, ...values)` is a stage's
 * result, or that of its member with these values of `each`.
 */
export function sharedRun(needs: string[], create: () => Workspace) {
  let started: ReturnType<Workspace['screen']> | undefined;
  return async (context: TestContext) => {
    requires(context, 'bwrap', ...needs);
    const run = await (started ??= create().screen());
    const result = (stage: string, ...values: unknown[]) =>
      values.length === 0
        ? run.stage(stage)
        : run.stage(stage).members.find(({ each }) => String(Object.values(each)) === String(values));
    const record = (stage: string, ...values: unknown[]) =>
      run.records.find(({ id }) => id === result(stage, ...values).attempt);
    return { result, record };
  };
}

/** What a result with this outcome and reason matches. */
export function ended(outcome: string, reason: string) {
  return { outcome, reason: expect.stringContaining(reason) };
}

/** Text as the value of a parameter or an option in YAML, where `$$` is a dollar. */
export function yamlText(text: string) {
  return JSON.stringify(text.split('$').join('$$'));
}
