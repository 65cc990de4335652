import { chmodSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import { isWithin } from '../../../cache/paths.js';
import { Session } from '../harness/session.js';
import { UserError } from '../study/errors.js';
import { compileExpression, type Expression } from '../study/expression/compile.js';
import type { Stage } from '../study/stage.js';
import { loadStudy, type Study } from '../study/study.js';
import type { Fail } from '../study/values.js';
import type { Changes, Dossier } from './dossier.js';
import { planFiles, planOf, type Manifest } from './freeze.js';
import { Points } from './points.js';

export function expressionIn({ points, stages }: Study, text: string, hasBaseline: boolean, fail: Fail): Expression {
  const vocabulary = {
    parameters: points.parameters,
    stages: new Map(stages.map((one) => [one.name, one])),
    hasBaseline,
  };
  return compileExpression(text, vocabulary, fail);
}

/** Loads the study from a mirror, and gives it the host's paths again, so that its keys are those of any other run. */
export async function loadMirrored({ context }: Dossier, mirror: string, env: NodeJS.ProcessEnv): Promise<Study> {
  const study = await loadStudy(join(mirror, context.file), join(mirror, context.root), env);
  const stray = planFiles(study).find((path) => !isWithin(path, mirror));
  if (stray)
    throw new UserError(`${study.file} names ${stray} by an absolute path, which cannot be frozen. Make it relative.`);
  if (planOf(study) !== context.plan)
    throw new UserError(
      `${study.file}, its candidates or its wrappers differ from those that the experiment froze. Create a new experiment.`,
    );
  const onHost = (path: string): string => `/${relative(mirror, path)}`;
  const { file } = study.points;
  for (const { run } of study.stages) {
    if (!run) continue;
    for (const wrapper of [run.wrapper, ...run.borrowed.values()]) wrapper.files = wrapper.files.map(onHost);
  }
  const points = { ...study.points, file: file && onHost(file) };
  return { ...study, points, workspace: context.root, folder: dirname(context.file) };
}

/** The frozen study and files on which candidates stand: those of the start, or of a commit that one was rebased on. */
export class Base {
  readonly points: Points;
  readonly goals: Expression[];
  readonly guarded: ReadonlySet<string>;

  private constructor(
    readonly dossier: Dossier,
    readonly name: string,
    readonly manifest: Manifest,
    readonly mirror: string,
    readonly study: Study,
  ) {
    const { minimize, maximize } = dossier.context.goal;
    this.points = new Points(study, dossier.context);
    this.goals = [...minimize, ...maximize].map((text) => this.expression(text, (message) => new UserError(message)));
    this.guarded = new Set(manifest.guarded);
  }

  static async open(dossier: Dossier, name: string): Promise<Base> {
    const manifest = JSON.parse(readFileSync(dossier.folder(name, 'base.json'), 'utf8')) as Manifest;
    const mirror = dossier.folder(name, 'files');
    return new Base(dossier, name, manifest, mirror, await loadMirrored(dossier, mirror, manifest.env));
  }

  expression(text: string, fail: Fail): Expression {
    return expressionIn(this.study, text, this.dossier.context.baseline !== undefined, fail);
  }

  stages(names: readonly string[]): Map<string, Stage> {
    return new Map(this.study.stages.filter(({ name }) => names.includes(name)).map((stage) => [stage.name, stage]));
  }

  hostPath(path: string): string {
    return resolve(this.study.folder, path);
  }

  /** Where a file lies, by its path from the study's folder. */
  stored(path: string): string {
    return join(this.mirror, this.hostPath(path));
  }

  /** Its bytes as Latin-1 text, or `null` where there is no such file. */
  bytes(path: string): string | null {
    return statSync(this.stored(path), { throwIfNoEntry: false })?.isFile()
      ? readFileSync(this.stored(path), 'latin1')
      : null;
  }

  /** A new file is executable if it names its interpreter. */
  isExecutable(path: string, content: string): boolean {
    return this.bytes(path) === null ? content.startsWith('#!') : (statSync(this.stored(path)).mode & 0o100) !== 0;
  }

  writeOverlay(folder: string, changes: Changes): void {
    for (const [path, content] of Object.entries(changes)) {
      const target = join(folder, this.hostPath(path));
      mkdirSync(dirname(target), { recursive: true });
      if (content === null) continue;
      writeFileSync(target, content, 'latin1');
      chmodSync(target, this.isExecutable(path, content) ? 0o755 : 0o644);
    }
  }

  /** A run in which requests are dispatched. It is confined, whatever the site says. */
  session(dry: boolean): Session {
    const { store, surroundings } = this.dossier;
    const site = { ...surroundings.site, isolation: 'bubblewrap' as const };
    return new Session(this.study, store, { ...surroundings, site }, dry);
  }
}

export type Bases = (name: string) => Promise<Base>;

export function basesOf(dossier: Dossier): Bases {
  const known = new Map<string, Promise<Base>>();
  return (name) => {
    if (!known.has(name)) known.set(name, Base.open(dossier, name));
    return known.get(name) as Promise<Base>;
  };
}
