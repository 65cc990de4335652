import { resolve } from 'node:path';
import { z } from 'zod';
import { positiveQuantity } from '../../../tools/options.js';
import type { Agent } from '../evaluation/run.js';
import { buildTables, formatTables } from '../evaluation/tables.js';
import { addTrace, label, quarantine, quarantineReason, type Trace } from '../evaluation/traces.js';
import { UserError } from '../study/errors.js';
import { validate } from '../study/validate.js';
import { interruptible } from './interruption.js';
import { PASSED, print, printResult } from './output.js';

export interface EvaluationFlags {
  json?: boolean;
  traces: string;
}

const DAY_MS = 86_400_000;

/** A failed task is a result, so it does not change the exit code. */
export async function runCommand(command: string[], { json, traces, ...flags }: EvaluationFlags): Promise<number> {
  const [{ runTask, scriptedAgent, SCRIPTS }, { listTasks }] = await Promise.all([
    import('../evaluation/run.js'),
    import('../evaluation/tasks.js'),
  ]);
  const checked = validate(
    z.object({
      batch: label,
      agent: label.refine((name) => !name.startsWith('scripted:'), 'that name is for scripted agents').optional(),
      scripted: z.enum(SCRIPTS).optional(),
      surface: z.array(z.enum(['study', 'naive'])).default(['study', 'naive']),
      task: z.array(z.enum(listTasks())).default(listTasks),
      runs: z.coerce.number().int().positive().default(1),
      timeout: positiveQuantity('ms')
        .refine((ms) => ms <= DAY_MS, 'must be at most 24h')
        .default(1_200_000),
    }),
    flags,
  );
  if ('problem' in checked) throw new UserError(checked.problem.message);
  const { batch, agent: name, scripted, surface, task, runs, timeout } = checked.data;
  let agent: Agent;
  if (scripted && !name && command.length === 0) agent = scriptedAgent(scripted);
  else if (!scripted && name && command.length > 0) {
    // The agent starts in a folder of its own.
    const words = command.map((word, index) => (index === 0 && word.includes('/') ? resolve(word) : word));
    agent = { label: name, scripted: false, command: () => words };
  } else throw new UserError('give either --agent NAME -- COMMAND, or --scripted ANSWER');
  if (quarantineReason(traces, batch) !== undefined)
    throw new UserError(`the batch "${batch}" is quarantined. Give new runs a new batch.`);

  const planned = Array.from({ length: runs }, () => task.flatMap((id) => surface.map((config) => ({ id, config }))));
  return interruptible(async (signal) => {
    const added: Trace[] = [];
    for (const { id, config } of planned.flat()) {
      const { run, output } = await runTask(id, { agent, config, timeoutMs: timeout, signal });
      if (signal.aborted) break;
      added.push(addTrace(traces, batch, run, output));
      const ending = run.agent_exit === 0 ? '' : ` (agent ended with ${run.agent_exit})`;
      if (!json) await print(`${id}, ${config}: ${run.passed ? 'passed' : 'failed'}${ending}`);
    }
    await printResult(added, json, () => `Traces are in ${traces}/${batch}.`);
    return PASSED;
  });
}

export async function tablesCommand({ json, traces, batch }: EvaluationFlags & { batch?: string[] }): Promise<number> {
  await printResult(buildTables(traces, batch), json, formatTables);
  return PASSED;
}

export async function quarantineCommand(
  batch: string,
  reason: string,
  { json, traces }: EvaluationFlags,
): Promise<number> {
  quarantine(traces, batch, reason);
  await printResult({ batch, reason }, json, () => `Tables now leave out ${batch}. Its traces are kept.`);
  return PASSED;
}
