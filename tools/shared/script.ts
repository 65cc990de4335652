import { StageFailure, type Invocation, type Returned } from '../tool.js';
import { firstError, lastLine } from './log.js';

const SCRIPT = 'nx_eda_run.sh';
const MARK = 'nx-eda: ';

/** One word of a shell command, whatever the text holds. */
export function shellWord(text: string): string {
  if (text.includes('\0')) throw new StageFailure('invalid-request', 'a command line cannot hold a NUL character');
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`;
}

export function shellLine(...words: readonly string[]): string {
  return words.map(shellWord).join(' ');
}

/** A path that no program takes for a flag. */
export function operand(path: string): string {
  return /^[-+@]/.test(path) ? `./${path}` : path;
}

/** Runs the lines in bash, up to the first that fails. `files` are generated beside the script. */
export function script(
  lines: readonly string[],
  files: Readonly<Record<string, string>> = {},
): Pick<Invocation, 'command' | 'files'> {
  // Simulators abort on a failed assertion, and nobody would see the core file.
  const text = ['ulimit -c 0', ...lines, ''].join('\n');
  return { command: ['bash', '-euo', 'pipefail', SCRIPT], files: { ...files, [SCRIPT]: text } };
}

/** A line of a script that notes in the log how far it came. */
export function mark(step: string): string {
  return shellLine('echo', MARK + step);
}

/** What follows each `nx-eda: STEP` in the log. A bench may have left its last line unfinished before it. */
export function marks(log: string, step: string): string[] {
  return [...log.matchAll(new RegExp(`${MARK}${step}\\b ?(.*)`, 'g'))].map(([, rest = '']) => rest);
}

/** Fails with the tool's first error unless the script came to `mark(step)`. */
export function requireMark({ log }: Returned, step: string, error?: RegExp): void {
  if (marks(log, step).length === 0) throw new StageFailure('tool-failure', firstError(log, error) ?? lastLine(log));
}

/** For `parseFiles`: the named logs as one, or else the stage's own. */
export function logText(returned: Returned, paths: readonly string[]): string {
  return paths.length === 0 ? returned.log : paths.map((path) => returned.text(path)).join('\n');
}
