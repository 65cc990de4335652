import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { isClean, type StageResult } from '../harness/summary.js';
import { bind, plan, screen } from '../library/screen.js';
import { openStudy } from '../library/studies.js';
import { PLUGIN, type WorkspaceOptions } from '../library/workspace.js';
import { isReturn } from '../store/record.js';
import { UserError } from '../study/errors.js';
import type { Trace } from './traces.js';

export const PACKAGE = dirname(createRequire(import.meta.url).resolve('nx-eda/package.json'));

const TASKS = 'evaluation/tasks';
const CELLS = 'studies/study/lib/teaching.lib';

const entries = (): import('node:fs').Dirent[] => readdirSync(join(PACKAGE, TASKS), { withFileTypes: true });

export function listTasks(): string[] {
  return entries().flatMap((entry) => (entry.isDirectory() ? [entry.name] : []));
}

/** One run's own copy of a task: a workspace that holds no answer, and no return of another run. */
export interface Task {
  id: string;
  goal: string;
  folder: string;
  /** From `folder`: all that the task has, and the one file that an agent may change. */
  files: string[];
  design: string;
  /** The design as the agent finds it. */
  start: string;
  options: WorkspaceOptions;
}

export async function setUp(id: string, root: string): Promise<Task> {
  const shared = entries().flatMap((entry) => (entry.isFile() ? [`../${entry.name}`] : []));
  const files = [...readdirSync(join(PACKAGE, TASKS, id)), ...shared, `../../../${CELLS}`];
  const folder = join(root, TASKS, id);
  mkdirSync(folder, { recursive: true });
  for (const file of files) cpSync(join(PACKAGE, TASKS, id, file), join(folder, file));
  const site = { studies: [TASKS], isolation: 'bubblewrap' };
  writeFileSync(join(root, 'nx.json'), JSON.stringify({ plugins: [{ plugin: PLUGIN, options: site }] }));
  // A site's settings, such as a shared cache, would make runs unlike each other.
  const options = { cwd: root, env: { PATH: process.env.PATH } };
  const { study } = await openStudy(id, 'screen', options);
  if (study.views.size > 0) await bind(id, options);
  const [problem] = (await plan(id, options)).problems;
  if (problem) throw ungradable(id, problem.reason);
  const design = files.find((file) => file.startsWith('design.')) ?? '';
  const start = readFileSync(join(folder, design), 'utf8');
  return { id, goal: study.description ?? '', folder, files, design, start, options };
}

function ungradable(id: string, reason = ''): UserError {
  return new UserError(`${id} cannot be graded on this machine: ${reason}`);
}

async function stagesFor(task: Task, text: string, signal: AbortSignal): Promise<Record<string, StageResult>> {
  writeFileSync(join(task.folder, task.design), text);
  return (await screen(task.id, { ...task.options, signal })).candidates[0]?.stages ?? {};
}

/** Runs the task's study on an answer. A fault of the machine is an error, never a failed answer. */
export async function grade(task: Task, answer: string, signal: AbortSignal): Promise<Trace['grade']> {
  const stages = await stagesFor(task, answer, signal);
  const results = Object.values(stages);
  if (results.some(({ outcome }) => !isReturn(outcome))) {
    // The design that the task starts from comes through every stage, so if that does not, the answer is not to blame.
    const control = Object.values(await stagesFor(task, task.start, signal));
    const fault =
      results.find(({ outcome }) => outcome === 'infrastructure-failure') ??
      control.find(({ outcome }) => !isReturn(outcome));
    if (fault && !signal.aborted) throw ungradable(task.id, fault.reason);
  }
  const passes = (stage?: StageResult): boolean => stage !== undefined && isClean(stage);
  const reasons = Object.entries(stages).flatMap(([name, { reason }]) => (reason ? [`${name}: ${reason}`] : []));
  return { feasible: passes(stages.behaviour), structural_pass: passes(stages.structure), reasons };
}
