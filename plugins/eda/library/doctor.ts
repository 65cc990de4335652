import { statfsSync } from 'node:fs';
import { relative } from 'node:path';
import { sandboxProblem } from '../backends/bubblewrap.js';
import { remoteOf } from '../harness/site.js';
import { requirementsOf, type Requirement } from '../harness/upkeep/requirements.js';
import { statusOf } from '../harness/upkeep/status.js';
import { formatBytes } from '../report/text.js';
import type { Store } from '../store/store.js';
import { UserError } from '../study/errors.js';
import type { Study } from '../study/study.js';
import { cluster } from './cluster-checks.js';
import { findStudies, openStudy } from './studies.js';
import { withStore } from './with-store.js';
import { openWorkspace, PLUGIN, type Workspace, type WorkspaceOptions } from './workspace.js';

export interface Diagnosis {
  /** Only a `problem` makes the command fail. */
  state: 'ok' | 'warning' | 'problem';
  message: string;
  /** The command or edit that mends it, where `message` does not end in one. */
  mend?: string;
}

export interface DoctorReport {
  format: 1;
  passed: boolean;
  checks: Array<Diagnosis & { area: string }>;
}

/** What a check may look at. */
export interface Patient {
  workspace: Workspace;
  store: Store;
  /** Each with the environment that its own `.env` files give it. */
  studies: Array<{ workspace: Workspace; study: Study }>;
  /** Why each of the other study files cannot be read. */
  unreadable: string[];
}

export type Check = (patient: Patient) => Diagnosis[] | Promise<Diagnosis[]>;

/** By area, in the order in which they are shown. One that does not apply to the site returns nothing. */
const CHECKS: Record<string, Check> = { sandbox, tools, seats, cluster, cache, remote };

/** Checks that this host can run the workspace's studies. Runs no tool. */
export async function doctor(options: WorkspaceOptions = {}): Promise<DoctorReport> {
  const workspace = openWorkspace(options);
  const [studies, unreadable]: [Patient['studies'], string[]] = [[], []];
  for (const file of findStudies(workspace.root, workspace.site.studies)) {
    try {
      studies.push(await openStudy(file, 'screen', options));
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      unreadable.push(error.message);
    }
  }
  return withStore(workspace, async (store) => {
    const checks: DoctorReport['checks'] = [];
    for (const [area, check] of Object.entries(CHECKS)) {
      for (const diagnosis of await check({ workspace, store, studies, unreadable }))
        checks.push({ area, ...diagnosis });
    }
    return { format: 1, passed: checks.every(({ state }) => state !== 'problem'), checks };
  });
}

function sandbox({ workspace: { site, env } }: Patient): Diagnosis[] {
  if (site.isolation !== 'auto' && site.isolation !== 'bubblewrap')
    return [{ state: 'ok', message: 'not used: `isolation` is your word that all inputs are declared' }];
  if (site.backend === 'slurm' && site.slurm.local.length === 0) return [];
  const problem = sandboxProblem(env);
  if (problem === undefined) return [{ state: 'ok', message: 'bubblewrap works' }];
  const effect = site.isolation === 'auto' ? 'returns of native tools are not reused' : 'no native tool can run';
  return [{ state: 'problem', message: `${effect}, because ${problem}` }];
}

/** Debian's packages for the programs that wrappers and most scripts start. */
const PACKAGES: Array<[program: RegExp, name: string]> = [
  [/^(yosys|yosys-abc|yosys-smtbmc)$/, 'yosys'],
  [/^(iverilog|vvp)$/, 'iverilog'],
  [/^sta$/, 'opensta'],
  [/^riscv64-unknown-elf-(gcc|g\+\+|as|ld|objcopy|objdump|size)$/, 'gcc-riscv64-unknown-elf'],
  [/^qemu-riscv(32|64)$/, 'qemu-user'],
  [/^tclsh$/, 'tcl'],
  [/^(verilator|z3|make|gcc|g\+\+|perl|python3|nextpnr-ice40|qflow|qrouter|graywolf|gzip|jq|bc)$/, '$1'],
];

function installation(program: string): string {
  const known = PACKAGES.find(([pattern]) => pattern.test(program));
  if (known) return `sudo apt-get install ${known[1] === '$1' ? program : known[1]}`;
  return `export PATH="FOLDER_OF_THE_TOOL:$PATH", or give the stage an \`image\` that has it`;
}

