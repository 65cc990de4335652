import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import type { ImageLayout } from './image.js';
import type { PlainJob } from './runner/job.js';

/** Each is demanded by name: `--unshare-all` goes on without a user namespace where it cannot have one. */
const ISOLATION = [
  ['--unshare-user', '--unshare-pid', '--unshare-ipc', '--unshare-uts', '--unshare-cgroup-try'],
  ['--uid', '1000', '--gid', '1000', '--cap-drop', 'ALL', '--hostname', 'localhost'],
  ['--die-with-parent', '--new-session', '--as-pid-1', '--clearenv'],
].flat();

/** Where a berth keeps its devices. Over /dev they would hide a workspace in /dev/shm. */
const BERTH_DEVICES = '/sys';

/** A berth is a private network and a set of devices, in which one sandbox after another starts. */
export const BERTH = [
  ['--unshare-user', '--unshare-net', '--uid', '1000', '--gid', '1000', '--cap-drop', 'ALL'],
  ['--dev-bind', '/', '/', '--dev', BERTH_DEVICES],
].flat();

/** How a sandbox gets its network and devices, by where it starts. */
const SURROUNDINGS = {
  host: ['--unshare-net', '--dev', '/dev'],
  berth: ['--dev-bind', BERTH_DEVICES, '/dev'],
  relay: ['--dev', '/dev'],
};

export type Place = keyof typeof SURROUNDINGS;

function confinement(root: string, place: Place): string[] {
  return [...ISOLATION, '--ro-bind', root, '/', '--proc', '/proc', ...SURROUNDINGS[place]];
}

/** The arguments of a sandbox that does nothing, and fails where a job's would. */
export function trial(place: Place): string[] {
  return [...confinement('/', place), '/bin/sh', '-c', ':'];
}

export function findProgram(name: string, path: string | undefined): string | undefined {
  const folders = (path ?? '').split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, name)).find((program) => existsSync(program));
}

let found: string | undefined;

/** The bubblewrap of this process's PATH. */
export function bubblewrap(): string {
  found ??= findProgram('bwrap', process.env.PATH);
  if (!found) throw new Error('bubblewrap (bwrap) is not on PATH');
  return found;
}

/** Why tools cannot be sandboxed here, and what mends it. */
export function sandboxProblem(env: NodeJS.ProcessEnv): string | undefined {
  const program = findProgram('bwrap', env.PATH);
  if (!program) return 'bubblewrap is not installed: run `sudo apt-get install bubblewrap` (or `dnf install`)';
  const { status, stderr, error } = spawnSync(program, trial('host'), { env: {}, encoding: 'utf8', timeout: 30_000 });
  if (status === 0) return undefined;
  return `bubblewrap is denied here (${error?.message ?? (stderr.trim().split('\n')[0] || 'it failed')}): ${remedy()}`;
}

function remedy(): string {
  if (existsSync('/.dockerenv') || existsSync('/run/.containerenv')) {
    const lifted = ['seccomp', 'apparmor', 'systempaths'].map((name) => `--security-opt ${name}=unconfined`);
    return `start the container with \`${lifted.join(' ')}\``;
  }
  const setting = existsSync('/proc/sys/kernel/apparmor_restrict_unprivileged_userns')
    ? 'kernel.apparmor_restrict_unprivileged_userns=0'
    : 'user.max_user_namespaces=15000';
  return `allow user namespaces with \`sudo sysctl ${setting}\``;
}

export function sandboxOptions(job: PlainJob, place: Place, root: string, mounts: ImageLayout['mounts']): string[] {
  const tmp = `${job.folder}/tmp`;
  return [
    confinement(root, place),
    ['--bind', `${job.folder}/work`, '/work', '--bind', tmp, '/tmp', '--bind', tmp, '/dev/shm'],
    ['--remount-ro', '/dev'],
    ...mounts.flatMap(({ host, at }) => ['--ro-bind', host, at]),
    ['--chdir', join('/work', job.cwd)],
    ...Object.entries(job.env).flatMap(([name, value]) => ['--setenv', name, value]),
  ].flat();
}
