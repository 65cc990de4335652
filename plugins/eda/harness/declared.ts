import { join, resolve } from 'node:path';
import type { PathOption } from '../../../tools/options.js';
import { namesInRequests } from '../study/link.js';
import type { Candidate } from '../study/space.js';
import type { Stage } from '../study/stage.js';
import type { Study } from '../study/study.js';
import { identity } from '../study/values.js';
import { viewPaths } from '../study/views/schema.js';
import { RequestFiles } from './files.js';
import { Placement } from './placement.js';
import type { Snapshot } from './snapshot.js';
import { invoke } from './invoke.js';

const MOST_TRANSLATIONS = 200;

/**
 * The host's files, folders and globs that a stage reads, with file lists and includes followed, found without a
 * store, a tool or an upstream return. A folder ends in `/`.
 */
export function declaredInputs(
  study: Study,
  snapshot: Snapshot,
  env: NodeJS.ProcessEnv,
): (stage: Stage, candidates: readonly Candidate[]) => Set<string> {
  const sources = {
    snapshot,
    placement: new Placement(study, study.variables),
    blobs: { read: () => Buffer.alloc(0) },
    env,
  };
  return (stage, candidates) => {
    const { run, members } = stage;
    const paths = [join(study.workspace, study.file), ...(study.points.file ? [study.points.file] : [])];
    if (!run) return new Set(paths);
    paths.push(...[run.wrapper, ...run.borrowed.values()].flatMap(({ files }) => files));
    for (const template of run.views.flatMap((set) => study.views.get(set) ?? [])) {
      if (!template.unset)
        paths.push(
          join(study.folder, 'views.lock'),
          ...viewPaths(template.resolve({})).map((path) => resolve(study.folder, path)),
        );
    }
    const names = namesInRequests(stage);
    const points = candidates.flatMap(({ values }) =>
      members.slice(0, MOST_TRANSLATIONS).map((member) => ({ ...values, ...member })),
    );
    const distinct = new Map(points.map((point) => [names.map((name) => identity(point[name])).join(), point]));
    for (const point of [...distinct.values()].slice(0, MOST_TRANSLATIONS)) {
      const files = new LenientFiles(sources, [], []);
      try {
        invoke(run, point, run.common.resolve(point), {
          files,
          needs: [],
          views: [],
          threads: 1,
          variables: {},
          embedded: false,
        });
      } catch {
        // What it asked for before it missed a view or an upstream return is still true.
      }
      paths.push(...files.asked);
    }
    return new Set(paths.map((path) => (snapshot.kind(path) === 'folder' ? `${path}/` : path)));
  };
}

/** Takes a file that is not there yet for an empty one, so that the paths after it are still asked for. */
class LenientFiles extends RequestFiles {
  override place(source: PathOption): string {
    return typeof source === 'object' && 'stage' in source ? join(source.stage, source.path) : super.place(source);
  }

  override kind(source: PathOption): 'file' | 'folder' | undefined {
    return typeof source === 'object' && 'stage' in source ? 'file' : super.kind(source);
  }

  override add(source: PathOption): string[] {
    try {
      return super.add(source);
    } catch {
      return [this.place(source)];
    }
  }

  override text(source: PathOption): string {
    try {
      return super.text(source);
    } catch {
      return '';
    }
  }
}
