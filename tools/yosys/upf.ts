import { z } from 'zod';
import { checkUpf, upfIncludes } from '../formats/upf-check.js';
import type { Design, DesignModule } from '../formats/upf-design.js';
import type { SourceText } from '../formats/verilog-tokens.js';
import type { PathOption } from '../options.js';
import { StageFailure, type Context, type Returned } from '../tool.js';
import type { Script } from './script.js';

const HIERARCHY = 'hierarchy.json';
const MOST_PROBLEMS = 5;

/** Keeps the elaborated design, before flattening renames what a UPF file names. */
export const WRITE_HIERARCHY: Script = { lines: [`write_json ${HIERARCHY}`], reports: [HIERARCHY] };

/** A UPF file, then those that it loads. */
export function readUpf(source: PathOption, { files }: Context): SourceText[] {
  const texts = new Map([[files.place(source), files.text(source)]]);
  for (const [path, text] of texts) {
    for (const loaded of upfIncludes(path, text)) {
      if (!texts.has(loaded) && files.kind(loaded) === 'file') texts.set(loaded, files.text(loaded));
    }
  }
  return [...texts].map(([path, text]) => ({ path, text }));
}

function readHierarchy(json: string, top: string): Design {
  const named = z.record(z.string(), z.unknown()).default({});
  const cells = z.record(z.string(), z.object({ type: z.string() }));
  const module = z.object({ attributes: named, ports: named, netnames: named, memories: named, cells });
  const { modules } = z.object({ modules: z.record(z.string(), module) }).parse(JSON.parse(json));
  const described = Object.entries(modules).map(([name, found]): [string, DesignModule] => {
    const instances = Object.entries(found.cells).filter(([, { type }]) => Object.hasOwn(modules, type));
    return [
      name,
      {
        ports: Object.keys(found.ports),
        nets: Object.keys({ ...found.netnames, ...found.memories }).filter((net) => !net.startsWith('$')),
        instances: Object.fromEntries(instances.map(([instance, { type }]) => [instance, type])),
        partial: 'blackbox' in found.attributes,
      },
    ];
  });
  return { top, modules: Object.fromEntries(described) };
}

/** Throws if the UPF names what this candidate lacks. Returns a warning for each part that was not checked. */
export function checkPowerIntent(returned: Returned, upf: readonly SourceText[], top: string): string[] {
  const { problems, unchecked } = checkUpf(upf, readHierarchy(returned.text(HIERARCHY), top));
  if (problems.length === 0) return unchecked.map((line) => `unchecked: ${line}`);
  const more = problems.length > MOST_PROBLEMS ? [`and ${problems.length - MOST_PROBLEMS} more`] : [];
  throw new StageFailure('setup-failure', [...problems.slice(0, MOST_PROBLEMS), ...more].join('\n'));
}
