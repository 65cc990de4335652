import { z } from 'zod';
import { pathOption, type PathOption } from '../options.js';
import { StageFailure, type Context, type ViewSet } from '../tool.js';
import { oneFile } from './paths.js';

/** Spread into a wrapper's options, and pass them to `design`. */
export const designOptions = { netlist: pathOption.optional(), top: z.string().min(1).optional() };

export interface Design {
  /** Declared. */
  netlist: string;
  top: string;
}

/** The netlist and its top module: from the options, or else from the one needed stage that provides a `kind`. */
export function design(options: { netlist?: PathOption; top?: string }, context: Context, kind = 'netlist'): Design {
  const providers = context.needs.filter(({ provides }) => typeof provides[kind] === 'string');
  const [provider] = providers;
  let source = options.netlist;
  if (source === undefined) {
    if (!provider) {
      throw new StageFailure(
        'invalid-request',
        'no netlist: put the stage that makes it in `needs`, or give `netlist`',
      );
    }
    if (providers.length > 1) {
      const stages = [...new Set(providers.map(({ stage }) => stage))].join(', ');
      const remedy = 'need only one, pair its members with `each`, or give `netlist`';
      throw new StageFailure('invalid-request', `${providers.length} netlists come from ${stages}: ${remedy}`);
    }
    source = `${provider.folder}/${String(provider.provides[kind])}`;
  }
  const tops = new Set(providers.map(({ provides }) => provides.top));
  const top = options.top ?? (tops.size === 1 ? [...tops][0] : undefined);
  if (top === undefined) throw new StageFailure('invalid-request', "give `top`, the name of the netlist's top module");
  return { netlist: oneFile(context.files, source, 'netlist'), top };
}

/** Declares the Liberty files of the stage's views, decompressed, in the order of `libraryTimeUnit`. */
export function libertyFiles({ views, files }: Context): string[] {
  const paths = views.flatMap((set) => set.liberty).map(({ path }) => files.unzipped(path));
  if (paths.length > 0) return paths;
  throw new StageFailure('invalid-request', 'no Liberty file: name a view set that has one in `views`');
}

/** The unit in which OpenSTA and OpenROAD read constraints: that of the first library read. Liberty's default is 1ns. */
export function libraryTimeUnit({ views }: Context): string {
  return views.flatMap((set) => set.liberty)[0]?.library.timeUnit ?? '1ns';
}

/** What lies beyond the design's ports: each from the first view set that states it. */
export function portConditions(views: readonly ViewSet[]): Pick<ViewSet, 'driver' | 'load'> {
  return {
    driver: views.find(({ driver }) => driver !== undefined)?.driver,
    load: views.find(({ load }) => load !== undefined)?.load,
  };
}
