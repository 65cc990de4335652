import { StageFailure } from '../../../tools/tool.js';
import { removeFolder } from '../harness/collect.js';
import type { Surroundings } from '../harness/session.js';
import { Snapshot } from '../harness/snapshot.js';
import { isFileError } from '../harness/invoke.js';
import type { Provided } from '../harness/prepared.js';
import { translate } from '../harness/translate.js';
import { newId, type Store } from '../store/store.js';
import type { Study } from '../study/study.js';
import { Base } from './base.js';
import { Dossier, START } from './dossier.js';
import { freeze } from './freeze.js';
import { Sight } from './sight.js';
import { contextOf } from './spec.js';
import type { ExperimentSpec } from './types.js';

/** Pins the tools of every stage that can be translated before any has run. The rest are pinned when first used. */
async function pinImages(base: Base): Promise<void> {
  const { context, store } = base.dossier;
  const { unpatched } = new Sight(base, base.session(true));
  const [candidate] = base.study.points.first(1);
  const provided = new Map<string, Provided>();
  for (const stage of base.stages(context.running).values()) {
    if (!candidate) return;
    const upstream = stage.requires.flatMap((name) => provided.get(name) ?? []);
    try {
      const { request, provides, corner } = await translate(
        unpatched,
        stage,
        candidate,
        stage.members[0] ?? {},
        upstream,
      );
      const outputs = Object.fromEntries(request.outputs.map((path) => [path, store.blobs.put('')]));
      const { name, tool } = stage;
      provided.set(name, { stage: name, folder: name, tool, attempt: '', outputs, provides, corner });
    } catch (error) {
      if (!isFileError(error) && !(error instanceof StageFailure)) throw error;
    }
  }
}

/** Freezes a study as a new experiment, and returns its id. */
export async function create(
  study: Study,
  store: Store,
  surroundings: Surroundings,
  spec: ExperimentSpec,
): Promise<string> {
  const id = `exp-${newId().slice(0, 10)}`;
  const context = contextOf(study, id, spec);
  const dossier = new Dossier(store, surroundings, id, context);
  try {
    await freeze(dossier, study, new Snapshot(store.digests, surroundings.results), surroundings.env, START);
    const base = await Base.open(dossier, START);
    context.files.paths = base.manifest.permitted;
    await pinImages(base);
    dossier.rows.create(JSON.stringify(context));
  } catch (error) {
    removeFolder(dossier.folder());
    throw error;
  }
  return id;
}
