import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { parse, printParseErrorCode, type ParseError } from 'jsonc-parser';
import type { Surroundings } from '../harness/session.js';
import { optionFromText, siteSchema, variableFor, type Site, type SiteOptions } from '../harness/site.js';
import { UserError } from '../study/errors.js';
import { readUserFile } from '../study/limits.js';
import { validate } from '../study/validate.js';

export interface WorkspaceOptions {
  /** Any folder of the workspace. Default: the current one. */
  cwd?: string;
  /** Default: `process.env`. The workspace's `.env` files add to it. */
  env?: NodeJS.ProcessEnv;
  /** Overrides the plugin's options and the `NX_EDA_*` variables. */
  site?: SiteOptions;
}

export interface Workspace extends Surroundings {
  /** `.nx-eda/`. */
  state: string;
}

export const PLUGIN = 'nx-eda/plugin';
const ENV_FILES = ['.env.local', '.local.env', '.env'];
const require = createRequire(import.meta.url);

export function findRoot(cwd: string): string {
  for (let folder = resolve(cwd); ; folder = dirname(folder)) {
    if (existsSync(join(folder, 'nx.json'))) return folder;
    if (folder === '/')
      throw new UserError(`there is no nx.json in ${cwd} or above it. Run \`npx nx g nx-eda:init\` in the workspace.`);
  }
}

/** `envFiles` are read before the root's own, as Nx does for a task. */
export function openWorkspace(
  { cwd = process.cwd(), env = process.env, site }: WorkspaceOptions = {},
  envFiles: readonly string[] = [],
): Workspace {
  const root = findRoot(cwd);
  const rootFiles = ENV_FILES.map((name) => join(root, name));
  const full = env.NX_LOAD_DOT_ENV_FILES === 'false' ? env : withEnvFiles(env, [...envFiles, ...rootFiles]);
  return {
    root,
    state: join(root, '.nx-eda'),
    results: join(root, 'results'),
    env: full,
    site: readSite(pluginOptions(root), full, site),
  };
}

/** The `.env` files that Nx reads for a target of the project in `folder`, in its order, less the root's general ones. */
export function taskEnvFiles(root: string, folder: string, target: string): string[] {
  const forTarget = [`.env.${target}.local`, `.env.${target}`, `.${target}.local.env`, `.${target}.env`];
  return [
    ...[...forTarget, ...ENV_FILES].map((name) => join(folder, name)),
    ...forTarget.map((name) => join(root, name)),
  ];
}

/** Takes out what Nx read from the root's `.env` files, so that a study's own can come before them. */
export function withoutRootEnvFiles(env: NodeJS.ProcessEnv, root: string, target: string): NodeJS.ProcessEnv {
  const paths = taskEnvFiles(root, root, target);
  const loaded = withEnvFiles({}, paths);
  const rest = Object.fromEntries(Object.entries(env).filter(([name]) => !Object.hasOwn(loaded, name)));
  const expanded = withEnvFiles(rest, paths);
  return Object.fromEntries(Object.entries(env).filter(([name, value]) => name in rest || expanded[name] !== value));
}

function withEnvFiles(env: NodeJS.ProcessEnv, paths: readonly string[]): NodeJS.ProcessEnv {
  const present = paths.filter((path) => existsSync(path));
  if (present.length === 0) return env;
  const { config } = require('dotenv') as typeof import('dotenv');
  const { expand } = require('dotenv-expand') as typeof import('dotenv-expand');
  const processEnv = { ...env } as Record<string, string>;
  expand({ ...config({ path: present, processEnv, quiet: true }), processEnv });
  return processEnv;
}

function pluginOptions(root: string): object {
  const text = readUserFile(join(root, 'nx.json'), 'nx.json', 4 << 20);
  const errors: ParseError[] = [];
  const json = parse(text, errors, { allowTrailingComma: true }) as
    { plugins?: Array<{ plugin?: string; options?: object }> } | undefined;
  const [error] = errors;
  if (error)
    throw new UserError(
      `nx.json:${text.slice(0, error.offset).split('\n').length}: ${printParseErrorCode(error.error)}`,
    );
  return json?.plugins?.find((entry) => entry.plugin === PLUGIN)?.options ?? {};
}

export function readSite(written: object, env: NodeJS.ProcessEnv, overrides: SiteOptions = {}): Site {
  const options: Record<string, unknown> = { ...written };
  const origins = new Map<string, string>();
  for (const name of Object.keys(siteSchema.shape)) {
    const [text, given] = [env[variableFor(name)], overrides[name as keyof SiteOptions]];
    if (given === undefined && !text) continue;
    origins.set(name, given === undefined ? variableFor(name) : `--${name}`);
    try {
      options[name] = given ?? optionFromText(text ?? '');
    } catch (error) {
      throw new UserError(`${variableFor(name)}: ${(error as Error).message}`);
    }
  }
  const result = validate(siteSchema, options);
  if ('data' in result) return result.data;
  const { path, message } = result.problem;
  throw new UserError(
    `${origins.get(String(path[0])) ?? `nx.json, option ${path.join('.')} of ${PLUGIN}`}: ${message}`,
  );
}
