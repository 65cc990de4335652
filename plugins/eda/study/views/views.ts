import { cached } from '../../../../cache/cached.js';
import type { Memo } from '../../../../cache/digests.js';
import { digestOf, type Digest } from '../../../../cache/hash.js';
import type { LibrarySummary } from '../../../../tools/formats/library.js';
import { StageFailure, type ViewSet } from '../../../../tools/tool.js';
import type { Verdict } from './check.js';
import { ViewError, ViewFiles, type ViewFile } from './files.js';
import { abridged } from './format.js';
import { DamagedLock, drift, pin, readLock, writeLock, type Lock } from './lock.js';
import type { CornerSpec, ViewKind, ViewSetSpec } from './schema.js';

export interface ViewsOptions {
  /** The study's name, for messages. */
  study: string;
  /** The study's folder, absolute. */
  folder: string;
  sets: Record<string, ViewSetSpec>;
  corners: Record<string, CornerSpec>;
  /** Must give the same answer throughout a run. */
  digestOf(absolutePath: string): Digest;
  /** Where a file's bytes lie, if not at its own path. */
  source?(absolutePath: string): string;
  memo: Memo;
  /** What `use` does about a consistent set that the lock lacks. */
  lock: 'write' | 'require' | 'ignore-missing';
}

export interface CheckedSet extends ViewSet {
  /** Of the set's files at this corner. */
  readonly digest: Digest;
  readonly waived: string[];
  /** What the check could not decide. */
  readonly unchecked: string[];
}

export interface SetReport {
  name: string;
  /** The lock lacked the set, or had other digests for it. */
  changed: boolean;
  cells: number;
  problems: string[];
  waived: string[];
  unchecked: string[];
}

export interface BindReport {
  passed: boolean;
  /** The path of `views.lock`. */
  lock: string;
  sets: SetReport[];
}

function refusal(heading: string, problems: readonly string[]): StageFailure {
  return new StageFailure('setup-failure', [heading, ...abridged(problems, 8)].join('\n  '));
}

/** The view sets of one study, for one run. */
export class Views {
  private readonly files: ViewFiles;
  private readonly lockPath: string;
  private readonly command: string;
  private readonly admitted = new Map<string, Promise<{ files: ViewFile[]; verdict: Verdict }>>();
  private readonly used = new Map<string, Promise<CheckedSet>>();

  constructor(private readonly options: ViewsOptions) {
    this.files = new ViewFiles(options);
    this.lockPath = this.files.source('views.lock');
    this.command = `\`nx run ${options.study}:bind\``;
  }

  /** The set at a corner, if it is consistent and as the lock has it. Otherwise a `setup-failure`. */
  use(set: string, corner: string | undefined): Promise<CheckedSet> {
    return cached(this.used, JSON.stringify([set, corner]), () =>
      this.select(set, corner).catch((error: unknown) => {
        if (!(error instanceof ViewError)) throw error;
        const remedy = error instanceof DamagedLock ? ` Write it again with ${this.command}.` : '';
        throw new StageFailure('setup-failure', `View set ${set}: ${error.message}${remedy}`);
      }),
    );
  }

  /** Checks every set and, only if all pass, pins their digests. */
  async bind(): Promise<BindReport> {
    const [sets, next]: [SetReport[], Lock] = [[], new Map()];
    try {
      const before = this.replaceableLock();
      for (const [name, spec] of Object.entries(this.options.sets))
        sets.push(await this.report(name, spec, before, next));
      const passed = sets.every(({ problems }) => problems.length === 0);
      if (passed && (before || sets.length > 0)) writeLock(this.lockPath, next);
      return { passed, lock: this.lockPath, sets };
    } catch (error) {
      const refused = Object.keys(this.options.sets).map((name) => unreadable(name, error));
      return { passed: false, lock: this.lockPath, sets: refused };
    }
  }

  private replaceableLock(): Lock | undefined {
    try {
      return readLock(this.lockPath);
    } catch (error) {
      if (error instanceof DamagedLock) return new Map();
      throw error;
    }
  }

  private async report(name: string, spec: ViewSetSpec, before: Lock | undefined, next: Lock): Promise<SetReport> {
    try {
      const files = await this.files.list(spec);
      const { cells, problems, waived, unchecked } = await this.check(spec, files);
      next.set(name, pin(files));
      return {
        name,
        changed: digestOf(before?.get(name)) !== digestOf(pin(files)),
        cells,
        problems,
        waived,
        unchecked,
      };
    } catch (error) {
      return unreadable(name, error);
    }
  }

