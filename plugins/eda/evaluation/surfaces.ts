import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { Refusal } from '../experiment/refusal.js';
import { createExperiment } from '../library/experiments.js';
import { screen } from '../library/screen.js';
import { Desk } from '../mcp/desk.js';
import { defineTool, type Surface } from '../mcp/surface.js';
import { studySurface } from '../mcp/tools.js';
import type { Task } from './tasks.js';

/** A surface that is set up for one task. */
export interface Offer {
  surface: Surface;
  /** Tells the agent what counts as its answer. */
  rule: string;
  /** Stops what still runs, and gives the text of the design. */
  end(): Promise<string>;
}

/** The tools of `nx-eda mcp`, held to one experiment in which only the design may change. */
async function study({ id, goal, design, options }: Task): Promise<Offer> {
  const spec = { goal, capabilities: { files: [design] }, policy: { commit: false } };
  const created = await createExperiment(id, spec, { ...options, work: 'none' });
  await created.close();
  const desk = new Desk(options, created.id);
  return {
    surface: studySurface(desk),
    rule: 'Your answer is the candidate that is selected, or else the last new one that you proposed.',
    async end() {
      try {
        const experiment = await desk.get();
        const selected = await experiment.query({ states: ['selected'] });
        const latest = await experiment.query({ descending: true, limit: 1 });
        const [answer] = [...selected.candidates, ...latest.candidates];
        const { text } = await experiment.read(design, { candidate: answer?.id, limit: Number.MAX_SAFE_INTEGER });
        return text;
      } catch (error) {
        // The answer is a patch that deletes the design.
        if (error instanceof Refusal && error.refused.code === 'not-found') return '';
        throw error;
      } finally {
        await desk.close();
      }
    },
  };
}

/** The control: run a command, read its log. Nothing is parsed, summarised or paged. */
async function naive({ folder, files, design, options }: Task): Promise<Offer> {
  const logs: string[] = [];
  const running: Array<Promise<unknown>> = [];
  const control = new AbortController();

  async function run(command: string): Promise<object> {
    const number = logs.push('') - 1;
    const file = join(folder, `run-${number}.yaml`);
    const stage = { tool: 'command', run: command, inputs: files, timeout: '50s', log: '1MiB', retries: 0 };
    writeFileSync(file, JSON.stringify({ name: `run-${number}`, stages: { run: stage } }));
    let reply = {};
    await screen(file, {
      ...options,
      signal: control.signal,
      onEnd(source) {
        const result = source.summary.candidates[0]?.stages.run;
        const record = source.record(result?.attempt ?? '');
        logs[number] = (record && source.logTail(record, Infinity)) ?? '';
        const exitCode = record?.status.exitCode;
        reply = { run: number, exit_code: exitCode, error: exitCode === undefined ? result?.reason : undefined };
      },
    });
    return reply;
  }

  const tools = {
    list_files: defineTool({
      description: 'Lists the files. study.yaml says how the design is graded.',
      input: z.strictObject({}),
      readOnly: true,
      run: () => ({ files }),
    }),
    read_file: defineTool({
      description: 'Reads a file.',
      input: z.strictObject({ path: z.enum(files) }),
      readOnly: true,
      run: ({ path }) => ({ text: readFileSync(join(folder, path), 'utf8') }),
    }),
    write_file: defineTool({
      description: 'Replaces the design.',
      input: z.strictObject({ path: z.enum([design]), text: z.string() }),
      run({ path, text }) {
        writeFileSync(join(folder, path), text);
        return { path };
      },
    }),
    run: defineTool({
      description:
        'Runs a bash command beside the files for up to 50 s, without a network. It may use iverilog, vvp, yosys, verilator and g++ (with -lsystemc). What it writes is not kept.',
      input: z.strictObject({ command: z.string().min(1) }),
      run({ command }) {
        const reply = run(command);
        running.push(reply);
        return reply;
      },
    }),
    read_log: defineTool({
      description: 'Reads all that a run printed.',
      input: z.strictObject({ run: z.int() }),
      readOnly: true,
      run({ run: number }) {
        if (logs[number] === undefined)
          throw new Refusal('not-found', 'there is no such run', 'a number that `run` gave');
        return { text: logs[number] };
      },
    }),
  };
  return {
    surface: { instructions: 'Edit the design, run tools on it and read their logs.', tools },
    rule: `Your answer is ${design} as you leave it.`,
    async end() {
      control.abort();
      await Promise.allSettled(running);
      return readFileSync(join(folder, design), 'utf8');
    },
  };
}

export const SURFACES = { study, naive };

export type SurfaceName = keyof typeof SURFACES;
