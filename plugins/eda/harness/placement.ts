import { dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { isWithin } from '../../../cache/paths.js';
import type { Study } from '../study/study.js';

const EXTERNAL = '_external';
/** Stands for `/` among the variables' names. */
const ROOT = '_';
/** After a variable's name, stands for the folder that holds what it names. */
const PARENT = '.parent';

/**
 * Where host files appear to a tool, relative to the folder in which it starts. A relative path stays as it is. An
 * absolute one appears under the name of the variable that it came from, so that keys are the same on every machine.
 */
export class Placement {
  private readonly roots = new Map<string, string>();
  private readonly placed = new Map<string, string>();

  constructor(
    private readonly study: Pick<Study, 'workspace' | 'folder'>,
    variables: ReadonlyMap<string, string>,
  ) {
    for (const [name, value] of variables) this.addRoot(name, value);
  }

  /** A copy to which one request can add roots, so that its key does not depend on what others read before. */
  with(name: string, value: string): Placement {
    return new Placement(this.study, new Map([...this.roots, [name, value]]));
  }

  toTool(path: string): string {
    let placed = this.placed.get(path);
    if (placed === undefined) this.placed.set(path, (placed = this.compute(path)));
    return placed;
  }

  /** A name for a host file that is the same on every machine, if it has one. */
  nameOf(host: string): string | undefined {
    const placed = this.toTool(host);
    return placed.startsWith(`${EXTERNAL}/${ROOT}/`) ? undefined : placed;
  }

  toHost(path: string): string {
    if (!path.startsWith(`${EXTERNAL}/`)) return join(this.study.folder, path);
    const [, name = '', ...rest] = path.split('/');
    const root = name === ROOT ? '/' : this.roots.get(name);
    if (root !== undefined) return join(root, ...rest);
    const beside = name.endsWith(PARENT) ? this.roots.get(name.slice(0, -PARENT.length)) : undefined;
    return beside === undefined ? join(this.study.folder, path) : join(dirname(beside), ...rest);
  }

  isExternal(path: string): boolean {
    return path.startsWith(`${EXTERNAL}/`);
  }

  private addRoot(name: string, value: string): void {
    if (isAbsolute(value)) this.roots.set(name, resolve(value));
  }

  private compute(path: string): string {
    const { folder, workspace } = this.study;
    const host = resolve(folder, path);
    if (!isAbsolute(path)) return relative(folder, host) || '.';
    const containing = [...this.roots].filter(([, root]) => isWithin(host, root));
    const [name, root] = containing.sort(
      ([a, one], [b, other]) => other.length - one.length || (a < b ? -1 : 1),
    )[0] ?? [ROOT, '/'];
    if (isWithin(host, workspace) && root.length <= workspace.length) return relative(folder, host) || '.';
    // A variable that names the file itself keeps the file's name, by which tools tell its kind.
    if (host === root && name !== ROOT) return join(EXTERNAL, name + PARENT, relative(dirname(root), host));
    return join(EXTERNAL, name, relative(root, host));
  }
}