  private check(spec: ViewSetSpec, files: ViewFile[]): Promise<Verdict> {
    const { corners } = this.options;
    return this.files.remember(['verdict', spec, files, corners], async () => {
      const { checkSet } = await import('./check.js');
      return checkSet(spec, files, corners, this.files);
    });
  }

  private async admit(name: string, spec: ViewSetSpec): Promise<{ files: ViewFile[]; verdict: Verdict }> {
    const files = await this.files.list(spec);
    const lock = readLock(this.lockPath);
    const pinned = lock?.get(name);
    const { moved, unmoved } = pinned ? drift(files, pinned) : { moved: [], unmoved: [] };
    if (moved.length > 0) {
      const still = unmoved.length > 0 ? `, but ${abridged(unmoved, 8).join(', ')} did not change` : '';
      throw new StageFailure(
        'setup-failure',
        `View set ${name} is stale: since views.lock was written, ${abridged(moved, 8).join(', ')}${still}.\n` +
          `Once the views belong together, bind again: ${this.command}.`,
      );
    }
    if (!pinned && this.options.lock === 'require') {
      const lack = lock ? 'views.lock lacks it' : 'views.lock is missing';
      throw new ViewError(`${lack}, and a run in CI does not write it. Run ${this.command} and commit views.lock.`);
    }
    const verdict = await this.check(spec, files);
    if (verdict.problems.length > 0) {
      throw refusal(`View set ${name} is inconsistent (${this.command} lists every problem):`, verdict.problems);
    }
    if (!pinned && this.options.lock === 'write') {
      // Other sets may have been pinned while this one was checked.
      writeLock(this.lockPath, (readLock(this.lockPath) ?? new Map()).set(name, pin(files)));
    }
    return { files, verdict };
  }

  private async select(name: string, corner: string | undefined): Promise<CheckedSet> {
    const spec = Object.hasOwn(this.options.sets, name) ? this.options.sets[name] : undefined;
    if (!spec) throw new ViewError('the study declares no such set.');
    const corners = Array.isArray(spec.liberty) ? [] : Object.keys(spec.liberty ?? {});
    const has = `Liberty files for ${corners.join(', ')}`;
    if (corners.length > 0 && corner !== undefined && !corners.includes(corner)) {
      throw new ViewError(`it has ${has}, but none for the corner ${corner}.`);
    }
    const { files: all, verdict } = await cached(this.admitted, name, () => this.admit(name, spec));
    const here = verdict.borrowed.find((entry) => entry.corner === corner);
    if (here?.problems.length) throw refusal(`View set ${name} does not fit the corner ${corner}:`, here.problems);

    const files = all.filter((file) => file.corner === undefined || file.corner === corner);
    const named = (kind: ViewKind): ViewFile[] => files.filter((file) => file.kind === kind && !file.included);
    const paths = (kind: ViewKind): string[] => named(kind).map(({ path }) => path);
    const liberty: Array<ViewSet['liberty'][number]> = [];
    for (const file of named('liberty')) liberty.push({ path: file.path, library: await this.summary(file) });
    return {
      name,
      // A tool that reads only the Verilog view needs no corner.
      get liberty() {
        if (corners.length === 0 || corner !== undefined) return liberty;
        throw new StageFailure('setup-failure', `View set ${name} has ${has}, but the stage names no \`corner\`.`);
      },
      lef: paths('lef'),
      verilog: paths('verilog'),
      upf: paths('upf'),
      dontUse: spec.dont_use ?? [],
      driver: spec.driver,
      load: spec.load,
      digest: digestOf(files.map(({ kind, digest }) => [kind, digest])),
      waived: [...verdict.waived, ...(here?.waived ?? [])],
      unchecked: verdict.unchecked,
    };
  }

  private summary(file: ViewFile): Promise<LibrarySummary> {
    return this.files.remember(['summary', file.digest], async () => {
      const { libertyOf } = await import('./readings.js');
      return (await libertyOf(file, this.files)).summary;
    });
  }
}

function unreadable(name: string, error: unknown): SetReport {
  if (!(error instanceof ViewError)) throw error;
  return { name, changed: false, cells: 0, problems: [error.message], waived: [], unchecked: [] };
}
