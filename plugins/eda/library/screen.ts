import { join } from 'node:path';
import { openUp } from '../harness/collect.js';
import type { Plan } from '../harness/plan.js';
import type { Progress } from '../harness/progress.js';
import { runStudy } from '../harness/run.js';
import { select, type Narrowing, type Selection } from '../harness/selection.js';
import { Session } from '../harness/session.js';
import type { Summary } from '../harness/summary.js';
import { storeSource, writeResults } from '../report/results.js';
import type { ReportSource } from '../report/source.js';
import type { BindReport } from '../study/views/views.js';
import { keepExperiment } from './keep.js';
import { openStudy } from './studies.js';
import { withStore } from './with-store.js';
import type { WorkspaceOptions } from './workspace.js';

export interface StudyOptions extends WorkspaceOptions, Narrowing {}

export interface ScreenOptions extends StudyOptions {
  /** Aborting it stops the tools, records them as cancelled and writes the results so far. */
  signal?: AbortSignal;
  /** Called four times a second while the run lasts. */
  onProgress?(progress: Progress): void;
  /** Called once the results are written, while records and logs can still be read. */
  onEnd?(source: ReportSource, results: string): Promise<void> | void;
}

/** Sends a study's candidates through its stages, and writes `results/STUDY/`. `study` is its name or path. */
export async function screen(study: string, options: ScreenOptions = {}): Promise<Summary> {
  const opened = await openStudy(study, options.stage ?? 'screen', options);
  return runSelection(opened, select(opened.study, options), options);
}

export function runSelection(
  opened: Awaited<ReturnType<typeof openStudy>>,
  selection: Selection,
  options: Pick<ScreenOptions, 'signal' | 'onProgress' | 'onEnd'>,
): Promise<Summary> {
  const {
    workspace,
    study: { name },
  } = opened;
  const part = selection.whole ? '' : selection.searcher ? 'explore' : 'partial';
  const results = join(workspace.results, name, part);
  return withStore(
    workspace,
    async (store) => {
      const session = new Session(opened.study, store, workspace, false);
      const run = await runStudy(session, selection, options.signal, options.onProgress).finally(() => session.close());
      const write = (): ReturnType<typeof writeResults> =>
        writeResults(results, run, session.cited, store, part !== 'partial');
      const written = await write().catch((error: unknown) => {
        openUp(results, error);
        return write();
      });
      await keepExperiment(store, run.summary, session.cited, written, selection.whole);
      await options.onEnd?.(storeSource(run.summary, session.cited, store), results);
      return run.summary;
    },
    part ? `${name}@${part}` : name,
  );
}

/** What `screen` would run, and why. Runs no tool. */
export async function plan(study: string, options: StudyOptions = {}): Promise<Plan> {
  const opened = await openStudy(study, 'plan', options);
  const selection = select(opened.study, options);
  const { planStudy } = await import('../harness/plan.js');
  return withStore(opened.workspace, (store) =>
    planStudy(new Session(opened.study, store, opened.workspace, true), selection),
  );
}

/** Checks the study's view sets and, if all pass, pins their digests in `views.lock`. */
export async function bind(study: string, options: WorkspaceOptions = {}): Promise<BindReport> {
  const opened = await openStudy(study, 'bind', options);
  for (const { unset } of opened.study.views.values()) if (unset) throw unset;
  return withStore(opened.workspace, async (store) =>
    (await new Session(opened.study, store, opened.workspace, false).views()).bind(),
  );
}
