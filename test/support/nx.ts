import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { execa } from 'execa';
import { repository } from './system.js';
import { cleanEnv, workspace, type Workspace } from './workspace.js';

export const nxEnv = { NX_DAEMON: 'false', NX_TUI: 'false', NX_NO_CLOUD: 'true' };

/** A temporary workspace in which Nx itself can run. */
export function nxWorkspace(files: Record<string, string>) {
  const created = workspace({
    'package.json': '{ "private": true }',
    '.gitignore': 'node_modules\n.nx\nresults\n',
    ...files,
  });
  symlinkSync(join(repository, 'node_modules/nx'), created.path('node_modules/nx'));
  return created;
}

/** Runs a program in the workspace. `text` is all that it printed, without colours. */
export async function inWorkspace(ws: Workspace, program: string, ...args: string[]) {
  const env = cleanEnv({ ...nxEnv, ...ws.env });
  const { exitCode, stdout, all } = await execa(program, args, {
    cwd: ws.root,
    env,
    extendEnv: false,
    reject: false,
    all: true,
    stdin: 'ignore',
  });
  return { exitCode, stdout, text: stripVTControlCharacters(all) };
}

export function nx(ws: Workspace, ...args: string[]) {
  return inWorkspace(ws, join(repository, 'node_modules/.bin/nx'), ...args);
}
