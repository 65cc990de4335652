import type { Image, ImageNeeds } from '../../backends/image.js';
import { isReturn } from '../../store/record.js';
import type { Store } from '../../store/store.js';
import type { Stage } from '../../study/stage.js';
import type { Study } from '../../study/study.js';
import { isIntact } from '../reuse.js';
import { Session, type Surroundings } from '../session.js';
import { isFileError } from '../invoke.js';
import type { Provided } from '../prepared.js';
import { translate } from '../translate.js';

/** What a stage needs of the host, for the study's first candidate. */
export interface Requirement {
  stage: Stage;
  image?: string;
  programs: readonly string[];
  /** Those of `programs` that the image lacks. */
  missing: string[];
  /** Why the stage cannot be translated, or its image not be made. */
  failure?: string;
  /** The failure may only be that an earlier stage has not yet written what this one reads. */
  provisional?: boolean;
}

const NOTHING: ImageNeeds = { programs: [], optionalPrograms: [], data: [] };

function messageOf(error: unknown): string {
  if (isFileError(error) || (error instanceof Error && /^(StageFailure|UserError)$/.test(error.name)))
    return error.message;
  throw error;
}

/** Translates every stage without running any: an earlier stage gives its last return, or else empty files. */
export async function requirementsOf(study: Study, store: Store, surroundings: Surroundings): Promise<Requirement[]> {
  const site = { ...surroundings.site, isolation: 'none' as const };
  const session = new Session(study, store, { ...surroundings, site }, true);
  const { images } = session;
  // With a bare image in its place a missing program does not end the translation, so later stages are reached too.
  Object.assign(session, { images: { resolve: (name: string): Promise<Image> => images.resolve(name, NOTHING) } });
  const [candidate] = study.points.first(1);
  const provided = new Map<string, Provided & { isReal: boolean }>();
  const requirements: Requirement[] = [];
  for (const stage of study.stages) {
    if (!stage.run || !candidate) continue;
    const requirement: Requirement = { stage, programs: [], missing: [], failure: stage.run.unset?.message };
    requirements.push(requirement);
    if (requirement.failure) continue;
    const earlier = study.stages.filter(({ name, run }) => run && stage.requires.includes(name));
    const upstream = earlier.flatMap(({ name }) => provided.get(name) ?? []);
    requirement.provisional = earlier.some(({ name }) => !provided.get(name)?.isReal);
    try {
      const prepared = await translate(session, stage, candidate, stage.members[0] ?? {}, upstream);
      const { imageName, imageNeeds, request, provides, corner } = prepared;
      const last = store.records
        .recent(study.name, stage.name, 16)
        .find((record) => isReturn(record.outcome) && isIntact(session, record));
      const empty = store.blobs.put('');
      const outputs = last?.outputs ?? Object.fromEntries(request.outputs.map((path) => [path, empty]));
      const { name, tool } = stage;
      provided.set(name, { stage: name, folder: name, tool, attempt: '', outputs, provides, corner, isReal: !!last });

      // The programs that a script names are optional to its image, but hardly to the script.
      const programs = [
        ...new Set([...imageNeeds.programs, ...(tool === 'command' ? imageNeeds.optionalPrograms : [])]),
      ];
      Object.assign(requirement, { image: imageName, programs, provisional: false });
      for (const program of programs) {
        await images.resolve(imageName, { ...NOTHING, programs: [program] }).catch((error: unknown) => {
          messageOf(error);
          requirement.missing.push(program);
        });
      }
      await images.resolve(imageName, { ...NOTHING, data: imageNeeds.data });
    } catch (error) {
      requirement.failure = messageOf(error);
    }
  }
  return requirements;
}
