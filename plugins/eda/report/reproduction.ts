import { FIXED_TIME } from '../../../cache/blobs.js';
import { shellLine, shellWord } from '../../../tools/shared/script.js';
import { FIXED_ENV } from '../backends/runner/job.js';
import type { Request } from '../store/record.js';

/** The parts of an exported attempt. */
export const REPRODUCTION = {
  script: 'run.sh',
  about: 'attempt.json',
  inputs: 'inputs',
  returned: 'returned',
  log: 'tool.log',
} as const;

const VARIABLE = /^[A-Za-z_]\w*$/;

/**
 * Runs a request in a fresh copy of its inputs. Every value is a quoted word, and none stands in a comment. `absent`
 * are inputs that the user must supply, and `borrowed` the image's variables, which are taken from the user if set.
 */
export function reproductionScript(request: Request, absent: readonly string[], borrowed: readonly string[]): string {
  const { cwd, env, command, secrets = [] } = request;
  const named = (names: readonly string[]): string[] => names.filter((name) => VARIABLE.test(name) && name !== 'PATH');
  const assign = (values: Readonly<Record<string, string>>): string[] =>
    Object.entries(values).map(([name, value]) => shellWord(`${name}=${value}`));
  const environment = [
    '"PATH=$PATH" "HOME=$here/tmp" "TMPDIR=$here/tmp"',
    assign(FIXED_ENV).join(' '),
    ...named(borrowed).map((name) => `\${${name}+"${name}=$${name}"}`),
    ...assign(env),
    ...named(secrets).map((name) => `"${name}=\${${name}?}"`),
  ];
  const time = new Date(FIXED_TIME * 1000).toISOString().replace(/\D/g, '').slice(0, 12);
  const check = [
    `for input in ${shellLine(...absent)}; do`,
    `  [ -e "$input" ] || { printf 'This export leaves out %s. Put it there first.\\n' "$input" >&2; lacking=1; }`,
    'done',
    '[ -z "${lacking-}" ] || exit 2',
  ];
  return [
    '#!/bin/sh',
    '# Runs one attempt again in work/, with the programs on PATH. The exit code is that of the tool.',
    `# ${REPRODUCTION.about} names its version. ${REPRODUCTION.log} and ${REPRODUCTION.returned}/ hold what it gave before.`,
    'set -eu',
    'CDPATH= cd -- "$(dirname -- "$0")"',
    'here=$PWD',
    ...(absent.length > 0 ? check : []),
    'rm -rf work tmp',
    `mkdir -p tmp ${shellWord(`${REPRODUCTION.inputs}/${cwd}`)}`,
    `cp -RL ${REPRODUCTION.inputs} work`,
    `TZ=UTC find work -type f -exec touch -t ${time} {} +`,
    `cd ${shellWord(`./work/${cwd}`)}`,
    // Without a shell between them, env would take a program with = in its name for a variable.
    ['exec env -i', ...environment, `/bin/sh -c 'exec "$@"' sh ${shellLine(...command)} </dev/null`].join(' \\\n  '),
    '',
  ].join('\n');
}
