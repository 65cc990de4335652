import { existsSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, relative, resolve } from 'node:path';
import { applyPatch, parsePatch, type StructuredPatch } from 'diff';
import { isWithin } from '../../../cache/paths.js';
import { matcher } from '../harness/patterns.js';
import type { Base } from './base.js';
import type { Changes, Context } from './dossier.js';
import { Refusal, some } from './refusal.js';
import type { Proposal } from './types.js';

/** Beside the study file, where a commit puts the candidate's parameters. */
export const PARAMETERS_FILE = 'selected.json';
const GUARDED_NAMES = ['study.yaml', 'views.lock', PARAMETERS_FILE, 'nx.json', 'project.json', 'package.json'];
const NO_FILE = '/dev/null';
/** A byte order mark, and the signature of `git format-patch`. */
const WRAPPING = /^\uFEFF|(?<=\n)-- \r?\n\d.*\s*$/g;
const MARK = '\xEF\xBB\xBF';
const DIFFS = 'a unified diff of text against the files as `read` gives them, or whole contents by path';

/** Why no patch may touch this host path, if none may. */
export function whyForbidden(
  { root, file, files }: Context,
  guarded: ReadonlySet<string>,
  path: string,
): string | undefined {
  const name = relative(root, path);
  if (!isWithin(path, root)) return 'lies outside the workspace';
  if (guarded.has(path) || GUARDED_NAMES.includes(basename(path)))
    return "is a link, a view, a wrapper or part of the study's definition";
  if (/(^|\/)(\.|node_modules(\/|$))|^results(\/|$)|\p{Cc}/u.test(name)) return 'is hidden, installed or a result';
  const permits = (pattern: string): boolean => matcher(relative(root, resolve(dirname(file), pattern)))(name);
  return files.patterns.some(permits) ? undefined : 'is not among the permitted files';
}

/** The path as changes are keyed by it. */
export function permittedPath(base: Base, given: string): string {
  const { context } = base.dossier;
  const host = base.hostPath(given);
  const why = isAbsolute(given) ? 'is an absolute path' : whyForbidden(context, base.guarded, host);
  if (!why) return relative(base.study.folder, host);
  const { patterns } = context.files;
  const accepted =
    patterns.length > 0
      ? `paths from the study's folder that match ${some(patterns)}, such as ${some(base.manifest.permitted.slice(0, 5))}`
      : 'no file: the experiment was created without `capabilities.files`';
  throw new Refusal('capability', `${JSON.stringify(given)} ${why}`, accepted);
}

/** Files need not be UTF-8, so all is compared as bytes. */
function bytesOf(text: string): string {
  return Buffer.from(text).toString('latin1');
}

export function textOf(bytes: string): string {
  return Buffer.from(bytes, 'latin1').toString();
}

/** `git diff` writes prefixes such as `a/`, octal escapes, and paths from the top of the repository. */
function pathIn(base: Base, written: string, isGit: boolean): string {
  const { top } = base.dossier.context;
  const { folder } = base.study;
  const bytes = written.replace(/\\([0-3][0-7]{2})/g, (_, digits: string) => String.fromCharCode(parseInt(digits, 8)));
  const path = textOf(bytes).slice(isGit ? 2 : 0);
  const fromTop = relative(folder, join(top, path));
  const isFromTop = base.bytes(fromTop) !== null || isWithin(join(top, path), folder);
  return permittedPath(base, !isAbsolute(path) && base.bytes(path) === null && isFromTop ? fromTop : path);
}

