import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { requested } from '../../harness/lineage.js';
import { Session } from '../../harness/session.js';
import { Withheld } from '../../harness/withheld.js';
import { newId, type Store } from '../../store/store.js';
import { UserError } from '../../study/errors.js';
import { findStudies, openStudy, outline } from '../studies.js';
import { withStore } from '../with-store.js';
import { openWorkspace } from '../workspace.js';
import { exportAttempt } from './export-attempt.js';
import { ExportFolder, type LeftOut } from './export-folder.js';
import { exportStudy } from './export-study.js';
import { findPastRun, ID_PREFIX, isStudy, storedFindings } from './findings.js';
import { attemptsFrom, findRun, type SubjectOptions } from './subject.js';

export interface ExportOptions extends SubjectOptions {
  /** A new or empty folder. Default: `results/STUDY/exports/ID`. */
  out?: string;
  /** Also what is confidential or may hold a secret. */
  everything?: boolean;
}

export interface Export {
  format: 1;
  kind: 'attempt' | 'study';
  folder: string;
  files: number;
  leftOut: LeftOut[];
}

/** Writes a folder that stands alone: of an attempt, or of a study's latest experiment, `STUDY~1` or an experiment's id. */
export async function exportFolder(subject: string, options: ExportOptions = {}): Promise<Export> {
  const workspace = openWorkspace(options);
  return withStore(workspace, async (store) => {
    const at = (study: string, id: string): string =>
      options.out === undefined
        ? join(workspace.results, study, 'exports', id.slice(0, 16))
        : resolve(options.cwd ?? '', options.out);
    const isExperiment = ID_PREFIX.test(subject) && store.history.withId(subject).length > 0;
    const isWhole =
      isStudy(store, subject) || subject.includes('~') || (isExperiment && attemptsFrom(store, subject).length === 0);
    if (isWhole && options.stage === undefined && !options.candidates?.length) {
      const run = findPastRun(store, subject);
      const withheld = await withheldOf(run.study, store, options);
      return fill('study', at(run.study, run.id), (folder) =>
        exportStudy(folder, store, storedFindings(store, run), withheld),
      );
    }
    const record = requested(findRun(store, subject, options));
    const withheld = await withheldOf(record.study, store, options);
    return fill('attempt', at(record.study, record.id), (folder) =>
      exportAttempt(folder, store, workspace.root, record, withheld),
    );
  });
}

/** A study that is still there must be readable, since it may have marks that it had not when it ran. */
async function withheldOf(name: string, store: Store, options: ExportOptions): Promise<Withheld> {
  const { everything = false } = options;
  const { root, site } = openWorkspace(options);
  const file = everything ? undefined : findStudies(root, site.studies).find((one) => outline(one).name === name);
  if (file === undefined) return new Withheld(store, undefined, everything);
  const { study, workspace } = await openStudy(file, 'screen', options);
  const marks = new Session(study, store, workspace, true).confidential();
  if (marks.unmatched === undefined) return new Withheld(store, marks, false);
  throw new UserError(`${study.file}: ${marks.unmatched}. Nothing is exported.`);
}

/** The folder appears whole or not at all. */
async function fill(
  kind: Export['kind'],
  path: string,
  write: (folder: ExportFolder) => Promise<void> | void,
): Promise<Export> {
  if (existsSync(path) && (!statSync(path).isDirectory() || readdirSync(path).length > 0))
    throw new UserError(`${path} exists already. Remove it, or name a new folder with --out.`);
  const folder = new ExportFolder(join(dirname(path), `.draft-${newId()}`));
  mkdirSync(folder.path, { recursive: true });
  try {
    await write(folder);
    renameSync(folder.path, path);
  } finally {
    rmSync(folder.path, { recursive: true, force: true });
  }
  return { format: 1, kind, folder: path, files: folder.written.size, leftOut: folder.leftOut };
}
