import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { StudyDocument } from '../study/document.js';
import { suggest, UserError } from '../study/errors.js';
import { STUDY_NAME } from '../study/schema.js';
import { loadStudy, type Study } from '../study/study.js';
import { findRoot, openWorkspace, taskEnvFiles, type Workspace, type WorkspaceOptions } from './workspace.js';

export const STUDY_FILE = 'study.yaml';

/** The study files below the folders that the plugin option `studies` names. A study's own subfolders hold no others. */
export function findStudies(root: string, folders: readonly string[]): string[] {
  const below = (folder: string): string[] => {
    if (existsSync(join(folder, STUDY_FILE))) return [join(folder, STUDY_FILE)];
    const children = statSync(folder, { throwIfNoEntry: false })?.isDirectory()
      ? readdirSync(folder, { withFileTypes: true })
      : [];
    const folders = children.filter(
      (child) => child.isDirectory() && !/^(\..*|node_modules|results)$/.test(child.name),
    );
    return folders.flatMap((child) => below(join(folder, child.name)));
  };
  return [...new Set(folders.flatMap((folder) => below(resolve(root, folder))))].sort();
}

/** What can be told even of a broken file, so that its targets are found and can say what is wrong. */
export function outline(file: string): { name: string; stages: string[] } {
  let written: unknown;
  try {
    written = new StudyDocument(file, file).value;
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
  }
  const { name, stages } = (written ?? {}) as { name?: unknown; stages?: unknown };
  return {
    name: typeof name === 'string' && STUDY_NAME.test(name) ? name : basename(dirname(file)),
    stages: typeof stages === 'object' ? Object.keys(stages ?? {}) : [],
  };
}

/** `wanted` is a study's name, or the path of its folder or file. */
function locate(workspace: Workspace, wanted: string, cwd: string): string {
  const files = findStudies(workspace.root, workspace.site.studies);
  const path = resolve(cwd, wanted);
  const byPath = wanted.includes('/') || wanted === '.' || wanted.endsWith('.yaml');
  const asFile = path.endsWith('.yaml') ? path : join(path, STUDY_FILE);
  const given = byPath && existsSync(asFile) ? asFile : undefined;
  const names = new Map(files.map((file) => [file, outline(file).name]));
  const name = given === undefined ? wanted : (names.get(given) ?? outline(given).name);
  const [file, twin] = new Set([...(given ? [given] : []), ...files.filter((one) => names.get(one) === name)]);
  if (!file)
    throw new UserError(
      `there is no study "${wanted}" under ${workspace.site.studies.join(', ')}. ${suggest(wanted, names.values())}`,
    );
  if (relative(workspace.root, file).startsWith('..')) throw new UserError(`${file} lies outside the workspace`);
  if (!twin) return file;
  throw new UserError(
    `${relative(workspace.root, file)} and ${relative(workspace.root, twin)} are both named "${name}". Give one another \`name\`.`,
  );
}

/** Reads a study with the environment that `nx run STUDY:TARGET` would give it. */
export async function openStudy(
  wanted: string,
  target: string,
  options: WorkspaceOptions,
): Promise<{ workspace: Workspace; study: Study }> {
  const cwd = options.cwd ?? process.cwd();
  const file = locate(openWorkspace(options), wanted, cwd);
  const workspace = openWorkspace(options, taskEnvFiles(findRoot(cwd), dirname(file), target));
  return { workspace, study: await loadStudy(file, workspace.root, workspace.env) };
}
