import { existsSync, readFileSync, readlinkSync, writeFileSync } from 'node:fs';
import Libsql from 'libsql';
import { onTestFinished } from 'vitest';
import { livingProcesses } from '../../plugins/eda/backends/runner/processes.js';
import { commandLine } from './processes.js';
import { temporaryFolder } from './system.js';
import { study, type Workspace } from './workspace.js';

/** The text of a study whose stages are `command`s unless they say otherwise. */
export function commands(stages: Record<string, object>, rest: object = {}) {
  const entries = Object.entries(stages).map(([name, options]) => [name, { tool: 'command', ...options }]);
  return JSON.stringify({ ...rest, stages: Object.fromEntries(entries) });
}

/** Tools run without a sandbox here, so that they can leave word with a `Witness` and wait for its signs. */
export function openStudy(stages: Record<string, object>, rest: object = {}, site: object = {}) {
  return study(commands(stages, rest), {}, { isolation: 'none', jobs: 4, ...site });
}

/** What tools really did, told apart from anything that the harness records. Its methods give shell lines. */
export class Witness {
  readonly folder = temporaryFolder();

  note(text: string) {
    return `echo "${text}" >>${this.folder}/notes`;
  }

  notes() {
    const path = `${this.folder}/notes`;
    return existsSync(path) ? readFileSync(path, 'utf8').split('\n').filter(Boolean) : [];
  }

  /** Succeeds the first time only. */
  first(name: string) {
    return `mkdir ${this.folder}/${name} 2>/dev/null`;
  }

  waitFor(sign: string) {
    return `until [ -e ${this.folder}/${sign} ]; do sleep 0.1; done`;
  }

  gives(sign: string) {
    return `: >${this.folder}/${sign}`;
  }

  give(sign: string) {
    writeFileSync(`${this.folder}/${sign}`, '');
  }
}

/** Starts `nx-eda`, and kills it if the test ends first. */
export function start(workspace: Workspace, ...args: string[]) {
  const run = workspace.cli(...args);
  onTestFinished(() => void run.kill('SIGKILL'));
  return run;
}

/** Runs a command with `--json`. */
export async function ask(workspace: Workspace, ...args: string[]) {
  const { exitCode, stdout, stderr } = await workspace.cli(...args, '--json');
  if (!stdout.startsWith('{')) throw new Error(`nx-eda gave no JSON (exit ${exitCode}):\n${stderr}`);
  return { exitCode, ...JSON.parse(stdout) };
}

function withDatabase<T>(workspace: Workspace, use: (database: Libsql.Database) => T) {
  const database = new Libsql(workspace.path('.nx-eda/store.db'));
  try {
    database.exec('PRAGMA busy_timeout = 60000');
    return use(database);
  } finally {
    database.close();
  }
}

export function query(workspace: Workspace, sql: string) {
  return withDatabase(workspace, (database) => database.prepare(sql).all() as Array<Record<string, string | number>>);
}

export function tamper(workspace: Workspace, sql: string) {
  withDatabase(workspace, (database) => database.exec(sql));
}

/** Every record in the store, oldest first. */
export function storedRecords(workspace: Workspace) {
  return query(workspace, 'SELECT body FROM records ORDER BY seq').map(({ body }) => JSON.parse(body));
}

/** The launchers that this workspace's runs started: they leave the process tree, but keep its folder. */
export function launchers({ root }: Workspace) {
  return livingProcesses().filter(({ pid }) => {
    try {
      return commandLine(pid).endsWith('launcher.js') && readlinkSync(`/proc/${pid}/cwd`) === root;
    } catch {
      return false;
    }
  });
}
