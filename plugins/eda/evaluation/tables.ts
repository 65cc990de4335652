import { formatNumber, plain } from '../report/text.js';
import { listBatches, quarantineReason, readTraces, requireBatch, type Trace } from './traces.js';

const GROUP = ['batch', 'agent', 'config'] as const;

/** Counts of runs, and medians over them. Batches are never pooled. */
export interface Row extends Pick<Trace, (typeof GROUP)[number] | 'scripted'> {
  task_id?: string;
  runs: number;
  feasible: number;
  structural_pass: number;
  passed: number;
  /** Runs in which the agent timed out or did not exit 0. They are graded like the rest. */
  agent_failed: number;
  tool_calls: number;
  bytes_read: number;
  wall_seconds: number;
}

export interface Tables {
  overall: Row[];
  by_task: Row[];
  quarantined: Array<{ batch: string; reason: string }>;
}

/** Reads nothing but traces. Without `wanted`, it takes every batch. */
export function buildTables(folder: string, wanted?: readonly string[]): Tables {
  for (const batch of wanted ?? []) requireBatch(folder, batch);
  const batches = listBatches(folder)
    .filter((batch) => wanted?.includes(batch) ?? true)
    .map((batch) => ({ batch, reason: quarantineReason(folder, batch) }));
  const traces = batches.flatMap(({ batch, reason }) => (reason === undefined ? readTraces(folder, batch) : []));
  return {
    overall: rowsBy(traces, false),
    by_task: rowsBy(traces, true),
    quarantined: batches.flatMap(({ batch, reason }) => (reason === undefined ? [] : [{ batch, reason }])),
  };
}

function rowsBy(traces: readonly Trace[], byTask: boolean): Row[] {
  const groups = new Map<string, [Trace, ...Trace[]]>();
  for (const trace of traces) {
    const key = [...GROUP.map((field) => trace[field]), byTask ? trace.task_id : ''].join(' ');
    if (!groups.get(key)?.push(trace)) groups.set(key, [trace]);
  }
  return [...groups]
    .sort(([one], [other]) => (one < other ? -1 : 1))
    .map(([, runs]) => {
      const [{ batch, agent, config, scripted, task_id: task }] = runs;
      return {
        batch,
        agent,
        config,
        scripted,
        task_id: byTask ? task : undefined,
        runs: runs.length,
        feasible: runs.filter(({ grade }) => grade.feasible).length,
        structural_pass: runs.filter(({ grade }) => grade.structural_pass).length,
        passed: runs.filter(({ passed }) => passed).length,
        agent_failed: runs.filter((run) => run.agent_exit !== 0).length,
        tool_calls: median(runs.map((run) => run.tool_calls_total)),
        bytes_read: median(runs.map((run) => run.bytes_read)),
        wall_seconds: median(runs.map((run) => run.wall_seconds)),
      };
    });
}

function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return ((sorted[(sorted.length - 1) >> 1] as number) + (sorted[sorted.length >> 1] as number)) / 2;
}

const FIGURES = [
  'runs',
  'feasible',
  'structural_pass',
  'passed',
  'agent_failed',
  'tool_calls',
  'bytes_read',
  'wall_seconds',
] as const;

function markdown(rows: readonly Row[], labels: ReadonlyArray<(typeof GROUP)[number] | 'task_id'>): string {
  const cells = rows.map((row) => [
    ...labels.map((name) => row[name]),
    ...FIGURES.map((name) => formatNumber(row[name])),
  ]);
  const rule = [...labels.map(() => '---'), ...FIGURES.map(() => '--:')];
  return [[...labels, ...FIGURES], rule, ...cells].map((line) => `| ${line.join(' | ')} |`).join('\n');
}

export function formatTables({ overall, by_task: byTask, quarantined }: Tables): string {
  return [
    markdown(overall, GROUP),
    markdown(byTask, [...GROUP, 'task_id']),
    'Calls, bytes and seconds are medians of runs.',
    ...(overall.some(({ scripted }) => scripted)
      ? ['Scripted agents replay stored answers, and measure no model.']
      : []),
    ...quarantined.map(({ batch, reason }) => plain(`Left out, as quarantined: ${batch} (${reason})`)),
  ].join('\n\n');
}
