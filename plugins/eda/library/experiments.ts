import { spawn } from 'node:child_process';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Dossier } from '../experiment/dossier.js';
import type { Experiment, ExperimentEntry, ExperimentSpec, WorkOptions } from '../experiment/types.js';
import { variableFor } from '../harness/site.js';
import { storedExperiments } from '../store/experiments.js';
import { Store } from '../store/store.js';
import { UserError } from '../study/errors.js';
import { openStudy } from './studies.js';
import { withStore } from './with-store.js';
import { openWorkspace, taskEnvFiles, type WorkspaceOptions } from './workspace.js';

export interface ExperimentOptions extends WorkspaceOptions, WorkOptions {}

/** An experiment reads the `.env` files that `screen` does, so that their keys agree. */
const TARGET = 'screen';

/** Freezes a study, by name or path, with what proposals may do to it. Close the experiment when done with it. */
export async function createExperiment(
  study: string,
  spec: ExperimentSpec = {},
  options: ExperimentOptions = {},
): Promise<Experiment> {
  const opened = await openStudy(study, TARGET, options);
  const { create } = await import('../experiment/create.js');
  const id = await withStore(opened.workspace, (store) => create(opened.study, store, opened.workspace, spec));
  return openExperiment(id, options);
}

/** Opens an experiment, and takes up its unfinished candidates. */
export async function openExperiment(id: string, options: ExperimentOptions = {}): Promise<Experiment> {
  const { OpenExperiment } = await import('../experiment/experiment.js');
  const { work = 'here' } = options;
  const general = openWorkspace(options);
  const store = new Store(general.state);
  try {
    const { context } = new Dossier(store, general, id);
    const folder = join(general.root, relative(context.root, dirname(context.file)));
    const dossier = new Dossier(store, openWorkspace(options, taskEnvFiles(general.root, folder, TARGET)), id, context);
    return await OpenExperiment.open(dossier, {
      work,
      detach: () => detach(dossier, options),
      close: () => store.close(work === 'here' ? `@${store.owner}` : undefined),
    });
  } catch (error) {
    store.close();
    throw error;
  }
}

/** Newest first. */
export async function listExperiments(options: WorkspaceOptions = {}): Promise<ExperimentEntry[]> {
  const workspace = openWorkspace(options);
  return withStore(workspace, (store) =>
    storedExperiments(store.database).map((id) => {
      const dossier = new Dossier(store, workspace, id);
      const { study, created } = dossier.context;
      return { ...dossier.reply(), study, created, counts: dossier.rows.counts() };
    }),
  );
}

/** Frees an experiment's frozen files and forgets its candidates. Its records and returns stay. */
export async function removeExperiment(id: string, options: WorkspaceOptions = {}): Promise<void> {
  const workspace = openWorkspace(options);
  await withStore(workspace, (store) => new Dossier(store, workspace, id).remove());
}

function detach(dossier: Dossier, { env = process.env, site = {} }: WorkspaceOptions): Promise<void> {
  const command = fileURLToPath(new URL('../../../bundle/cli.js', import.meta.url));
  const overrides = Object.entries(site).map(([name, value]) => [
    variableFor(name),
    typeof value === 'string' ? value : JSON.stringify(value),
  ]);
  const path = dossier.folder('worker.log');
  const log = openSync(path, 'w');
  const child = spawn(process.execPath, [command, 'experiment', 'work', dossier.id], {
    cwd: dossier.surroundings.root,
    env: { ...env, ...Object.fromEntries(overrides) },
    detached: true,
    stdio: ['ignore', 'ignore', log],
  });
  closeSync(log);
  child.unref();
  return new Promise((resolve, reject) => {
    child.on('error', reject).on('exit', (code) => {
      // One that was killed or interrupted is replaced.
      if (!code || code > 128) resolve();
      else reject(new UserError(readFileSync(path, 'utf8').trim()));
    });
  });
}
