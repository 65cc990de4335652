import type { Cause } from '../backend.js';
import type { JobFolder } from './folder.js';
import type { PlainJob, Running } from './job.js';
import { Log } from './log.js';
import { recentProcesses, usageOf } from './processes.js';
import { startSandboxed } from './sandboxed.js';
import { causeIn, cpuMsIn, hasEnded, type Supervised } from './supervisor.js';
import { startUnsandboxed } from './unsandboxed.js';

/** Starts a program of the host's, in a sandbox or without one. */
export async function startNative(job: PlainJob, folder: JobFolder): Promise<Running> {
  const { confinement, limits } = job;
  const log = new Log(job.folder, limits.logBytes);
  let tool: Supervised;
  let stopped: Cause | undefined;
  const stop = (cause: Cause): void => {
    if (stopped || hasEnded(tool.report())) return;
    stopped = cause;
    tool.kill();
  };
  const output = (bytes: Uint8Array): void => {
    log.write(bytes);
    if (log.failure) stop(log.failure);
  };
  try {
    tool = await (confinement.kind === 'sandbox'
      ? startSandboxed(job, confinement.root, [...confinement.mounts, ...folder.mounts], output)
      : startUnsandboxed(job, output));
  } catch (error) {
    log.close();
    throw error;
  }
  return {
    stop,
    sample: () => usageOf(tool.members(recentProcesses()), limits.memoryBytes),
    ended: tool.ended.then(({ confirmed, report, status }) => {
      log.close();
      const cause = stopped ?? log.failure ?? causeIn(report, log.head) ?? breakdown(report, status);
      return { cause, confirmed, usage: { cpuMs: cpuMsIn(report) } };
    }),
  };
}

/** The cause where the supervisor did not see the tool end. */
function breakdown(report: string, status: string): Cause {
  const said = report.replace(/^began$/m, '').trim();
  if (said.endsWith('Argument list too long')) return { kind: 'not-started', detail: 'its command is too long' };
  return { kind: 'infrastructure', detail: `the tool's supervisor ended (${status})${said && `: ${said}`}` };
}
