import { spawnSync } from 'node:child_process';
import { resolve } from 'node:path';
import { isWithin } from '../../../../cache/paths.js';
import { StageFailure } from '../../../../tools/tool.js';
import { licenseServer } from '../../study/schema.js';
import { SYSTEM_PATHS } from './companions.js';
import type { Env, Host } from './host.js';
import { statOf } from './places.js';
import { Search } from './search.js';
import type { SiteImage } from './site.js';

/** What a named image gives to every request, whatever programs that needs. */
export interface Setting {
  paths: readonly string[];
  search: Search;
  /** Without PATH. */
  env: Env;
  licenseEnv: Env;
  licenseServers: readonly string[];
}

const LICENSE_VARIABLE = /_LICENSE_(FILE|SERVER)$|^(CDS_LIC_FILE|RLM_LICENSE)$/;
/** What a setup line gets from the caller. With more, a value that the caller already has would not show as set. */
const FOR_SETUP = /^(HOME|USER|LOGNAME|BASH_ENV|BASH_FUNC_.*|MODULEPATH|MODULESHOME|MODULES_CMD|LMOD_.*)$/;
/** The shell and the module systems keep their own books in these. */
const BOOKKEEPING = /^(_|SHLVL$|PWD$|OLDPWD$|PS1$|BASH_FUNC_|LOADEDMODULES|MODULEPATH|LMOD_)/;
const SETUP_SECONDS = 120;

export function settingOf(name: string, image: SiteImage, host: Host, callers: Env): Setting {
  const paths = [image.folders ?? []].flat().flatMap((folder) => {
    if (folder === 'system') return SYSTEM_PATHS;
    const path = resolve(host.workspace, folder);
    const found = host.resolve(path);
    if (found && !isWithin(host.workspace, found.real)) return path;
    const problem = found ? "holds the workspace, results included: name the tool's own folder" : 'does not exist';
    throw new StageFailure('setup-failure', `the folder ${path} of image "${name}" in nx.json ${problem}`);
  });
  const bins = paths
    .filter((path) => !SYSTEM_PATHS.includes(path))
    .map((path) => (statOf(`${path}/bin`) ? `${path}/bin` : path));
  const given = { ...image.env, PATH: [image.env?.PATH, ...bins, callers.PATH].filter(Boolean).join(':') };
  const { PATH = '', ...values } = image.setup ? afterSetup(name, image.setup, given, host, callers) : given;

  const entries = Object.entries<string>(values);
  const licenses = entries.filter(([variable]) => LICENSE_VARIABLE.test(variable));
  const servers = licenses
    .flatMap(([, value]) => value.split(/[:,;]/))
    .filter((part) => licenseServer.safeParse(part).success);
  return {
    paths,
    search: new Search(host, { ...callers, ...values, PATH }),
    env: Object.fromEntries(entries.filter(([variable]) => !LICENSE_VARIABLE.test(variable))),
    licenseEnv: Object.fromEntries(licenses),
    licenseServers: [...new Set([...(image.licenseServers ?? []), ...servers])],
  };
}

/** Runs the line in every run: nothing tells which files it reads. */
function afterSetup(name: string, line: string, given: Env, host: Host, callers: Env): Env {
  const lend = (variables: string[]): Env =>
    Object.fromEntries(variables.map((variable) => [variable, callers[variable] ?? '']));
  const general = Object.keys(callers).filter((variable) => FOR_SETUP.test(variable));
  // The line can read the caller's variables that it mentions. They reach the tool only if it exports them.
  const mentioned = [...line.matchAll(/\$\{?(\w+)/g)]
    .map(([, variable = '']) => variable)
    .filter((variable) => variable in callers && !(variable in given) && !general.includes(variable));
  const before: Env = { ...lend([...general, ...mentioned]), ...given };
  const script = `export -n _ ${mentioned.join(' ')}; {\n${line}\n} >&2 || exit\n/usr/bin/env -0`;
  const { status, stdout, stderr, error } = spawnSync('/bin/bash', ['--norc', '-c', script], {
    cwd: host.workspace,
    env: before,
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'pipe'],
    timeout: SETUP_SECONDS * 1000,
  });
  if (status !== 0 || !stdout) {
    const cause = error?.message ?? (stderr.trim().split('\n').at(-1) || `it exited with code ${status}`);
    throw new StageFailure('setup-failure', `the setup line of image "${name}" in nx.json failed: ${cause}`);
  }
  const after = [...stdout.matchAll(/([^=\0]+)=([^\0]*)\0/g)].map(
    ([, variable = '', value = '']) => [variable, value] as const,
  );
  const isLent = (variable: string, value: string): boolean => FOR_SETUP.test(variable) && before[variable] === value;
  return Object.fromEntries(
    after.filter(([variable, value]) => variable in given || !(BOOKKEEPING.test(variable) || isLent(variable, value))),
  );
}
