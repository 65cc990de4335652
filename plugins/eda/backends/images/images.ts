import { cached } from '../../../../cache/cached.js';
import type { Digests } from '../../../../cache/digests.js';
import { isWithin } from '../../../../cache/paths.js';
import { StageFailure } from '../../../../tools/tool.js';
import type { Image, ImageLayout, ImageNeeds } from '../image.js';
import { Closure } from './closure.js';
import { BASE_PATHS, BASE_PROGRAMS } from './companions.js';
import { contentsOf, firstChanged, isLive, livePartsOf, manifestOf } from './contents.js';
import { embeddedImage } from './embedded.js';
import { Host, type Env } from './host.js';
import { WORKSPACE } from './places.js';
import { settingOf, type Setting } from './setting.js';
import type { SiteImage } from './site.js';
import { snapshot } from './snapshot.js';

export interface ImagesOptions {
  workspace: string;
  /** Holds the snapshots. */
  folder: string;
  digests: Digests;
  site: Record<string, SiteImage>;
  env: NodeJS.ProcessEnv;
}

/** The images of one run. It sees each file of the host as it was when an image first needed it. */
export class Images {
  private readonly host: Host;
  private readonly settings = new Map<string, Promise<Setting>>();
  private readonly images = new Map<string, Promise<Image>>();
  private readonly snapshots = new Map<string, Promise<Omit<ImageLayout, 'env'>>>();

  constructor(private readonly options: ImagesOptions) {
    this.host = new Host(options.workspace, options.digests);
  }

  /** `name` is `embedded`, `path` or one of the site's. Writes nothing but the memo. */
  resolve(name: string, needs: ImageNeeds): Promise<Image> {
    if (name === 'embedded') return cached(this.images, name, async () => embeddedImage(this.options.digests));
    const key = JSON.stringify([name, needs.programs, needs.optionalPrograms, needs.data]);
    return cached(this.images, key, async () => this.native(name, await this.setting(name), needs));
  }

  private setting(name: string): Promise<Setting> {
    return cached(this.settings, name, async () => {
      const { site, env } = this.options;
      const image = Object.hasOwn(site, name) ? site[name] : name === 'path' ? {} : undefined;
      if (image) return settingOf(name, image, this.host, env as Env);
      const known = ['embedded', 'path', ...Object.keys(site)].join(', ');
      const mend = `define it under "images" in the plugin's options in nx.json, or use one of: ${known}`;
      throw new StageFailure('setup-failure', `there is no image "${name}": ${mend}`);
    });
  }

  private native(name: string, setting: Setting, needs: ImageNeeds): Image {
    const { host } = this;
    const closure = collect(name, setting, needs, host);
    const items = contentsOf(closure, host);
    const live = items.filter(isLive);

    const programFolders = [...closure.programFolders].sort(([, a], [, b]) => a - b).map(([folder]) => folder);
    const libraryFolders = new Set([...(setting.env.LD_LIBRARY_PATH?.split(':') ?? []), ...closure.libraryFolders]);
    const hostEnv: Env = {
      ...setting.env,
      PATH: programFolders.join(':'),
      ...(libraryFolders.size > 0 && { LD_LIBRARY_PATH: [...libraryFolders].join(':') }),
    };
    const place = (value: string): string =>
      value
        .replaceAll(`${host.workspace}/`, `${WORKSPACE}/`)
        .split(':')
        .map((part) => host.place(part))
        .join(':');
    const placed = (values: Env): Env =>
      Object.fromEntries(Object.entries(values).map(([variable, value]) => [variable, place(value)]));

    const digest = host.digests.saveManifest(manifestOf(items, placed(hostEnv)));
    const env = placed({ ...hostEnv, ...setting.licenseEnv });
    const copy = (): Promise<Omit<ImageLayout, 'env'>> =>
      snapshot(`${this.options.folder}/${digest}`, items, host).catch((error: unknown) => {
        this.snapshots.delete(digest);
        throw error;
      });
    return {
      digest,
      embedded: false,
      licenseServers: setting.licenseServers,
      hostEnv: { ...hostEnv, ...setting.licenseEnv },
      layout: async () => ({ ...(await cached(this.snapshots, digest, copy)), env }),
      changed: (sandboxed) => firstChanged(sandboxed ? live : items),
      live: (sandboxed) => livePartsOf(sandboxed ? live : items),
    };
  }
}

function collect(name: string, { paths, search, env }: Setting, needs: ImageNeeds, host: Host): Closure {
  const closure = new Closure(host, search, env);
  for (const path of [...paths, ...BASE_PATHS]) closure.addPath(path);
  const own = paths.flatMap((path) => host.resolve(path)?.real ?? []);
  for (const [rank, folder] of search.programFolders.entries()) {
    if (own.some((path) => isWithin(folder, path))) closure.addToPath(folder, rank);
  }
  // In a fixed order, so that the order in which a stage names them is no part of the digest.
  for (const program of [...new Set([...BASE_PROGRAMS, ...needs.programs, ...needs.optionalPrograms])].sort()) {
    if (closure.addProgram(program) || !needs.programs.includes(program)) continue;
    const where = program.startsWith('/') ? '' : name === 'path' ? ' on PATH' : ` in image "${name}" or on PATH`;
    const mend = 'install it, or give the stage an `image` that has it';
    throw new StageFailure('setup-failure', `the program ${program} is not found${where}: ${mend}`);
  }
  for (const path of needs.data.toSorted()) {
    if (!closure.addPath(path)) throw new StageFailure('setup-failure', `${path} does not exist: install it`);
  }
  return closure;
}
