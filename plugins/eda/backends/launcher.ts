// The process that starts a run's tools. It stays small, because the cost of a fork grows with the heap.
import type { Ending, Usage } from './backend.js';
import { closeEmbedded } from './embedded/pool.js';
import type { PlainJob } from './runner/job.js';
import { runJob } from './runner/run.js';

export type Order = { run: number; job: PlainJob; polled: boolean } | { cancel: number } | { close: true };

export type Answer = { number: number } & (
  { usage: Usage } | { ending: Ending } | { error: Pick<NodeJS.ErrnoException, 'message' | 'code'> }
);

const running = new Map<number, AbortController>();
let closing = false;

function answer(message: Answer): void {
  // A harness that has died finds the ending in the job's folder.
  process.send!(message, () => {});
}

async function run(number: number, job: PlainJob, polled: boolean): Promise<void> {
  const controller = new AbortController();
  running.set(number, controller);
  if (closing) controller.abort();
  const onUsage = polled ? (usage: Usage) => answer({ number, usage }) : undefined;
  try {
    answer({ number, ending: await runJob(job, { signal: controller.signal, onUsage }) });
  } catch (error) {
    const { message, code } = error as NodeJS.ErrnoException;
    answer({ number, error: { message, code } });
  }
  running.delete(number);
  if (closing) await close();
}

async function close(): Promise<void> {
  closing = true;
  for (const controller of running.values()) controller.abort();
  if (running.size > 0) return;
  await closeEmbedded();
  process.exit();
}

process.on('message', (order: Order) => {
  if ('run' in order) void run(order.run, order.job, order.polled);
  else if ('cancel' in order) running.get(order.cancel)?.abort();
  else void close();
});
for (const event of ['disconnect', 'SIGHUP', 'SIGINT', 'SIGTERM']) process.on(event, close);
// The harness may have died while this process was starting.
if (!process.connected) void close();
