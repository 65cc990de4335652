import { existsSync, mkdirSync, realpathSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import type { FileEntry, Listing } from '../../../cache/digests.js';
import { digestOf, hashFile } from '../../../cache/hash.js';
import { isWithin } from '../../../cache/paths.js';
import { removeFolder } from '../harness/collect.js';
import { declaredInputs } from '../harness/declared.js';
import { fixedPart, isGlob } from '../harness/patterns.js';
import { Snapshot } from '../harness/snapshot.js';
import { newId } from '../store/store.js';
import type { Candidate } from '../study/space.js';
import type { Study } from '../study/study.js';
import { ViewError, ViewFiles } from '../study/views/files.js';
import type { Dossier } from './dossier.js';
import { mirrorFile, type Extent } from './frozen.js';
import { whyForbidden } from './patch.js';

/** `base.json`, beside a base's mirror. */
export interface Manifest extends Extent {
  /** The variables that the study reads. A secret is here by name alone. */
  env: Record<string, string>;
  /** The files that say how designs are judged, and links, which lead elsewhere than their names say. */
  guarded: string[];
  /** The frozen files that a patch may touch, from the study's folder. */
  permitted: string[];
}

const MOST_SURVEYED = 1_000;
/** As many as `declaredInputs` translates in one call. */
const AT_ONCE = 200;

/** Notes all that is found through it. */
class Survey extends Snapshot {
  readonly files = new Set<string>();
  readonly folders = new Set<string>();
  readonly listed = new Set<string>();
  readonly mounts = new Set<string>();

  constructor(
    { store, surroundings }: Dossier,
    private readonly from: Snapshot,
  ) {
    super(store.digests, surroundings.results);
  }

  override source(path: string): string {
    return this.from.source(path);
  }

  override kind(path: string): 'file' | 'folder' | undefined {
    const kind = super.kind(path);
    if (kind) (kind === 'file' ? this.files : this.folders).add(path);
    return kind;
  }

  override entry(path: string): FileEntry {
    this.kind(path);
    return super.entry(path);
  }

  override listing(folder: string): Listing {
    const listing = super.listing(folder);
    if (!this.listed.has(folder)) for (const { name } of listing.files) this.files.add(join(folder, name));
    this.listed.add(folder);
    return listing;
  }

  override glob(folder: string, pattern: string): string[] {
    const names = super.glob(folder, pattern);
    for (const name of names) this.files.add(join(folder, name));
    this.listed.add(`${folder}\0${pattern}`);
    return names;
  }

  override isMountable(folder: string): boolean {
    return super.isMountable(folder) && this.mounts.add(folder).has(folder);
  }
}

function wrappersOf({ stages }: Study): Array<{ code: string; files: readonly string[] }> {
  const all = stages.flatMap(({ run }) => (run ? [run.wrapper, ...run.borrowed.values()] : []));
  return all.filter(({ files }) => files.length > 0);
}

/** The files that are read when the study is loaded. */
export function planFiles(study: Study): string[] {
  const own = [join(study.workspace, study.file), ...(study.points.file ? [study.points.file] : [])];
  return [...own, ...wrappersOf(study).flatMap(({ files }) => files)];
}

export function planOf(study: Study): string {
  const { file } = study.points;
  return digestOf([study.definition, file && hashFile(file).digest, wrappersOf(study).map(({ code }) => code)]);
}

/** The first candidates, and beside the very first those that differ from it in one value. */
function sampleOf({ points }: Study): Candidate[] {
  const sample = points.first(AT_ONCE);
  if (sample.length < AT_ONCE) return sample;
  const { parameters } = points.space;
  const first = Object.fromEntries([...parameters.keys()].map((name) => [name, sample[0]?.values[name] ?? '']));
  for (const [name, { values = [] }] of parameters) {
    for (const value of values.slice(0, MOST_SURVEYED / parameters.size)) {
      const candidate = points.space.candidate({ ...first, [name]: value });
      if ('id' in candidate) sample.push(candidate);
    }
  }
  return sample;
}

/** Returns the variables that the stages read. */
function surveyStages({ context }: Dossier, study: Study, survey: Survey, env: NodeJS.ProcessEnv): Manifest['env'] {
  const read: Manifest['env'] = Object.fromEntries(study.variables);
  const get = (_: object, name: string): string | undefined =>
    env[name] === undefined ? undefined : (read[name] = env[name]);
  const declared = declaredInputs(study, survey, new Proxy({}, { get }));
  const sample = sampleOf(study);
  for (const stage of study.stages) {
    if (!stage.run || !context.running.includes(stage.name)) continue;
    for (let start = 0; start < sample.length; start += AT_ONCE) declared(stage, sample.slice(start, start + AT_ONCE));
    const options = stage.run.common.resolve({ ...sample[0]?.values, ...stage.members[0] });
    if (Array.isArray(options.env)) for (const name of options.env) get({}, name);
    for (const name of options.secrets ?? []) read[name] = '';
  }
  return read;
}

async function surveyViews({ store }: Dossier, { folder, views }: Study, survey: Survey): Promise<string[]> {
  const files = new ViewFiles({
    folder,
    digestOf: (path) => survey.entry(path).digest,
    source: (path) => survey.source(path),
    memo: store.memo,
  });
  for (const template of views.values()) {
    // The stage that uses a broken set says what is wrong with it.
    await (template.unset ? undefined : files.list(template.resolve({})))?.catch((error: unknown) => {
      if (!(error instanceof ViewError)) throw error;
    });
  }
  return [...survey.files];
}

function matchesOf(from: Snapshot, folder: string, pattern: string): string[] {
  const path = resolve(folder, pattern);
  if (from.kind(path) === 'file') return [path];
  const base = resolve(folder, fixedPart(pattern));
  if (from.kind(base) !== 'folder') return [];
  const rest = relative(base, path);
  return from.glob(base, isGlob(rest) ? `{${rest},${rest}/**}` : '**').map((name) => join(base, name));
}

/** Copies what the study reads of `from`, and what a patch may touch, to the base of this name. */
export async function freeze(
  dossier: Dossier,
  study: Study,
  from: Snapshot,
  env: NodeJS.ProcessEnv,
  name: string,
): Promise<void> {
  const { context, rows } = dossier;
  const survey = new Survey(dossier, from);
  const guarded = new Set([...(await surveyViews(dossier, study, survey)), ...planFiles(study)]);
  for (const path of planFiles(study)) {
    survey.kind(path);
    // Node learns from these whether a wrapper is a module.
    for (let up = dirname(path); path.endsWith('.js') && isWithin(up, context.root); up = dirname(up))
      if (from.kind(join(up, 'package.json'))) guarded.add(join(up, 'package.json'));
  }
  for (const path of guarded) survey.kind(path);
  const read = surveyStages(dossier, study, survey, env);

  const realTop = realpathSync(from.source(context.top));
  const matches = new Set(context.files.patterns.flatMap((pattern) => matchesOf(from, study.folder, pattern)));
  for (const path of [...matches, ...survey.files]) {
    if (!isWithin(path, context.root)) continue;
    if (realpathSync(from.source(path)) !== join(realTop, relative(context.top, path))) guarded.add(path);
  }
  const permitted = [...matches].filter((path) => !whyForbidden(context, guarded, path)).sort();

  const draft = dossier.folder(`draft-${newId()}`);
  const mirror = join(draft, 'files');
  try {
    const mounts = [...survey.mounts].sort();
    for (const folder of mounts.filter((path) => !isWithin(path, context.top))) {
      rows.settle(`input:${folder}`, survey.tree(folder).digest);
      if (existsSync(join(mirror, folder))) continue;
      mkdirSync(dirname(join(mirror, folder)), { recursive: true });
      symlinkSync(folder, join(mirror, folder));
    }
    for (const folder of survey.folders) mkdirSync(join(mirror, folder), { recursive: true });
    for (const path of [...survey.files, ...permitted]) mirrorFile(dossier, from, path, mirror);
    const manifest: Manifest = {
      listed: [...survey.listed],
      mounts,
      env: read,
      guarded: [...guarded],
      permitted: permitted.map((path) => relative(study.folder, path)),
    };
    writeFileSync(join(draft, 'base.json'), JSON.stringify(manifest));
    if (!existsSync(dossier.folder(name))) renameSync(draft, dossier.folder(name));
  } finally {
    removeFolder(draft);
  }
}
