import { requested, studyFolderOf } from '../../harness/lineage.js';
import { replayAttempt, type Replay } from '../../harness/replay.js';
import { withStore } from '../with-store.js';
import { openWorkspace, taskEnvFiles } from '../workspace.js';
import { findRun, type SubjectOptions } from './subject.js';

export interface ReplayOptions extends SubjectOptions {
  /** Aborting it stops the tool, and records it as cancelled. */
  signal?: AbortSignal;
}

/** Runs a past attempt again from its record, and compares what it returns. */
export async function replay(subject: string, options: ReplayOptions = {}): Promise<Replay> {
  const workspace = openWorkspace(options);
  const { root } = workspace;
  return withStore(workspace, (store) => {
    const record = requested(findRun(store, subject, options));
    const surroundings = openWorkspace(options, taskEnvFiles(root, studyFolderOf(record, root), 'screen'));
    return replayAttempt(store, surroundings, record, options.signal ?? new AbortController().signal);
  });
}
