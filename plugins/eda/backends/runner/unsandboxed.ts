import { spawn, type ChildProcess } from 'node:child_process';
import { join } from 'node:path';
import type { PlainJob } from './job.js';
import { Pipe } from './pipe.js';
import { KILL_WAIT_MS, isMarked, killAll, livingProcesses, lowestPidSince, markOf, type Process } from './processes.js';
import { supervised, type Supervised } from './supervisor.js';

/** Process ids do not go all the way round in this time. */
const BRIEF_MS = 200;

export async function startUnsandboxed(job: PlainJob, output: (bytes: Uint8Array) => void): Promise<Supervised> {
  const pipe = await Pipe.take();
  const flow = pipe.open(output);
  const release = async (ms: number): Promise<boolean> => {
    const drained = await flow.drain(ms);
    if (drained) pipe.giveBack();
    else pipe.discard();
    return drained;
  };
  const mark = markOf(job.folder);
  const [shell, ...args] = supervised(job.command, mark);
  const began = performance.now();
  let child: ChildProcess;
  try {
    const cwd = join(job.folder, 'work', job.cwd);
    child = spawn(shell!, args, { cwd, env: job.env, stdio: ['ignore', flow.writer, 'pipe'], detached: true });
  } catch (error) {
    await release(KILL_WAIT_MS);
    throw error;
  }
  let report = '';
  child.stderr?.on('data', (text) => (report += text));

  const members = (processes: readonly Process[]): Process[] =>
    processes.filter(({ pid, session }) => session === child.pid || isMarked(pid, mark));
  const left = (): Process[] =>
    members(livingProcesses(performance.now() - began < BRIEF_MS ? lowestPidSince(child.pid ?? 1) : 1));
  let kill!: () => void;
  const over = new Promise<string>((resolve) => {
    kill = () => resolve('killed');
    child.on('error', (error) => resolve(error.message));
    child.on('close', (code, signal) => resolve(signal ?? `code ${code}`));
  });
  const ended = over.then(async (status) => {
    const killed = await killAll(left);
    // Whatever still holds the log open is a process of the job.
    const drained = await release(killed ? KILL_WAIT_MS : 0);
    return { confirmed: killed && drained, report, status };
  });
  return { report: () => report, members, kill, ended };
}
