import { Command } from 'commander';
import { VERSION } from '../harness/version.js';
import { REFUSED, reportingErrors } from './output.js';

export const program = new Command('nx-eda')
  .description('Runs hardware design studies: the same code as `nx run`, without the start-up of Nx.')
  .version(VERSION)
  .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : REFUSED));

/**
 * Adds a command that takes `--json`. `run` gets its arguments and then its flags, and returns the exit code. It
 * should import what it needs, so that no command pays for another.
 */
export function command<Arguments extends unknown[]>(
  usage: string,
  description: string,
  run: (...given: Arguments) => Promise<number>,
  parent: Command = program,
): Command {
  return parent
    .command(usage)
    .description(description)
    .option('--json', 'print JSON')
    .action(async function (this: Command, ...given: unknown[]) {
      process.exitCode = await reportingErrors(this.opts<{ json?: boolean }>().json, () =>
        run(...(given as Arguments)),
      );
    });
}

/** For a flag that may be given several times. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
