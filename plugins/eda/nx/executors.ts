import type { ExecutorContext } from '@nx/devkit';
import { exploreCommand } from '../cli/explore-command.js';
import { PASSED, reportingErrors } from '../cli/output.js';
import { bindCommand, planCommand, screenCommand, type StudyFlags } from '../cli/study-commands.js';
import { withoutRootEnvFiles } from '../library/workspace.js';

type Options = Omit<StudyFlags, 'candidate' | 'rerun'> & {
  study: string;
  candidate?: string | string[];
  rerun?: string | string[];
};
type Executor = (options: Options, context: ExecutorContext) => Promise<{ success: boolean }>;

function executor(command: (study: string, flags: StudyFlags, context: ExecutorContext) => Promise<number>): Executor {
  return async ({ study, candidate, rerun, ...rest }, context) => {
    const list = (given?: string | string[]): string[] => [given ?? []].flat().map(String);
    const flags = { ...rest, cwd: context.root, candidate: list(candidate), rerun: list(rerun) };
    return { success: (await reportingErrors(flags.json, () => command(study, flags, context))) === PASSED };
  };
}

export const plan = executor(planCommand);
export const bind = executor(bindCommand);
export const explore = executor(exploreCommand);

export const screen = executor(
  (study, flags, { root, projectName = '', projectsConfigurations, targetName = '', taskGraph }) => {
    if (!projectsConfigurations.projects[projectName]?.tags?.includes('nx-eda:candidate'))
      return screenCommand(study, flags);
    // A candidate's project has no folder, so Nx has not read its study's .env files.
    const env = withoutRootEnvFiles(process.env, root, targetName);
    // Each of a candidate's tasks gets the user's flags, and each stage is to be run again once, by its own.
    const rerun = flags.rerun?.flatMap((names) => names.split(',')).filter((stage) => stage === flags.stage);
    // A violation satisfies `needs`, but Nx would skip the tasks after a failed one. The last task reports it.
    const isUpstream = Object.values(taskGraph?.dependencies ?? {}).some((tasks) =>
      tasks.some(({ id }) => id === `${projectName}:${targetName}`),
    );
    return screenCommand(
      study,
      { ...flags, rerun, env },
      ({ passed, counts }) => passed || (isUpstream && counts.failed === 0),
    );
  },
);