function applyDiff(base: Base, diff: string): Map<string, string | null> {
  const refuse = (message: string): Refusal => new Refusal('patch', message, DIFFS);
  const unsupported = /^(rename from|copy from|old mode|new file mode 1[26]|GIT binary patch|Binary files ).*/m.exec(
    diff,
  );
  if (unsupported) throw refuse(`a diff cannot rename, link, change modes or hold binary data: ${unsupported[0]}`);
  let parts: StructuredPatch[];
  try {
    parts = parsePatch(bytesOf(diff.replace(WRAPPING, ''))).filter(
      ({ hunks, oldFileName }) => hunks.length > 0 || oldFileName,
    );
  } catch (error) {
    throw refuse(`the diff cannot be read: ${(error as Error).message}`);
  }
  if (parts.length === 0) throw refuse('the diff has no hunks');
  if ((diff.match(/^diff --git /gm)?.length ?? 0) > parts.length) throw refuse('a file of the diff has no hunks');
  const changes = new Map<string, string | null>();
  for (const part of parts) {
    const [from, to] = [part.oldFileName, part.newFileName];
    if (!from || !to || part.hunks.length === 0) throw refuse('each file needs a --- line, a +++ line and hunks');
    const isGit = (from === NO_FILE || /^[aci]\//.test(from)) && (to === NO_FILE || /^[biw]\//.test(to)) && from !== to;
    const path = pathIn(base, to === NO_FILE ? from : to, isGit);
    const before = changes.has(path) ? changes.get(path) : base.bytes(path);
    if ((before === null) !== (from === NO_FILE))
      throw refuse(before === null ? `there is no file ${path} to change` : `${path} exists already`);
    // An editor does not show a file's byte order mark, so a diff may lack it.
    const mark = before?.startsWith(MARK) && !diff.includes('\uFEFF', 1) ? MARK : '';
    const after = applyPatch(before?.slice(mark.length) ?? '', part);
    if (after === false || (to === NO_FILE && after !== '')) throw refuse(`the diff does not fit ${path}`);
    changes.set(path, to === NO_FILE ? null : mark + after);
  }
  return changes;
}

function checkPlace(base: Base, path: string, others: ReadonlyMap<string, unknown>): void {
  const refuse = (message: string): Refusal => new Refusal('patch', message, 'the path of a file');
  if (path.split('/').some((name) => Buffer.byteLength(name) > 255) || path.length > 1_000)
    throw refuse(`${path.slice(0, 60)}… is too long`);
  for (let up = dirname(path); !/^[./]+$/.test(up); up = dirname(up)) {
    const isFile = existsSync(base.stored(up)) && !statSync(base.stored(up)).isDirectory();
    if (isFile || others.has(up)) throw refuse(`${up} is a file, so there can be no ${path}`);
  }
  if (statSync(base.stored(path), { throwIfNoEntry: false })?.isDirectory()) throw refuse(`${path} is a folder`);
}

/** What a patch makes of the files. The same result is the same candidate, however it was written. */
export function changesOf(base: Base, patch: Proposal['patch']): Changes {
  if (patch === undefined) return {};
  const { patchBytes } = base.dossier.context.policy;
  const checkSize = (texts: Iterable<string | null>, most: number): void => {
    const size = [...texts].reduce((sum, text) => sum + (text?.length ?? 0), 0);
    if (size > most)
      throw new Refusal('policy', `the patch comes to ${size} bytes`, `changed files of ${patchBytes} bytes in all`);
  };
  let changes = new Map<string, string | null>();
  if (typeof patch === 'string') {
    // A diff holds the old lines as well as the new.
    checkSize([patch], 3 * patchBytes + 4_096);
    changes = applyDiff(base, patch);
  } else {
    for (const [given, text] of Object.entries(patch)) {
      const path = permittedPath(base, given);
      if (changes.has(path)) throw new Refusal('patch', `${path} is given twice`, 'each file once');
      changes.set(path, text === null ? null : bytesOf(text));
    }
  }
  checkSize(changes.values(), patchBytes);
  for (const path of changes.keys()) checkPlace(base, path, changes);
  const real = [...changes].filter(([path, content]) => content !== base.bytes(path));
  return Object.fromEntries(real.sort(([a], [b]) => (a < b ? -1 : 1)));
}
