import type { Digests, Manifest } from '../../../cache/digests.js';
import { canonicalJson, type Digest } from '../../../cache/hash.js';
import type { Request } from '../store/record.js';

export interface Difference {
  /** `script` is a file that the wrapper writes from the stage's options, `tool` a file of the image, `setting` a key of the study file. */
  kind: 'input' | 'tool' | 'script' | 'variable' | 'option' | 'setting';
  name: string;
  change: 'added' | 'removed' | 'changed';
  /** The values, or for text the first line that differs. */
  from?: string;
  to?: string;
}

export type Manifests = Pick<Digests, 'manifest'>;

type Texts = Readonly<Record<string, string | undefined>>;

/** Compares the very values that two keys hash. `digests` opens the manifests of images and large folders. */
export function diffRequests(before: Request, after: Request, digests: Manifests): Difference[] {
  const rest = ({ inputs: _inputs, files: _files, env: _env, image: _image, command, ...others }: Request): Texts => ({
    command: command.join(' '),
    ...Object.fromEntries(
      Object.entries(others).map(([name, value]) => [name, value === undefined ? undefined : canonicalJson(value)]),
    ),
  });
  return [
    ...diffManifests('input', before.inputs, after.inputs, digests),
    ...changes('variable', before.env, after.env),
    ...changes('script', before.files, after.files),
    ...changes('option', rest(before), rest(after)),
    ...diffImages(before.image, after.image, digests),
  ];
}

export function diffImages(before: Digest, after: Digest, digests: Manifests): Difference[] {
  return diffManifests('tool', { '': `tree:${before}` }, { '': `tree:${after}` }, digests);
}

export function diffManifests(
  kind: Difference['kind'],
  from: Texts,
  to: Texts,
  digests: Manifests,
  prefix = '',
): Difference[] {
  return changes(kind, from, to).flatMap(({ name, change }) => {
    const [older, newer] = [from[name], to[name]].map((entry): Manifest | undefined =>
      entry?.startsWith('tree:') ? digests.manifest(entry.slice('tree:'.length)) : undefined,
    );
    if (older && newer) return diffManifests(kind, older, newer, digests, name ? `${prefix}${name}/` : prefix);
    return [{ kind, name: prefix + name || 'the image', change }];
  });
}

export function changes(kind: Difference['kind'], from: Texts, to: Texts): Difference[] {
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
