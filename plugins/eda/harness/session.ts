import { fileURLToPath } from 'node:url';
import type { Digest } from '../../../cache/hash.js';
import { StageFailure } from '../../../tools/tool.js';
import type { Backend } from '../backends/backend.js';
import { Images } from '../backends/images/images.js';
import type { Store } from '../store/store.js';
import { readCode } from '../study/code.js';
import type { Study } from '../study/study.js';
import type { Views } from '../study/views/views.js';
import type { FileSources } from './files.js';
import { Placement } from './placement.js';
import { Confidential } from './remote/confidential.js';
import { backendOf, type Site } from './site.js';
import { Snapshot } from './snapshot.js';
import { Sweeper } from './sweeper.js';

export interface Surroundings {
  /** The workspace root. */
  root: string;
  results: string;
  site: Site;
  env: NodeJS.ProcessEnv;
}

export interface Isolation {
  /** As it stands in the key. */
  name: string;
  sandboxed: boolean;
  /** Its returns serve later runs. */
  reusable: boolean;
}

const SANDBOX: Isolation = { name: 'sandbox', sandboxed: true, reusable: true };
const UNCONFINED: Isolation = { name: 'unconfined', sandboxed: false, reusable: false };

export function isReusable(isolation: string): boolean {
  return isolation !== UNCONFINED.name;
}

export function inCi(env: NodeJS.ProcessEnv): boolean {
  return !/^(false|0|)$/i.test(env.CI ?? '');
}

let readerCode: Promise<Digest> | undefined;

/** The digest of the code that turns retained files into a return, which is part of every parser's key. */
export function harnessParserCode(): Promise<Digest> {
  return (readerCode ??= readCode(fileURLToPath(new URL('./read.js', import.meta.url))).then(({ digest }) => digest));
}

/** What the requests of one run share. What is costly to set up waits until a request needs it. */
export class Session implements FileSources {
  readonly startedAt = Date.now();
  readonly env: NodeJS.ProcessEnv;
  readonly site: Site;
  readonly snapshot: Snapshot;
  readonly placement: Placement;
  readonly blobs: Store['blobs'];
  readonly images: Images;
  readonly sweeper = new Sweeper();
  readonly warnings = new Set<string>();
  /** Every host file and image that a request used, with its digest. */
  readonly inputs = new Map<string, string>();
  /** The records that this run made or cites. */
  readonly cited = new Set<string>();
  private readonly backends = new Map<string, Promise<Backend>>();
  private isolationOnce?: Promise<Isolation>;
  private viewsOnce?: Promise<Views>;
  private confidentialOnce?: Confidential;

  constructor(
    readonly study: Study,
    readonly store: Store,
    readonly surroundings: Surroundings,
    /** Nothing runs, and nothing is recorded or locked. */
    readonly dry: boolean,
  ) {
    const { root, results, site, env } = surroundings;
    [this.env, this.site, this.blobs] = [env, site, store.blobs];
    this.snapshot = new Snapshot(store.digests, results);
    this.placement = new Placement(study, study.variables);
    this.images = new Images({
      workspace: root,
      folder: `${store.folder}/images`,
      digests: store.digests,
      site: site.images,
      env,
    });
  }

  backend(name: string): Promise<Backend> {
    if (!this.backends.has(name)) this.backends.set(name, this.openBackend(name));
    return this.backends.get(name)!;
  }

  isolation(embedded: boolean, stage: string): Promise<Isolation> | Isolation {
    const { isolation } = this.site;
    // This host cannot tell whether a node has a sandbox. One that has none refuses the job.
    const onNode = backendOf(this.site, stage) !== 'local' && (isolation === 'auto' || isolation === 'bubblewrap');
    return embedded || onNode ? SANDBOX : (this.isolationOnce ??= this.chooseIsolation());
  }

  views(): Promise<Views> {
    return (this.viewsOnce ??= this.openViews());
  }

  confidential(): Confidential {
    return (this.confidentialOnce ??= new Confidential(this));
  }

  async close(): Promise<void> {
    await this.sweeper.close();
    for (const backend of this.backends.values()) await (await backend).close();
  }

  private async openBackend(name: string): Promise<Backend> {
    const { env, site } = this;
    if (name === 'local') return new (await import('../backends/local.js')).LocalBackend({ env });
    return new (await import('../backends/slurm/slurm.js')).SlurmBackend({ env, site: site.slurm });
  }

  private async chooseIsolation(): Promise<Isolation> {
    const { isolation } = this.site;
    if (typeof isolation === 'object')
      return { name: `container:${isolation.container}`, sandboxed: false, reusable: true };
    if (isolation === 'none') return { name: 'none', sandboxed: false, reusable: true };
    const problem = (await import('../backends/bubblewrap.js')).sandboxProblem(this.env)?.replace(/\.$/, '');
    if (problem === undefined) return SANDBOX;
    if (isolation === 'bubblewrap') throw new StageFailure('setup-failure', problem);
    this.warnings.add(
      `Returns of native tools will not be reused by later runs: ${problem}. Or, if all inputs are declared, set isolation to none.`,
    );
    return UNCONFINED;
  }

  private async openViews(): Promise<Views> {
    const { Views } = await import('../study/views/views.js');
    const { name, folder, corners, views } = this.study;
    const usable = [...views].filter(([, template]) => !template.unset);
    return new Views({
      study: name,
      folder,
      corners,
      sets: Object.fromEntries(usable.map(([set, template]) => [set, template.resolve({})])),
      digestOf: (path) => this.snapshot.entry(path).digest,
      source: (path) => this.snapshot.source(path),
      memo: this.store.memo,
      lock: inCi(this.env) ? 'require' : this.dry ? 'ignore-missing' : 'write',
    });
  }
}
