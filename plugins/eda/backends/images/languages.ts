import { readFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { isWithin } from '../../../../cache/paths.js';
import { StageFailure } from '../../../../tools/tool.js';
import type { Env, Host } from './host.js';
import { ancestors, namesIn, statOf } from './places.js';

/** What an interpreter or a compiler says that it needs. Whatever does not exist is left out. */
export interface Runtime {
  paths: string[];
  mounted?: Mounted[];
  programs?: string[];
}

/** A folder of Python's, less some subfolders. A copy would lose the compiled modules, which hold their sources' mtimes. */
export interface Mounted {
  path: string;
  hidden: string[];
}

export interface Question {
  host: Host;
  /** As it is started, which for a virtual environment is a link. */
  program: string;
  /** PATH and the image's own variables. The caller's PYTHONPATH and the like never reach a tool. */
  env: Env;
  /** Leave out installed packages. */
  bare: boolean;
}

/** `name` is that of the program after links. */
export function runtimeOf(name: string, question: Question): Runtime | undefined {
  if (/^(python|pypy)[\d.]*t?$/.test(name)) return python(question);
  if (/^perl[\d.]*$/.test(name)) return perl(question);
  if (/(^|-)(gcc|g\+\+|cc|c\+\+)(-[\d.]+)?$/.test(name)) return gcc(question);
  return undefined;
}

function ask({ host, program, env }: Question, args: string[], dependsOn: (answer: string) => string[]): string {
  const answer = host.ask([program, ...args], env, dependsOn);
  if (answer) return answer.stdout + answer.stderr;
  throw new StageFailure('setup-failure', `${program} fails when asked for its library folders: check that it runs`);
}

/** The paths on the lines that begin with this label. Warnings may stand between them. */
function labelled(label: string, answer: string): string[] {
  return answer.split('\n').flatMap((line) => (line.startsWith(`${label} /`) ? line.slice(label.length + 1) : []));
}

const PYTHON_QUESTION = `
import os, site, sys, sysconfig
def say(label, paths):
    for path in paths: sys.stdout.write("%s %s\\n" % (label, path))
say("path", sys.path)
say("site", getattr(site, "getsitepackages", list)())
say("standard", [os.path.dirname(os.__file__)])
say("shared", ["%s/%s" % tuple(sysconfig.get_config_vars("LIBDIR", "INSTSONAME"))])
`;

function python(question: Question): Runtime {
  const { program, host, bare } = question;
  const settings = [dirname(program), dirname(dirname(program))].map((folder) => `${folder}/pyvenv.cfg`);
  // -s leaves out the packages below HOME, which the sandbox does not have.
  const answer = ask(question, ['-s', '-B', '-c', PYTHON_QUESTION], (text) => {
    const sites = labelled('site', text);
    const pathFiles = sites.flatMap((site) => filesIn(site, /\.pth$/));
    return [...settings, ...labelled('path', text), ...sites, ...pathFiles];
  });
  const [standard = ''] = labelled('standard', answer);
  const folders = labelled('path', answer).filter((path) =>
    bare ? path.endsWith('/lib-dynload') : path !== standard && !isWithin(host.workspace, path),
  );
  return {
    paths: [...settings, ...(bare ? [] : labelled('shared', answer).filter((path) => path.includes('.so')))],
    mounted: [standardLibrary(standard), ...folders.map((path) => ({ path, hidden: [] }))],
  };
}

function standardLibrary(path: string): Mounted {
  return { path, hidden: ['site-packages', 'dist-packages'] };
}

/** What a shared library needs that holds an interpreter, as nextpnr's Python does. */
export function embeddedRuntimeOf(name: string, prefix: string): Mounted[] {
  const version = /^libpython(\d+\.\d+t?)/.exec(name)?.[1];
  return version ? ['lib', 'lib64'].map((lib) => standardLibrary(`${prefix}/${lib}/python${version}`)) : [];
}

function perl(question: Question): Runtime {
  const folders = (text: string): string[] => labelled('path', text);
  return { paths: folders(ask(question, ['-e', 'print "path $_\\n" for @INC'], folders)) };
}

const BINUTILS = ['as', 'ld', 'ar', 'ranlib', 'nm', 'objcopy', 'objdump', 'readelf', 'size', 'strip'];
/** These hold far more than libraries, so only the libraries directly in them are taken. */
const CROWDED = ['/lib', '/usr/lib', '/usr/local/lib'];

function gcc(question: Question): Runtime {
  const { host, program } = question;
  const listed = (label: string, text: string): string[] =>
    new RegExp(`^${label}: =?(.*)`, 'm').exec(text)?.[1]?.split(':') ?? [];
  const search = ask(question, ['-print-search-dirs'], (text) => listed('install', text));
  const helperFolders = listed('programs', search);
  const helper = (name: string): string | undefined =>
    helperFolders.map((folder) => folder + name).find((path) => statOf(path));

  // The compiler lists the include folders that exist, and names those that do not.
  const includes = (text: string): string[] =>
    [...text.matchAll(/^ (\/\S*)$|^ignoring nonexistent directory "(.*)"$/gm)].map(
      ([, there, not]) => there ?? not ?? '',
    );
  const languages = [...(helper('cc1') ? ['c'] : []), ...(helper('cc1plus') ? ['c++'] : [])];
  const headers = languages.flatMap((language) =>
    includes(ask(question, ['-E', '-Wp,-v', '-x', language, '/dev/null'], includes)),
  );

  const libraries = [...listed('libraries', search), '/usr/local/lib'].flatMap((folder) => {
    const real = host.resolve(folder)?.real ?? '';
    return CROWDED.includes(real) ? filesIn(folder, /^lib.*\.(a|so[.\d]*)$|\.o$/) : [folder];
  });
  const target = /^(.*-)(gcc|g\+\+|cc|c\+\+)/.exec(basename(program))?.[1] ?? '';
  const compiler = helper('cc1');
  return {
    paths: [
      ...listed('install', search),
      ...(compiler ? [dirname(compiler)] : []),
      ...BINUTILS.flatMap((name) => helper(name) ?? []),
      ...helperFolders.filter((folder) => folder.endsWith('/bin/')).map((folder) => `${folder}../ldscripts`),
      ...headers,
      ...libraries,
    ],
    programs: BINUTILS.map((name) => target + name),
  };
}

interface PackageJson {
  dependencies?: object;
  optionalDependencies?: object;
  peerDependencies?: object;
}

/** The npm package that holds this script, and those that it depends on. */
export function nodePackages(script: string, host: Host): string[] {
  const [own] = /^.*\/node_modules\/(@[^/]+\/)?[^/.][^/]*(?=\/)/.exec(script) ?? [];
  const packages = new Set(own ? [own] : []);
  const visited = new Set<string>();
  for (const folder of packages) {
    const real = host.resolve(folder)?.real;
    if (!real || visited.has(real) || !statOf(`${real}/package.json`)) continue;
    visited.add(real);
    const json = JSON.parse(readFileSync(`${real}/package.json`, 'utf8')) as PackageJson;
    for (const name of Object.keys({ ...json.dependencies, ...json.optionalDependencies, ...json.peerDependencies })) {
      const candidates = ancestors(real).map((above) => `${above}/node_modules/${name}`);
      const found = candidates.find((path) => statOf(path));
      if (found) packages.add(found);
    }
  }
  return [...packages];
}

function filesIn(folder: string, pattern: RegExp): string[] {
  return namesIn(folder).flatMap((name) => (pattern.test(name) ? `${folder}/${name}` : []));
}
