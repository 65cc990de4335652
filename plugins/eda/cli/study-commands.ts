import { relative } from 'node:path';
import { optionFromText, type SiteOptions } from '../harness/site.js';
import type { Summary } from '../harness/summary.js';
import { bind, plan, screen, type StudyOptions } from '../library/screen.js';
import { summaryJson } from '../report/results.js';
import type { ReportSource } from '../report/source.js';
import { interruptible } from './interruption.js';
import { LiveView } from './live.js';
import { FAILED, PASSED, print, printPieces, printResult, wantsColor } from './output.js';

/** The flags of a study's commands, from the command line or from Nx. */
export interface StudyFlags {
  json?: boolean;
  stage?: string;
  candidate?: string[];
  rerun?: string[];
  jobs?: string | number;
  isolation?: string;
  backend?: string;
  skipRemoteCache?: boolean;
  cwd?: string;
  env?: NodeJS.ProcessEnv;
}

export function optionsOf({
  stage,
  candidate,
  rerun,
  jobs,
  isolation,
  backend,
  skipRemoteCache,
  cwd,
  env,
}: StudyFlags): StudyOptions {
  const given = Object.entries({ jobs, isolation, backend }).filter(([, value]) => value !== undefined);
  const site = Object.fromEntries(given.map(([name, value]) => [name, optionFromText(String(value))])) as SiteOptions;
  if (skipRemoteCache) site.remote = false;
  return { cwd, env, site, stage, candidates: candidate, rerun: rerun?.flatMap((names) => names.split(',')) };
}

export async function printRun(source: ReportSource, folder: string, flags: StudyFlags): Promise<void> {
  if (flags.json) return printPieces(summaryJson(source.summary));
  const { formatRun } = await import('../report/terminal.js');
  const results = relative(flags.cwd ?? process.cwd(), folder);
  return print(formatRun(source, { results, columns: process.stdout.columns || 100, color: wantsColor() }));
}

/** `passes` says which runs exit 0. */
export function screenCommand(
  study: string,
  flags: StudyFlags,
  passes = ({ passed }: Summary): boolean => passed,
): Promise<number> {
  return interruptible(async (signal) => {
    // Nx may give its task one terminal for both streams.
    const view = flags.json && process.env.NX_TASK_TARGET_TARGET ? undefined : new LiveView(process.stderr);
    const summary = await screen(study, {
      ...optionsOf(flags),
      signal,
      onProgress: view && ((progress) => view.show(progress)),
      onEnd(source, folder) {
        view?.close();
        return printRun(source, folder, flags);
      },
    }).finally(() => view?.close());
    return passes(summary) ? PASSED : FAILED;
  });
}

export async function planCommand(study: string, flags: StudyFlags): Promise<number> {
  const [result, { formatPlan }] = await Promise.all([plan(study, optionsOf(flags)), import('../report/plan.js')]);
  await printResult(result, flags.json, formatPlan);
  return PASSED;
}

export async function bindCommand(study: string, flags: StudyFlags): Promise<number> {
  const [report, { formatBindReport }] = await Promise.all([
    bind(study, optionsOf(flags)),
    import('../study/views/format.js'),
  ]);
  await printResult(report, flags.json, formatBindReport);
  return report.passed ? PASSED : FAILED;
}
