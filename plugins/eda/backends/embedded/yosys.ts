import type { Cause, Ending } from '../backend.js';
import type { PlainJob } from '../runner/job.js';
import { Log } from '../runner/log.js';
import { MemoryFiles } from './files.js';
import { instantiate, runtime } from './runtime.js';

/** Thrown through Yosys to end it. */
class Stop extends Error {
  constructor(readonly reason: Cause) {
    super();
  }
}

export function runYosys(job: PlainJob): Ending {
  const [program, ...args] = job.command;
  const log = new Log(job.folder, job.limits.logBytes);
  const environment = new runtime.Environment();
  const yosys = instantiate(environment);
  const { memoryBytes = Infinity, diskBytes = Infinity } = job.limits;
  const checkLimits = (): void => {
    if (log.failure) throw new Stop(log.failure);
    if (yosys.memoryBytes() > memoryBytes) throw new Stop({ kind: 'limit', limit: 'memory' });
    if (diskBytes < Infinity && files.writtenBytes() > diskBytes) throw new Stop({ kind: 'limit', limit: 'disk' });
  };
  const files = new MemoryFiles(job, checkLimits);
  environment.args = ['yosys', ...args];
  environment.vars = Object.entries(job.env);
  environment.root = files.root;
  environment.stdout = environment.stderr = (bytes) => {
    if (bytes) log.write(bytes);
    checkLimits();
  };

  let cause: Cause = { kind: 'exited', exitCode: 0 };
  try {
    if (program === 'yosys') yosys.run();
    else cause = { kind: 'not-started', detail: `the embedded image holds only yosys, not ${program}` };
  } catch (error) {
    if (error instanceof runtime.Exit) cause = { kind: 'exited', exitCode: error.code };
    else if (error instanceof Stop) cause = error.reason;
    else if ((error as NodeJS.ErrnoException).syscall) cause = { kind: 'infrastructure', detail: String(error) };
    else {
      // A trap is what `abort`, a wild pointer and an uncaught C++ exception come to in WebAssembly.
      log.write(Buffer.from(`\n${String(error)}\n`));
      cause = { kind: 'crashed', signal: 'SIGABRT' };
    }
  }
  log.close();
  try {
    files.save();
  } catch (error) {
    cause = { kind: 'infrastructure', detail: `cannot write the outputs: ${(error as Error).message}` };
  }
  return { cause, confirmed: true, usage: { peakMemoryBytes: yosys.memoryBytes(), diskBytes: files.writtenBytes() } };
}
