import { createReadStream, statSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { quantity } from '../../../tools/options.js';
import type * as api from '../experiment/types.js';
import { createExperiment, listExperiments, openExperiment, removeExperiment } from '../library/experiments.js';
import { formatEntries, formatReply } from '../report/experiment.js';
import { StudyDocument } from '../study/document.js';
import { UserError } from '../study/errors.js';
import { LIMITS, readUserFile } from '../study/limits.js';
import { validate } from '../study/validate.js';
import { interruptible } from './interruption.js';
import { FAILED, PASSED, printPieces, printResult, REFUSED } from './output.js';

type Flags<Single extends string = never, Several extends string = never> = Partial<
  Record<Single, string> & Record<Several, string[]> & Record<'json' | 'wait' | 'feasible' | 'descending', boolean>
>;
type ProposalFlags = Flags<'stage' | 'fidelity' | 'patch' | 'proposals' | 'key', 'set'>;
type Work = api.WorkOptions['work'];

function numberOf(given: string | undefined): number | undefined {
  return given === undefined ? undefined : Number(given);
}

/** A whole number beyond 2^53 becomes its digits, as in every reply. */
function readData<Data>(file: string): Data {
  const { value } = new StudyDocument(file, file);
  return JSON.parse(JSON.stringify(value, (_, one: unknown) => (typeof one === 'bigint' ? String(one) : one))) as Data;
}

/** A comma that no `NAME=` follows belongs to the value. */
function parametersOf(set: string[]): Record<string, string> {
  const values = new Map<string, string>();
  for (const pair of set.flatMap((one) => one.split(/,(?=\s*\w+=)/))) {
    const [name = '', value] = pair.trimStart().split(/=(.*)/s);
    if (value === undefined) throw new UserError(`--set ${pair}: write NAME=VALUE`);
    if (values.has(name)) throw new UserError(`--set gives ${name} twice. For several candidates, use --proposals.`);
    values.set(name, value);
  }
  return Object.fromEntries(values);
}

async function readDiff(path: string): Promise<string> {
  const isStream = path === '-' || statSync(path, { throwIfNoEntry: false })?.isFIFO();
  if (!isStream) return readUserFile(path, path, LIMITS.csvBytes);
  const diff = await text(path === '-' ? process.stdin : createReadStream(path));
  if (/[\0\uFFFD]/u.test(diff)) throw new UserError(`--patch ${path}: the diff is not UTF-8 text`);
  return diff;
}

async function proposalsOf({ set = [], patch, proposals, stage, fidelity }: ProposalFlags): Promise<api.Proposal[]> {
  if (proposals !== undefined) {
    if (set.length > 0 || (patch ?? stage ?? fidelity) !== undefined)
      throw new UserError('--proposals takes the place of --set, --patch, --stage and --fidelity');
    return [readData<api.Proposal | api.Proposal[]>(proposals)].flat();
  }
  return [{ parameters: parametersOf(set), patch: patch && (await readDiff(patch)), stage, fidelity }];
}

function using(
  id: string,
  work: Work,
  use: (experiment: api.Experiment, signal: AbortSignal) => Promise<number>,
): Promise<number> {
  return interruptible(async (signal) => {
    const experiment = await openExperiment(id, { work });
    return use(experiment, signal).finally(() => experiment.close());
  });
}

async function told<Reply extends api.Reply>(reply: Reply, { json }: Flags, passes = true): Promise<number> {
  await printResult(reply, json, formatReply);
  return passes ? PASSED : FAILED;
}

function asking(id: string, flags: Flags, ask: (experiment: api.Experiment) => Promise<api.Reply>): Promise<number> {
  return using(id, 'none', async (experiment) => told(await ask(experiment), flags));
}

/** Without `--wait` the tools run in a process of their own, since this one ends. */
function submitting(
  id: string,
  flags: Flags,
  submit: (experiment: api.Experiment) => Promise<api.Submission>,
): Promise<number> {
  return using(id, flags.wait ? 'here' : 'detached', async (experiment, signal) => {
    const submission = await submit(experiment);
    const candidates = submission.candidates.flatMap((one) => ('id' in one ? [one.id] : []));
    if (flags.wait) {
      const { candidates: views, ...progress } = await experiment.wait({
        candidates,
        limit: candidates.length,
        signal,
      });
      const results = new Map(views.map((view) => [view.id, view]));
      const all = submission.candidates.map((one) => ('id' in one ? { ...one, ...results.get(one.id) } : one));
      await told({ ...progress, candidates: all }, flags);
    } else await told(submission, flags);
    return candidates.length === submission.candidates.length ? PASSED : REFUSED;
  });
}

export async function createCommand(
  study: string,
  flags: Flags<'goal' | 'attempts' | 'wall' | 'branch' | 'spec', 'stage' | 'parameter' | 'file'>,
): Promise<number> {
  const spec = flags.spec === undefined ? {} : readData<api.ExperimentSpec>(flags.spec);
  const over = <Part>(part: Part | undefined, given: Partial<NoInfer<Part>>): Part | undefined => {
    const entries = Object.entries(given).filter(([, value]) => value !== undefined);
    return entries.length === 0 ? part : ({ ...part, ...Object.fromEntries(entries) } as Part);
  };
  const goal = typeof spec?.goal === 'string' ? { description: spec.goal } : spec?.goal;
  const whole: api.ExperimentSpec = {
    ...spec,
    goal: over(goal, { description: flags.goal }),
    capabilities: over(spec?.capabilities, { stages: flags.stage, parameters: flags.parameter, files: flags.file }),
    policy: over(spec?.policy, { branch: flags.branch }),
    budget: over(spec?.budget, { attempts: numberOf(flags.attempts), wall: flags.wall }),
  };
  const experiment = await createExperiment(study, whole, { work: 'none' });
  return told(await experiment.describe().finally(() => experiment.close()), flags);
}

export async function listCommand({ json }: Flags): Promise<number> {
  await printResult({ experiments: await listExperiments() }, json, ({ experiments }) => formatEntries(experiments));
  return PASSED;
}

export async function removeCommand(id: string, { json }: Flags): Promise<number> {
  await removeExperiment(id);
  await printResult({ removed: id }, json, () => `Removed ${id}.`);
  return PASSED;
}

export function describeCommand(id: string, flags: Flags): Promise<number> {
  return asking(id, flags, (experiment) => experiment.describe());
}

export function readCommand(id: string, path: string, flags: Flags<'candidate'>): Promise<number> {
  return using(id, 'none', async (experiment) => {
    const file = await experiment.read(path, { candidate: flags.candidate, limit: Infinity });
    if (flags.json) return told(file, flags);
    await printPieces([file.text]);
    return PASSED;
  });
}

export async function costCommand(id: string, flags: ProposalFlags): Promise<number> {
  const proposals = await proposalsOf(flags);
  return asking(id, flags, (experiment) => experiment.cost(proposals));
}

export async function submitCommand(id: string, flags: ProposalFlags): Promise<number> {
  const proposals = await proposalsOf(flags);
  return submitting(id, flags, (experiment) => experiment.submit(proposals, { idempotencyKey: flags.key }));
}

export function promoteCommand(id: string, candidates: string[], flags: Flags<'stage' | 'fidelity'>): Promise<number> {
  return submitting(id, flags, (experiment) => experiment.promote(candidates, flags));
}

export function rebaseCommand(id: string, candidate: string | undefined, flags: Flags): Promise<number> {
  return submitting(id, flags, (experiment) => experiment.rebase(candidate));
}

export function waitCommand(id: string, named: string[], flags: Flags<'timeout' | 'limit'>): Promise<number> {
  const timeout = validate(quantity('ms').optional(), flags.timeout);
  if ('problem' in timeout) throw new UserError(`--timeout ${flags.timeout}: write a time, such as 30s`);
  const options = {
    candidates: named.length > 0 ? named : undefined,
    timeoutMs: timeout.data,
    limit: numberOf(flags.limit),
  };
  // If this process may end before the work does, the tools must not be its own.
  const outlasts = options.candidates !== undefined || timeout.data !== undefined;
  return using(id, outlasts ? 'detached' : 'here', async (experiment, signal) => {
    const progress = await experiment.wait({ ...options, signal });
    return told(progress, flags, progress.done);
  });
}

export function workCommand(id: string): Promise<number> {
  return using(id, 'here', async (experiment, signal) => {
    await experiment.wait({ limit: 0, signal });
    return PASSED;
  });
}

export function queryCommand(
  id: string,
  flags: Flags<'sort' | 'offset' | 'limit', 'state' | 'where'>,
): Promise<number> {
  const { where, sort, descending, feasible } = flags;
  const page = { offset: numberOf(flags.offset), limit: numberOf(flags.limit) };
  const states = flags.state as api.CandidateState[] | undefined;
  return asking(id, flags, (experiment) => experiment.query({ states, where, sort, descending, feasible, ...page }));
}

export function showCommand(id: string, candidate: string, flags: Flags): Promise<number> {
  return asking(id, flags, (experiment) => experiment.candidate(candidate));
}

export function frontCommand(id: string, flags: Flags<'offset' | 'limit'>): Promise<number> {
  return asking(id, flags, (experiment) =>
    experiment.front({ offset: numberOf(flags.offset), limit: numberOf(flags.limit) }),
  );
}

export function cancelCommand(id: string, named: string[], flags: Flags): Promise<number> {
  return asking(id, flags, (experiment) => experiment.cancel(named.length > 0 ? named : undefined));
}

export function selectCommand(id: string, candidate: string | undefined, flags: Flags): Promise<number> {
  return using(id, 'none', async (experiment) => {
    const choice = await experiment.select(candidate);
    return told(choice, flags, choice.outcome === 'selected');
  });
}

export function commitCommand(
  id: string,
  candidate: string | undefined,
  flags: Flags<'expectedHead' | 'message'>,
): Promise<number> {
  return using(id, 'none', async (experiment) => {
    const result = await experiment.commit({ candidate, expectedHead: flags.expectedHead, message: flags.message });
    return told(result, flags, result.outcome !== 'conflict');
  });
}
