import { createReadStream, existsSync, realpathSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import type { Digest } from '../../../../cache/hash.js';
import type { Stage } from '../../study/stage.js';
import { viewPaths } from '../../study/views/schema.js';
import { inputAt } from '../lineage.js';
import { fixedPart, isGlob, matcher } from '../patterns.js';
import type { Session } from '../session.js';
import type { Prepared } from '../prepared.js';

/** Tells the requests that read what the study marks as confidential, or that come after one that does. */
export class Confidential {
  /** Says which mark names nothing. It may stand for anything, so then every request is confidential. */
  readonly unmatched?: string;
  /** Files and folders, with links resolved. */
  private readonly marked = new Set<string>();
  private digests?: Set<Digest>;
  /** By name too, for a file that only a proposal has. */
  private readonly patterns: string[] = [];
  private readonly sets = new Set<string>();
  private readonly stages: ReadonlyMap<string, Stage>;
  private readonly known = new Map<string, boolean>();
  /** By candidate, the stages that read something marked. */
  private readonly readers = new Map<string, Set<string>>();

  constructor(private readonly session: Session) {
    const { study } = session;
    this.stages = new Map(study.stages.map((stage) => [stage.name, stage]));
    if (study.unsetMark) this.unmatched = `\`confidential\` names ${study.unsetMark}, and a variable in it is not set`;
    for (const pattern of study.confidential) {
      if (!this.mark(pattern)) this.unmatched ??= `\`confidential\` names ${pattern}, and no file matches`;
    }
    for (const [name, template] of study.views) {
      const set = template.unset ? undefined : template.resolve({});
      if (!set?.confidential) continue;
      this.sets.add(name);
      for (const pattern of viewPaths(set)) this.mark(pattern);
    }
  }

  /** Must hear of every request of the run, so that it knows them when later stages ask. */
  covers(prepared: Prepared): boolean {
    if (this.unmatched !== undefined) return true;
    if (this.patterns.length === 0) return false;
    const { stage, origin } = prepared;
    const { id } = origin.candidate;
    const reads = this.markedIn(prepared) !== undefined;
    if (reads) this.readers.set(id, (this.readers.get(id) ?? new Set<string>()).add(stage.name));
    return reads || this.isDerived(id, stage.name, new Set());
  }

  get hasMarks(): boolean {
    return this.marked.size > 0 || this.sets.size > 0 || this.unmatched !== undefined;
  }

  /** The paths of a request's marked inputs. Undefined if it reads nothing that is marked. */
  markedIn({ inputs, views }: Prepared): string[] | undefined {
    if (!this.hasMarks) return undefined;
    const paths = [...inputs].flatMap(([path, { host }]) =>
      this.unmatched !== undefined || this.touches(host) || this.touches(this.session.placement.toHost(path))
        ? path
        : [],
    );
    return paths.length > 0 || this.marksViews(views) ? paths : undefined;
  }

  marksViews(views: Prepared['views'] = {}): boolean {
    return Object.keys(views).some((name) => this.sets.has(name));
  }

  /** Of a past attempt's input: its path is marked, or its bytes are those of a marked file. */
  marksNow(path: string, digest: Digest): boolean {
    if (!this.hasMarks) return false;
    const { placement, store } = this.session;
    if (this.touches(placement.toHost(path)) || this.touches(placement.toHost(`${path}.gz`))) return true;
    this.digests ??= new Set([...this.marked].map((file) => store.digests.file(file).digest));
    const members = Object.entries(store.digests.manifest(digest) ?? {}).map((entry) => inputAt(...entry).digest);
    return [digest, ...members].some((one) => this.digests?.has(one));
  }

  /** Through gates and formulas too: which candidates pass a gate tells something of the metric that it reads. */
  private isDerived(candidate: string, name: string, seen: Set<string>): boolean {
    if (seen.size === seen.add(`${candidate}/${name}`).size) return false;
    const { after = [], afterBaseline = [] } = this.stages.get(name) ?? {};
    const baseline = this.session.study.points.baseline?.id ?? '';
    const tells = (id: string) => (earlier: string) =>
      this.readers.get(id)?.has(earlier) || this.isDerived(id, earlier, seen);
    return after.some(tells(candidate)) || afterBaseline.some(tells(baseline));
  }

  private mark(pattern: string): boolean {
    const { snapshot, study } = this.session;
    const path = resolve(study.folder, pattern);
    const base = resolve(study.folder, fixedPart(pattern));
    this.patterns.push(path);
    let matches = existsSync(path) ? [path] : [];
    if (matches.length === 0 && isGlob(pattern) && snapshot.kind(base) === 'folder') {
      const glob = relative(base, path);
      matches = [glob, `${glob}/**/*`].flatMap((one) => snapshot.glob(base, one)).map((name) => join(base, name));
    }
    for (const match of matches) for (const real of this.realPaths(match)) this.marked.add(real);
    return matches.length > 0;
  }

  private touches(host: string | undefined): boolean {
    if (host === undefined) return false;
    let touches = this.known.get(host);
    if (touches === undefined) {
      touches =
        this.patterns.some((pattern) => matcher(pattern)(host)) ||
        this.realPaths(host).some((real) => this.marked.has(real));
      this.known.set(host, touches);
    }
    return touches;
  }

  /** Where a file, or each file of a folder, really lies. */
  private realPaths(path: string): string[] {
    const { snapshot } = this.session;
    const kind = snapshot.kind(path);
    const names = kind === 'folder' ? snapshot.listing(path).files.map(({ name }) => name) : kind ? [''] : [];
    return names.map((name) => realpathSync.native(join(path, name)));
  }
}

/** Logs and reports are kept without secrets, but outputs as the tool wrote them. */
export async function holdsAny(path: string, secrets: readonly string[]): Promise<boolean> {
  const overlap = Math.max(...secrets.map((secret) => Buffer.byteLength(secret)));
  let tail = Buffer.alloc(0);
  for await (const chunk of createReadStream(path) as AsyncIterable<Buffer>) {
    const window = Buffer.concat([tail, chunk]);
    if (secrets.some((secret) => window.includes(secret))) return true;
    tail = window.subarray(-overlap);
  }
  return false;
}
