import { randomBytes } from 'node:crypto';
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { execa, execaSync } from 'execa';
import { until } from './processes.js';
import { writeFiles } from './system.js';
import { cleanEnv, command, study } from './workspace.js';

export const SLURM_PROGRAMS = ['munged', 'slurmctld', 'slurmd', 'sbatch', 'unshare', 'nsenter', 'ip', 'bwrap'];

const configuration = (folder: string) => `
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=${userInfo().username}
AuthInfo=socket=${folder}/munge.socket
StateSaveLocation=${folder}/state
SlurmdSpoolDir=${folder}/spool-%n
SlurmctldPidFile=${folder}/slurmctld.pid
SlurmdPidFile=${folder}/%n.pid
SlurmctldLogFile=${folder}/slurmctld.log
SlurmdLogFile=${folder}/%n.log
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=1000
JobAcctGatherType=jobacct_gather/linux
JobAcctGatherFrequency=1
JobAcctGatherParams=OverMemoryKill
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
MessageTimeout=60
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1
Licenses=vcs:1
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=16818 CPUs=4 RealMemory=8000
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=16819 CPUs=4 RealMemory=8000
PartitionName=main Nodes=n1,n2 Default=YES
PartitionName=urgent Nodes=n1,n2 PriorityTier=2
PartitionName=short Nodes=n1,n2 MaxTime=1
PartitionName=closed Nodes=n1,n2 State=DOWN
`;

/** Process 1 of the cluster's namespaces, so all of the cluster ends with it. Only the nodes see what is in `own/`. */
const START = `
set -e
ip link set lo up
ip address add 127.0.0.2/8 dev lo
hostname localhost
mkdir state own
mount -t tmpfs none own
touch own/node
munged -F -f --key-file="$PWD/munge.key" --socket="$PWD/munge.socket" --pid-file="$PWD/munge.pid" --seed-file="$PWD/munge.seed" &
until [ -S munge.socket ]; do sleep 0.1; done
slurmctld -D &
slurmd -D -N n1 &
slurmd -D -N n2 &
touch ready
read -r _
`;

/** A real Slurm with two nodes and no accounting, on the loopback of a network of its own. */
export class Cluster {
  readonly folder = realpathSync(mkdtempSync(join(tmpdir(), 'nx-eda-slurm-')));
  private readonly env = { SLURM_CONF: join(this.folder, 'slurm.conf') };
  private readonly daemons;

  constructor() {
    writeFileSync(this.env.SLURM_CONF, configuration(this.folder));
    writeFileSync(join(this.folder, 'munge.key'), randomBytes(128), { mode: 0o600 });
    const namespaces = ['--net', '--uts', '--pid', '--fork', '--kill-child', '--mount-proc'];
    this.daemons = execa('unshare', [...namespaces, 'bash', '-c', START], {
      cwd: this.folder,
      env: this.env,
      reject: false,
    });
  }

  async ready() {
    const failed = this.daemons.then(({ stderr }) => Promise.reject(new Error(`Slurm did not start: ${stderr}`)));
    const isUp = () => existsSync(join(this.folder, 'ready')) && this.run('sinfo', '-hpmain', '-o%t %D') === 'idle 2';
    await Promise.race([until(isUp), failed]);
    return this;
  }

  async stop() {
    this.daemons.stdin.end();
    await this.daemons;
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }

  run(...words: string[]) {
    return execaSync('nsenter', this.inside(words), { env: this.env, cwd: this.folder }).stdout;
  }

  /** Runs a shell line among the nodes' mounts. */
  onNodes(line: string) {
    return this.run('nsenter', '-t', String(this.daemons.pid), '--mount', 'sh', '-ec', line);
  }

  /**
   * A study that runs here. Its Slurm commands are counted, and `inject` puts a shell line before one, in which `real`
   * is the command itself and `once` is true the first time.
   */
  study(yaml: string, slurm: object = {}, files: Record<string, string> = {}) {
    const created = study(yaml, files, { backend: 'slurm', slurm: { poll: '300ms', ...slurm } });
    const bin = created.path('../bin');
    const inject = (name: string, line = '') => {
      const real = `real() { ${execaSync('which', [name]).stdout} "$@"; }`;
      const once = `once() { mkdir ${bin}/${name}.once.$1 2>/dev/null; }`;
      writeFiles(bin, {
        [name]: `#!/bin/sh\n${real}\n${once}\necho "$*" >>${bin}/${name}.calls\n${line}\nreal "$@"\n`,
      });
    };
    for (const name of ['sbatch', 'squeue', 'scancel']) inject(name);
    const calls = (name: string) =>
      existsSync(`${bin}/${name}.calls`) ? readFileSync(`${bin}/${name}.calls`, 'utf8').trim().split('\n') : [];
    /** Slurm's own word on the jobs that were submitted, in that order. */
    const jobs = () => {
      const names = calls('sbatch').flatMap((call) => /--job-name=(\S+)/.exec(call)?.[1] ?? []);
      const listed =
        names.length > 0 ? this.run('squeue', '-htall', '-Si', `-n${names.join()}`, '-o%i %T %N %W %C') : '';
      return [...listed.matchAll(/^(\d+) (\S+) (\S*) (\S+) (\d+)$/gm)].map(([, id, state, node, licenses, cpus]) => ({
        id,
        state,
        node,
        licenses,
        cpus,
      }));
    };
    created.env = { ...this.env, PATH: `${bin}:${process.env.PATH}` };
    created.cli = (...args) =>
      execa('nsenter', this.inside([process.execPath, command, ...args]), {
        cwd: created.root,
        env: cleanEnv(created.env),
        extendEnv: false,
        reject: false,
      });
    return Object.assign(created, { inject, calls, jobs });
  }

  private inside(words: string[]) {
    return ['-t', String(this.daemons.pid), '--net', '--uts', ...words];
  }
}
