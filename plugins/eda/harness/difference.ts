import type { Digests, Manifest } from '../../../cache/digests.js';
import { canonicalJson } from '../../../cache/hash.js';
import type { Request } from '../store/record.js';

export interface Difference {
  /** `script` is a file that the wrapper writes from the stage's options, `tool` a file of the image. */
  kind: 'input' | 'tool' | 'script' | 'variable' | 'option';
  name: string;
  change: 'added' | 'removed' | 'changed';
  /** The values, or for text the first line that differs. */
  from?: string;
  to?: string;
}

type Texts = Readonly<Record<string, string | undefined>>;

/** Compares the very values that two keys hash. `digests` opens the manifests of images and large folders. */
export function diffRequests(before: Request, after: Request, digests: Pick<Digests, 'manifest'>): Difference[] {
  const manifests = (kind: Difference['kind'], from: Texts, to: Texts, prefix = ''): Difference[] =>
    changes(kind, from, to).flatMap(({ name, change }) => {
      const [older, newer] = [from[name], to[name]].map((entry): Manifest | undefined =>
        entry?.startsWith('tree:') ? digests.manifest(entry.slice('tree:'.length)) : undefined,
      );
      if (older && newer) return manifests(kind, older, newer, name ? `${prefix}${name}/` : prefix);
      return [{ kind, name: prefix + name || 'the image', change }];
    });
  const rest = ({ inputs: _inputs, files: _files, env: _env, image: _image, command, ...others }: Request): Texts => ({
    command: command.join(' '),
    ...Object.fromEntries(
      Object.entries(others).map(([name, value]) => [name, value === undefined ? undefined : canonicalJson(value)]),
    ),
  });
  return [
    ...manifests('input', before.inputs, after.inputs),
    ...changes('variable', before.env, after.env),
    ...changes('script', before.files, after.files),
    ...changes('option', rest(before), rest(after)),
    ...manifests('tool', { '': `tree:${before.image}` }, { '': `tree:${after.image}` }),
  ];
}

function changes(kind: Difference['kind'], from: Texts, to: Texts): Difference[] {
  const names = [...new Set([...Object.keys(from), ...Object.keys(to)])].filter((name) => from[name] !== to[name]);
  return names.sort().map((name) => {
    const [older, newer] = [from[name]?.split('\n'), to[name]?.split('\n')];
    const longer = (older?.length ?? 0) > (newer?.length ?? 0) ? older : newer;
    const line = longer?.findIndex((_, index) => older?.[index] !== newer?.[index]) ?? 0;
    return {
      kind,
      name,
      change: !older ? 'added' : !newer ? 'removed' : 'changed',
      from: older?.[line],
      to: newer?.[line],
    };
  });
}
