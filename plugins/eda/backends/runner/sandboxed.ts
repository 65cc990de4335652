import { bubblewrap, sandboxOptions } from '../bubblewrap.js';
import type { ImageLayout } from '../image.js';
import { giveBack, takeBerth, type Berth } from './berths.js';
import type { PlainJob } from './job.js';
import { KILL_WAIT_MS, descendants, kill, livingProcesses, type Process } from './processes.js';
import { openRelay } from './relay.js';
import { hasEnded, supervised, type Supervised } from './supervisor.js';

const KILL_EVERY_MS = 50;

export async function startSandboxed(
  job: PlainJob,
  root: string,
  mounts: ImageLayout['mounts'],
  output: (bytes: Uint8Array) => void,
): Promise<Supervised> {
  const program = bubblewrap();
  const relay = job.licenseServers.length > 0 ? await openRelay(job, root) : undefined;
  const berth: Berth = relay ? { shell: relay.shell, place: 'relay' } : await takeBerth();
  const { shell } = berth;
  const options = sandboxOptions(job, berth.place, root, relay ? [...mounts, relay.hosts] : mounts);
  shell.hold(true);
  const flow = shell.pipe.open(output);
  const exited = shell.run(program, options, supervised(job.command));

  // Bubblewrap itself is spared: it exits only once the sandbox is empty, and that is the confirmation.
  const members = (processes: readonly Process[]): Process[] =>
    descendants(shell.pid, processes).filter(({ parent }) => parent !== shell.pid);
  let killing: NodeJS.Timeout | undefined;
  let gaveUp = false;
  let over = false;
  const killMembers = (giveUp: number): void => {
    if (over) return;
    gaveUp = performance.now() > giveUp;
    if (gaveUp) return shell.end();
    for (const { pid } of members(livingProcesses())) kill(pid);
    killing = setTimeout(killMembers, KILL_EVERY_MS, giveUp);
  };

  const ended = exited.then(async (code) => {
    over = true;
    clearTimeout(killing);
    const drained = await flow.drain(gaveUp ? 0 : KILL_WAIT_MS);
    const report = shell.said;
    relay?.close();
    giveBack(berth, drained && hasEnded(report));
    return { confirmed: drained && !gaveUp, report, status: code === undefined ? 'killed' : `code ${code}` };
  });
  return { report: () => shell.said, members, kill: () => killMembers(performance.now() + KILL_WAIT_MS), ended };
}
