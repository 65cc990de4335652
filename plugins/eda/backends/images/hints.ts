import { basename, relative, resolve } from 'node:path';
import { ancestors, isProgram, statOf } from './places.js';

export interface HintOptions {
  studyFolder: string;
  /** The caller's. */
  env: NodeJS.ProcessEnv;
}

type Hint = (name: string, options: HintOptions) => string | undefined;

/** The cause stands near the end of a log. */
const TAIL_LINES = 200;
const LINE_CHARACTERS = 1000;

function isInstalled(name: string, { env }: HintOptions): boolean {
  return (env.PATH ?? '').split(':').some((folder) => isProgram(resolve(folder, name)));
}

const program: Hint = (name, options) => {
  if (name.includes('/')) return file(name, options);
  if (isInstalled(name, options)) return `${name} is not in the stage's image: declare \`uses: [${name}]\``;
  return `${name} is not on PATH: install it, or give the stage an \`image\` that has it`;
};

const file: Hint = (name, options) => {
  // A tool may print the full path of a file in its work folder, which mirrors the workspace.
  const mirrored = name.startsWith('/work/') ? mirrorOf(name, options.studyFolder) : undefined;
  const path = mirrored ?? name;
  if (!statOf(resolve(options.studyFolder, path))) {
    return !path.includes('/') && isInstalled(path, options) ? program(path, options) : undefined;
  }
  if (!path.startsWith('/')) return `${path} is not among the stage's inputs: declare \`inputs: [${path}]\``;
  if (isProgram(path)) return `${path} is not in the stage's image: declare \`uses: [${path}]\``;
  const as = basename(path);
  return `${path} is outside the sandbox: declare \`inputs: [{ from: ${path}, as: ${as} }]\` and read ${as}`;
};

/** The workspace's root is one of the folders above the study. */
function mirrorOf(path: string, studyFolder: string): string | undefined {
  const candidates = ancestors(studyFolder).map((folder) => folder + path.slice('/work'.length));
  const found = candidates.slice(0, -1).find((candidate) => statOf(candidate));
  return found && relative(studyFolder, found);
}

const pythonModule: Hint = (name, options) => {
  const stem = name.replaceAll('.', '/');
  return (
    [`${stem}.py`, `${stem}/`].map((path) => file(path, options)).find(Boolean) ??
    `the stage's Python has no module ${name}: install it there, or declare its files under \`inputs\` (PYTHONPATH and \`pip --user\` packages are not seen)`
  );
};

const nodeModule: Hint = (name, options) => [name, `${name}.js`].map((path) => file(path, options)).find(Boolean);

const readOnly: Hint = (name, options) => {
  const path = name.startsWith('/work/') ? (mirrorOf(name, options.studyFolder) ?? basename(name)) : name;
  if (path.startsWith('/')) return `${path} is outside the work folder: a tool can write only there and in $TMPDIR`;
  return `inputs are read-only: to change a copy, declare \`inputs: [{ from: ${path}, writable: true }]\``;
};

const variable: Hint = (name, { env }) =>
  env[name] === undefined
    ? `${name} is not set: declare \`params: [${name}]\` if it is a parameter, or set it under \`env:\``
    : `the caller's ${name} does not reach a tool: pass it under \`env:\``;

const network: Hint = () =>
  'a tool has no network: name a licence server under `licenseServers:` as port@host, and declare other files under `inputs`';

/** The first group that matches is the name. */
const SIGNS: ReadonlyArray<readonly [RegExp, Hint]> = [
  [/([^\s:]+): [Cc]ommand not found|: \d+: (?:exec: )?([^\s:]+): not found|exec: (\S+): not found/, program],
  [/\bspawn(?:Sync)? (\S+) ENOENT/, program],
  [/ModuleNotFoundError: No module named '([\w.]+)'/, pythonModule],
  [/Cannot find module '([^']+)'/, nodeModule],
  [/(?:No such file or directory: |ENOENT: .*, \w+ |can't open file |No rule to make target )'([^']+)'/, file],
  [/['"‘]([^'"’]+)['"’][^'"’:]*: [Nn]o such file|([^\s:]+): No such file/, file],
  [/(?:Read-only file system: |EROFS: .*, \w+ )'([^']+)'/, readOnly],
  [
    /['"‘]([^'"’]+)['"’][^'"’:]*: (?:Read-only file system|Device or resource busy)|([^\s:]+): Read-only file/,
    readOnly,
  ],
  [/(\w+): (?:unbound variable|parameter not set)/, variable],
  [/(Network is unreachable|ENETUNREACH|EAI_AGAIN|failure in name resolution|Could not resolve host)/, network],
];

/** One sentence that says what to declare, where a failed tool's log shows that the sandbox kept something from it. */
export function undeclaredHint(log: string, options: HintOptions): string | undefined {
  const lines = log.slice(-TAIL_LINES * LINE_CHARACTERS).split('\n');
  for (const line of lines.slice(-TAIL_LINES).reverse()) {
    for (const [sign, hint] of SIGNS) {
      const name = sign.exec(line.slice(0, LINE_CHARACTERS))?.slice(1).find(Boolean);
      const sentence = name && hint(name, options);
      if (sentence) return sentence;
    }
  }
  return undefined;
}
