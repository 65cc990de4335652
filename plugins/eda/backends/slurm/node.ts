// The batch job: runs one attempt on a node. It exits 0 whenever it has left a result, whatever the tool did.
import { hostname } from 'node:os';
import type { Cause, Ending, Usage } from '../backend.js';
import { sandboxProblem } from '../bubblewrap.js';
import { closeEmbedded } from '../embedded/pool.js';
import { runJob } from '../runner/run.js';
import { KEY_VARIABLE, readNote, take, unsealEnv, writeNote, writtenIn, type Order } from './files.js';
import { LiveCheck } from './live.js';

const METERED_MS = 1_000;
const UNMETERED_MS = 30_000;

const folder = process.argv[2]!;
const key = process.env[KEY_VARIABLE] ?? '';
const host = `the node ${process.env.SLURMD_NODENAME ?? hostname()}`;
const stopping = new AbortController();
for (const signal of ['SIGHUP', 'SIGINT', 'SIGTERM']) process.on(signal, () => stopping.abort());

async function attempt({ job, live, queuedAt, startBy = Infinity, metered }: Order): Promise<Ending> {
  const waited = (): Usage => ({ queueMs: Math.max(0, Date.now() - queuedAt) });
  const unstarted = (cause: Cause): Ending => ({ cause, confirmed: true, usage: waited(), unstarted: true });
  const env = unsealEnv(folder, key);
  if (Date.now() > startBy) return unstarted({ kind: 'limit', limit: 'queue-wait' });
  const problem = job.confinement.kind === 'sandbox' ? sandboxProblem(process.env) : undefined;
  if (problem !== undefined) {
    const detail = `on ${host}, ${problem}. Or, if all inputs are declared, set isolation to none.`;
    return unstarted({ kind: 'not-started', detail });
  }
  const checks = live.map((part) => new LiveCheck(part));
  const before = checks.map((check) => check.look());
  const other = checks[before.indexOf(undefined)]?.part.path;
  if (other !== undefined) {
    const detail = `${other} is not the same on ${host} as in the request. Put it on the shared file system, or run again if it was edited.`;
    return unstarted({ kind: 'not-started', detail });
  }

  const wait = waited();
  let reportedAt = -Infinity;
  const onUsage = (usage: Usage): void => {
    if (performance.now() - reportedAt < (metered ? METERED_MS : UNMETERED_MS)) return;
    reportedAt = performance.now();
    try {
      writeNote(folder, 'progress', { ...usage, ...wait });
    } catch {
      // A file server that stumbles must not end the tool.
    }
  };
  const ending = await runJob({ ...job, env }, { signal: stopping.signal, onUsage });
  let { cause } = ending;
  // Slurm signals the tool too, which may then exit with any code.
  if (stopping.signal.aborted) cause = { kind: 'cancelled' };
  const changed = cause.kind === 'exited' && checks.find((check, index) => check.look() !== before[index]);
  if (changed)
    cause = { kind: 'not-started', detail: `${changed.part.path} changed while ${host} used it. Run again.` };
  return { ...ending, cause, usage: { ...ending.usage, ...wait } };
}

const order = readNote(folder, 'order');
if (!order || !take(folder, 'job')) {
  console.error(order ? 'the attempt was withdrawn, or has run before' : `${host} cannot read ${folder}`);
  process.exit(1);
}
const ending = await attempt(order).catch((error: Error): Ending => ({
  cause: { kind: 'infrastructure', detail: `on ${host}: ${error.message}` },
  confirmed: true,
  usage: {},
}));
await closeEmbedded();
writeNote(folder, 'result', { ending, written: writtenIn(folder) });
process.exit();
