// Yosys never yields, so it runs in a thread of its own while this one watches for the launcher's death.
import { Worker, isMainThread, parentPort } from 'node:worker_threads';
import type { PlainJob } from '../runner/job.js';

if (isMainThread) {
  const die = (): boolean => process.kill(process.pid, 'SIGKILL');
  // Yosys recurses deeply over long chains of logic.
  const thread = new Worker(new URL(import.meta.url), { resourceLimits: { stackSizeMb: 64 } });
  thread.on('message', (ending) => process.send!(ending, () => {}));
  process.on('message', (job) => thread.postMessage(job));
  process.on('disconnect', die);
  if (!process.connected) die();
} else {
  const { runYosys } = await import('./yosys.js');
  parentPort!.on('message', (job: PlainJob) => {
    parentPort!.postMessage(runYosys(job));
    // The job's memory must not count against the next one's limit.
    globalThis.gc?.();
  });
}
