import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import type { Digest } from '../../../cache/hash.js';
import { builtInTools, builtInUrl, importBuiltIn } from '../../../tools/registry.js';
import type { Tool } from '../../../tools/tool.js';
import { readCode } from './code.js';
import { suggest, thrownAt, UserError } from './errors.js';
import type { Fail } from './values.js';

export interface LoadedTool {
  /** A built-in wrapper's name, or the path of a user's from the workspace root. */
  id: string;
  tool: Tool;
  code: Digest;
  /** A user's wrapper and the files that it imports. */
  files: readonly string[];
}

const builtIn = new Map<string, Promise<LoadedTool>>();
/** Node keeps every module that it has imported, so a long-lived process must notice one that changed since. */
const imported = new Map<string, Digest>();

/** `name` is as a study in `folder` writes it. */
export async function loadTool(name: string, folder: string, workspace: string, fail: Fail): Promise<LoadedTool> {
  if (/\.m?js$/.test(name)) return loadUserTool(resolve(folder, name), workspace, fail);
  if (!builtIn.has(name)) {
    const names = builtInTools();
    if (!names.includes(name)) {
      throw fail(
        `unknown tool "${name}". ${suggest(name, [...names, 'formula'])} A wrapper of your own is a path to an .mjs file.`,
      );
    }
    builtIn.set(name, loadBuiltIn(name));
  }
  return builtIn.get(name) as Promise<LoadedTool>;
}

async function loadBuiltIn(id: string): Promise<LoadedTool> {
  const [tool, code] = await Promise.all([importBuiltIn(id), readCode(fileURLToPath(builtInUrl(id)))]);
  return { id, tool, code: code.digest, files: [] };
}

async function loadUserTool(file: string, workspace: string, fail: Fail): Promise<LoadedTool> {
  const id = relative(workspace, file);
  if (!existsSync(file)) throw fail(`there is no wrapper at ${id}`);
  try {
    const { digest, files } = await readCode(file);
    for (const [path, content] of [...files].slice(1)) {
      if ((imported.get(path) ?? content) !== content) {
        throw new UserError(
          `${relative(workspace, path)} changed after this process loaded it. Start the process again.`,
        );
      }
      imported.set(path, content);
    }
    const { default: tool } = (await import(`${pathToFileURL(file).href}?${digest}`)) as { default?: Partial<Tool> };
    if (typeof tool?.translate !== 'function' || typeof tool.parse !== 'function' || !tool.options?.safeParse) {
      throw new UserError('its default export must be defineTool({ name, options, translate, parse })');
    }
    return { id, tool: tool as Tool, code: digest, files: [...files.keys()] };
  } catch (error) {
    throw fail(`cannot load ${id}: ${syntaxError(file) ?? (error as Error).message}${thrownAt(error)}`);
  }
}

/** Importing a module does not say where its syntax is wrong. */
function syntaxError(file: string): string | undefined {
  const { stderr } = spawnSync(process.execPath, ['--check', file], { encoding: 'utf8' });
  const [, line, message] = /:(\d+)\n[^]*^(SyntaxError.*)/m.exec(stderr) ?? [];
  return message && `line ${line}: ${message}`;
}
