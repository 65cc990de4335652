import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { suggest, UserError } from '../study/errors.js';
import { readUserFile } from '../study/limits.js';
import { validate } from '../study/validate.js';

const QUARANTINE = 'QUARANTINED';
const LARGEST_TRACE = 32 << 20;

/** It becomes part of a file's name and of a table. */
export const label = z.string().regex(/^\w[\w.:+-]{0,63}$/, 'a name has up to 64 letters, digits and _ . : + -');

const count = z.int().nonnegative();

const traceSchema = z.object({
  format: z.literal(1),
  batch: label,
  task_id: label,
  /** The surface. */
  config: label,
  agent: label,
  scripted: z.boolean(),
  run_ix: count,
  passed: z.boolean(),
  grade: z.object({ feasible: z.boolean(), structural_pass: z.boolean(), reasons: z.array(z.string()) }),
  agent_exit: z.union([z.number(), z.string()]),
  wall_seconds: z.number().nonnegative(),
  tool_calls_total: count,
  tool_calls_by_fn: z.record(z.string(), count),
  bytes_read: count,
  started: z.string(),
  version: z.string(),
  answer: z.string(),
});

export type Trace = z.infer<typeof traceSchema>;
export type Run = Omit<Trace, 'format' | 'batch' | 'run_ix'>;

/** Stores a run under the first free `run_ix`, so that no trace is ever replaced. */
export function addTrace(folder: string, batch: string, run: Run, output: Buffer): Trace {
  mkdirSync(join(folder, batch), { recursive: true });
  for (let index = 0; ; index++) {
    const trace: Trace = { format: 1, batch, run_ix: index, ...run };
    const stem = join(folder, batch, [run.task_id, run.config, encodeURIComponent(run.agent), index].join('.'));
    try {
      writeFileSync(`${stem}.json`, `${JSON.stringify(trace, undefined, 1)}\n`, { flag: 'wx' });
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'EEXIST') continue;
      throw error;
    }
    if (output.length > 0) writeFileSync(`${stem}.log`, output);
    return trace;
  }
}

export function listBatches(folder: string): string[] {
  if (!existsSync(folder)) throw new UserError(`there are no traces in ${folder}`);
  const entries = readdirSync(folder, { withFileTypes: true });
  return entries.flatMap((entry) => (entry.isDirectory() && !entry.name.startsWith('.') ? [entry.name] : [])).sort();
}

export function requireBatch(folder: string, batch: string): void {
  const batches = listBatches(folder);
  if (!batches.includes(batch)) throw new UserError(`there is no batch "${batch}". ${suggest(batch, batches)}`);
}

export function quarantine(folder: string, batch: string, reason: string): void {
  requireBatch(folder, batch);
  writeFileSync(join(folder, batch, QUARANTINE), `${reason}\n`, { flag: 'a' });
}

/** Undefined for a batch that counts. */
export function quarantineReason(folder: string, batch: string): string | undefined {
  const path = join(folder, batch, QUARANTINE);
  return existsSync(path) ? readUserFile(path, path, LARGEST_TRACE).trim() : undefined;
}

export function readTraces(folder: string, batch: string): Trace[] {
  const seen = new Map<string, string>();
  const names = readdirSync(join(folder, batch)).filter((name) => /^[^.].*\.json$/.test(name));
  return names.sort().map((name) => {
    const path = join(folder, batch, name);
    const trace = readTrace(path);
    if (trace.batch !== batch) throw new UserError(`${path} belongs to the batch "${trace.batch}"`);
    const run = JSON.stringify([trace.task_id, trace.config, trace.agent, trace.run_ix]);
    if (seen.has(run)) throw new UserError(`${path} and ${seen.get(run)} are traces of the same run`);
    seen.set(run, path);
    return trace;
  });
}

function readTrace(path: string): Trace {
  const text = readUserFile(path, path, LARGEST_TRACE);
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (error) {
    throw new UserError(`${path} is not JSON: ${(error as Error).message}`);
  }
  const checked = validate(traceSchema, json);
  if ('problem' in checked) throw new UserError(`${path}: ${checked.problem.message}`);
  return checked.data;
}
