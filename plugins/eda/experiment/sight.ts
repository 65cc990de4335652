import { digestOf } from '../../../cache/hash.js';
import { StageFailure } from '../../../tools/tool.js';
import type { Image, ImageNeeds } from '../backends/image.js';
import { Session } from '../harness/session.js';
import type { Snapshot } from '../harness/snapshot.js';
import type { Base } from './base.js';
import { START } from './dossier.js';
import { Frozen, Patched } from './frozen.js';

const SYSTEM_PROGRAM = /^(\/usr(\/local)?)?\/s?bin\/[^/]+$/;

/** The sessions in which one run translates a base's stages. They see its files and variables, and none of the host's. */
export class Sight {
  readonly unpatched: Session;

  constructor(
    private readonly base: Base,
    private readonly run: Session,
  ) {
    const { dossier, mirror, manifest, name } = base;
    this.unpatched = this.through(
      new Frozen(dossier, mirror, manifest, name === START ? run.snapshot : undefined),
      false,
    );
  }

  patched(overlay: string, paths: readonly string[]): Session {
    const { dossier, mirror, manifest } = this.base;
    const touched = new Set(paths.map((path) => this.base.hostPath(path)));
    const session = this.through(new Patched(dossier, overlay, new Frozen(dossier, mirror, manifest), touched), true);
    return Object.assign(session, { views: () => this.unpatched.views() });
  }

  private through(snapshot: Snapshot, isPatched: boolean): Session {
    const { base, run } = this;
    const session = new Session(base.study, run.store, { ...run.surroundings, env: base.manifest.env }, true);
    return Object.assign(session, {
      snapshot,
      images: { resolve: (name: string, needs: ImageNeeds) => this.image(name, needs, isPatched) },
      isolation: run.isolation.bind(run),
    });
  }

  /** A script or a makefile can bring a host file into its image, by naming it as a program. */
  private async image(name: string, needs: ImageNeeds, isPatched: boolean): Promise<Image> {
    const { rows } = this.base.dossier;
    for (const program of needs.optionalPrograms.filter((path) => path.includes('/') && !SYSTEM_PROGRAM.test(path))) {
      if (!isPatched) rows.settle(`program:${program}`, name);
      else if (!rows.settled(`program:${program}`))
        throw new StageFailure(
          'invalid-request',
          `the patch names the program ${program}, which the frozen study does not use`,
        );
    }
    const image = await this.run.images.resolve(name, needs);
    if (rows.settle(`image:${digestOf([name, needs])}`, image.digest) === image.digest) return image;
    const programs = [...needs.programs, ...needs.optionalPrograms].join(', ');
    throw new StageFailure(
      'setup-failure',
      `the image "${name}" (${programs}) has changed since the experiment first used it. Put it back, or create a new experiment.`,
    );
  }
}
