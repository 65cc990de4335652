import { resolve } from 'node:path';
import { sha256 } from '../../../../cache/hash.js';
import type { Manifests } from '../../harness/difference.js';
import type { Summary } from '../../harness/summary.js';
import { folderFindings, readSummary, summaryFileAt, type Findings } from '../../report/folder.js';
import { storeSource } from '../../report/results.js';
import { counted } from '../../report/text.js';
import type { PastRun } from '../../store/history.js';
import type { Store } from '../../store/store.js';
import { suggest, UserError } from '../../study/errors.js';
import { withStore } from '../with-store.js';
import { openWorkspace, type WorkspaceOptions } from '../workspace.js';

/** Shorter ones would be mistaken for words. */
export const ID_PREFIX = /^[\da-f]{4,64}$/;

export function fileNamed(name: string, { cwd = process.cwd() }: WorkspaceOptions): string | undefined {
  return summaryFileAt(resolve(cwd, name));
}

export function isStudy({ history }: Store, name: string): boolean {
  return history.ofStudy(name, 1).length > 0;
}

/** `STUDY`, `STUDY~2` for the one two before its latest, or the beginning of an experiment's id. */
export function findPastRun(store: Store, name: string): PastRun {
  const { history } = store;
  const [, study = name, back = '0'] = /^(.*)~(\d{1,9})$/.exec(name) ?? [];
  if (isStudy(store, study)) {
    const runs = history.ofStudy(study, Number(back) + 1, true);
    const run = runs[Number(back)];
    if (run) return run;
    throw new UserError(
      `there is no ${name}: ${study} has ${counted(runs.length, 'experiment')} with all its candidates and stages`,
    );
  }
  const runs = ID_PREFIX.test(name) ? history.withId(name) : [];
  if (new Set(runs.map(({ id }) => id)).size > 1)
    throw new UserError(`several experiments begin with ${name}. Give more digits.`);
  if (runs[0]) return runs[0];
  throw new UserError(
    `"${name}" is no summary file, no folder with one, no experiment and no study that has run. ${suggest(study, history.studies())}`,
  );
}

function storedPath({ blobs }: Store, run: PastRun, part: 'summary' | 'cited'): string {
  if (blobs.has(run[part])) return blobs.path(run[part]);
  throw new UserError(`the summary of experiment ${run.id.slice(0, 12)} of ${run.study} is no longer stored`);
}

export function summaryOf(store: Store, run: PastRun): Summary {
  return readSummary(storedPath(store, run, 'summary'), false);
}

export function storedFindings(store: Store, run: PastRun): Findings {
  storedPath(store, run, 'cited');
  const cited = new Set(JSON.parse(store.blobs.read(run.cited).toString()) as string[]);
  return { ...storeSource(summaryOf(store, run), cited, store), ...storedManifests(store) };
}

/** A summary file, a folder with one, or what `findPastRun` takes. */
export function openFindings(name: string, options: WorkspaceOptions, store: Store | undefined): Findings {
  const file = fileNamed(name, options);
  if (file) return folderFindings(file);
  if (!store) throw new UserError(`${name} is no summary file, and no folder with one`);
  return storedFindings(store, findPastRun(store, name));
}

/** Opens the store only if a name needs it, so that files can be read outside any workspace. */
export async function withStoreFor<Result>(
  names: ReadonlyArray<string | undefined>,
  options: WorkspaceOptions,
  use: (store: Store | undefined) => Promise<Result> | Result,
): Promise<Result> {
  const arePaths = names.every((name) => name !== undefined && (name.includes('/') || fileNamed(name, options)));
  return arePaths ? use(undefined) : withStore(openWorkspace(options), use);
}

/** An image's variables come from the site's setup line, which may export anything, so only their digests are given. */
export function storedManifests({ digests }: Store): Manifests {
  return {
    manifest(digest) {
      const entries = Object.entries(digests.manifest(digest) ?? {});
      if (entries.length === 0) return undefined;
      return Object.fromEntries(entries.map(([name, entry]) => [name, name.startsWith('$') ? sha256(entry) : entry]));
    },
  };
}

export function allManifests(...sources: Manifests[]): Manifests {
  return { manifest: (digest) => sources.map((source) => source.manifest(digest)).find(Boolean) };
}