function diagnose(study: Study, { stage, image, programs, missing, failure, provisional }: Requirement): Diagnosis[] {
  const name = `${study.name}:${stage.name}`;
  const problems = missing.map((program): Diagnosis => ({
    state: 'problem',
    message: `${name}: ${program} is not found`,
    mend: installation(program),
  }));
  if (failure && provisional) {
    const message = `${name} cannot be checked before the stages that it needs have run: ${failure}`;
    return [{ state: 'warning', message, mend: `nx-eda screen ${study.name}` }];
  }
  if (failure) problems.push({ state: 'problem', message: `${name}: ${failure}` });
  return problems.length > 0
    ? problems
    : [{ state: 'ok', message: `${name}: ${programs.join(', ')} (image ${image})` }];
}

async function tools({ studies, unreadable, store }: Patient): Promise<Diagnosis[]> {
  const all = unreadable.map((message): Diagnosis => ({ state: 'problem', message }));
  for (const { study, workspace } of studies) {
    for (const requirement of await requirementsOf(study, store, workspace)) all.push(...diagnose(study, requirement));
  }
  return all;
}

function seats({ studies, store, workspace: { site } }: Patient): Diagnosis[] {
  const wanted = new Map<string, { count: number; by: string }>();
  for (const { study } of studies) {
    const values = study.points.first(1)[0]?.values;
    for (const { name, run, members } of study.stages) {
      const licenses = run && !run.unset ? run.common.resolve({ ...values, ...members[0] }).licenses : undefined;
      for (const [feature, count] of Object.entries(licenses ?? {})) {
        if (count > (wanted.get(feature)?.count ?? 0)) wanted.set(feature, { count, by: `${study.name}:${name}` });
      }
    }
  }
  const held = statusOf(store, site).seats;
  return [...new Set([...Object.keys(site.seats), ...wanted.keys()])].map((feature) => {
    const [total, { count = 0, by = '' } = {}] = [site.seats[feature], wanted.get(feature)];
    const mend = `set "seats": ${JSON.stringify({ ...site.seats, [feature]: count })} or more in the options of ${PLUGIN} in nx.json`;
    if (total === undefined)
      return { state: 'warning', message: `${feature} has no count, so ${by} is not limited`, mend };
    if (count > total)
      return { state: 'problem', message: `${by} needs ${count} of ${feature}, and the site has ${total}`, mend };
    return { state: 'ok', message: `${feature}: ${held[feature]?.held ?? 0} of ${total} held` };
  });
}

async function remote({ workspace, store }: Patient): Promise<Diagnosis[]> {
  if (!remoteOf(workspace.site, workspace.env)) return [];
  const { probeRemote } = await import('../harness/remote/diagnose.js');
  try {
    const { use, problem, isAbsent } = await probeRemote(workspace, store.blobs);
    if (isAbsent)
      return [{ state: 'warning', message: `${use}. The folder does not exist: an upload would create it` }];
    return [
      problem ? { state: 'problem', message: `${use}. It cannot be used: ${problem}` } : { state: 'ok', message: use },
    ];
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return [{ state: 'problem', message: error.message }];
  }
}

const LOW_DISK_BYTES = 1 << 30;
/** NFS and Lustre, from statfs(2) and Lustre's LL_SUPER_MAGIC. */
const SHARED_FILE_SYSTEMS = [0x6969, 0x0bd00bd0];

function cache({ store, workspace: { root, site } }: Patient): Diagnosis[] {
  const folder = relative(root, store.folder);
  const [damage] = store.database.damage();
  const { bavail, bsize, type } = statfsSync(store.folder);
  const room = `${formatBytes(bavail * bsize)} free`;
  const all: Diagnosis[] = [
    damage
      ? {
          state: 'problem',
          message: `${folder}/store.db is damaged: ${damage}`,
          mend: `mv ${folder} ${folder}.damaged`,
        }
      : { state: 'ok', message: `${folder} opens, and has ${room}` },
  ];
  if (bavail * bsize < LOW_DISK_BYTES)
    all.push({ state: 'warning', message: `the disk has only ${room}`, mend: 'nx-eda gc --max-age=7d' });
  if (SHARED_FILE_SYSTEMS.includes(type))
    all.push({
      state: 'warning',
      message: `${folder} is on a shared file system: start its runs from one host at a time`,
    });
  const orphans = statusOf(store, site).attempts.filter(({ state }) => state === 'orphaned');
  if (orphans[0]) {
    const message = `a run died, and ${orphans.length} of its attempts ${orphans.length === 1 ? 'has' : 'have'} no record yet`;
    all.push({ state: 'warning', message, mend: `nx-eda screen ${orphans[0].study}` });
  }
  return all;
}
