import { wildcard } from './cells.js';

export interface DesignModule {
  ports: string[];
  nets: string[];
  /** The module of each instance. */
  instances: Record<string, string>;
  /** Its power and ground pins, where a view lists them. */
  supplies?: string[];
  /** It may have instances and nets that are not listed. */
  partial?: boolean;
  /** Its file and line, for messages. */
  where?: string;
}

export interface Design {
  top: string;
  modules: Record<string, DesignModule>;
}

/** An `element` is an instance, a port or a net; a `pin` is a port or a supply pin. */
export type Sought = 'instance' | 'element' | 'signal' | 'port' | 'pin';

export type Lookup = { found: true; module: string } | { found: false; certain: boolean; reason: string };

const NOUNS = {
  instance: 'instance',
  element: 'instance, port or net',
  signal: 'port or net',
  port: 'port',
  pin: 'pin',
};

/** Yosys names a module with parameters `$paramod\fifo\DEPTH=4` or `$paramod$DIGEST\fifo`. */
export function sourceName(module: string): string {
  return module.startsWith('$paramod') ? (module.split('\\')[1] ?? module) : module;
}

/** The tools differ in how they write `lane[0].adder`. */
function spellings(name: string): string[] {
  return [name, name.replaceAll('/', '.')];
}

function hasLeaf(module: DesignModule, name: string, sought: Sought): boolean {
  if (sought === 'instance' || sought === 'element') {
    // A generate block is a scope, and an array of instances can be named whole.
    const matchers = spellings(name).flatMap((spelled) => [`${spelled}.*`, `${spelled}[*`].map(wildcard));
    if (Object.keys(module.instances).some((instance) => matchers.some((matches) => matches(instance)))) return true;
    if (sought === 'instance') return false;
  }
  const more = sought === 'port' ? [] : sought === 'pin' ? (module.supplies ?? []) : module.nets;
  // A bit, a field of a structure and a word of a memory exist if the whole does.
  const whole = name.replace(/(\[[^[\]]*\])+$/, '');
  const matchers = [...spellings(name), ...spellings(whole), `${whole}[*]`, whole.replace(/\..*/, '')].map(wildcard);
  return [...module.ports, ...more].some((signal) => matchers.some((matches) => matches(signal)));
}

/** Finds what a path such as `core/alu/sum[3]` names, from the top of a design. Any part may have wildcards. */
export function lookUp({ top, modules }: Design, path: readonly string[], sought: Sought): Lookup {
  const failures = new Map<string, Lookup & { found: false; depth: number }>();
  const search = (name: string, depth: number): string | undefined => {
    const key = `${depth} ${name}`;
    if (depth === path.length) return name;
    if (failures.has(key)) return undefined;
    const module = Object.hasOwn(modules, name) ? modules[name] : undefined;
    const title = `module ${sourceName(name)}${module?.where ? ` (${module.where})` : ''}`;
    const isLeaf = depth === path.length - 1;
    failures.set(key, {
      found: false,
      depth,
      certain: Boolean(
        module && (isLeaf && sought === 'pin' ? module.supplies : !module.partial || (isLeaf && sought === 'port')),
      ),
      reason: module
        ? `${title} ${module.partial ? 'shows' : 'has'} no ${NOUNS[isLeaf ? sought : 'instance']} ${path[depth]}`
        : `${name ? `the inside of ${title}` : 'the design'} is not known`,
    });
    if (!module) return undefined;
    for (let end = depth + 1; end <= path.length; end++) {
      if (end === path.length && sought !== 'instance' && sought !== 'element') break;
      const matches = wildcard(path.slice(depth, end).join('.'));
      for (const [instance, child] of Object.entries(module.instances)) {
        const found = matches(instance) ? search(child, end) : undefined;
        if (found !== undefined) return found;
      }
    }
    return hasLeaf(module, path.slice(depth).join('/'), sought) ? '' : undefined;
  };
  const module = search(top, 0);
  if (module !== undefined) return { found: true, module };
  const deepest = [...failures.values()].sort((a, b) => b.depth - a.depth || Number(a.certain) - Number(b.certain));
  return deepest[0] as Lookup;
}
