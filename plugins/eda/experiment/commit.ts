import { join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Base, Bases } from './base.js';
import type { Changes, Dossier, StoredCandidate } from './dossier.js';
import { failure, repositoryOf, withIndex } from './git.js';
import { PARAMETERS_FILE } from './patch.js';
import { Refusal, some } from './refusal.js';
import { lostRecord, recordsOf, requestsOf } from './results.js';
import { Saga } from './saga.js';
import type { CommitOptions, Committed } from './types.js';
import { POLL_MS } from './worker.js';

/** The intent of the step that moves the branch. Paths are from the top of the repository. */
interface Swap {
  branch: string;
  from: string;
  to: string;
  /** The work tree in which the branch is checked out, or nothing. */
  tree: string;
  paths: string[];
}

const [MOVED, IN_THE_WAY, UNDONE] = [10, 11, 12];
const MOST_LISTED = 20;
const ARGUMENTS = 'ref=refs/heads/$1 from=$2 to=$3 tree=$4; shift 4';

/** The ref moves first, so that only the winner of a race touches the work tree. A branch that is missing is created. */
const SWAP = `${ARGUMENTS}
old=$(git rev-parse -q --verify "$ref")
[ "\${old:-$from}" = "$from" ] || exit ${MOVED}
if [ -n "$tree" ]; then
  work=$(git -C "$tree" status --porcelain --ignored --untracked-files=all -- "$@") || exit
  [ -z "$work" ] || { echo "$work" >&2; exit ${IN_THE_WAY}; }
  git -C "$tree" update-index -q --refresh >/dev/null
  git -C "$tree" read-tree -n -m -u "$from" "$to" || exit
fi
git update-ref -m 'nx-eda: commit' "$ref" "$to" "$old" || exit
[ -z "$tree" ] || git -C "$tree" read-tree -m -u "$from" "$to"`;

/** Exits 0 if the swap was whole, which then stands. One that did not reach the work tree is swapped back. */
const UNDO_SWAP = `${ARGUMENTS}
git merge-base --is-ancestor "$to" "$ref" 2>/dev/null || exit ${UNDONE}
[ -n "$tree" ] && [ "$(git -C "$tree" symbolic-ref -q HEAD)" = "$ref" ] && [ "$(git rev-parse "$ref")" = "$to" ] &&
  git -C "$tree" diff --quiet --cached "$from" -- "$@" || exit 0
git update-ref -m 'nx-eda: undo' "$ref" "$from" "$to" || { echo "$ref is at $to, and its work tree at $from" >&2; exit 1; }
work=$(git -C "$tree" status --porcelain --ignored --untracked-files=all -- "$@")
[ -z "$work" ] || { echo "these may be half written: $work" >&2; exit 1; }
exit ${UNDONE}`;

function argumentsOf({ branch, from, to, tree, paths }: Swap): string[] {
  return [branch, from, to, tree, ...paths];
}

export function commitSaga(dossier: Dossier): Saga {
  return new Saga(dossier, {
    // Its intent is what holds the selection.
    select: () => {},
    commit(id, intent) {
      const swap = JSON.parse(intent) as Swap;
      const ended = repositoryOf(dossier).git.exclusively(UNDO_SWAP, ...argumentsOf(swap));
      if (ended.status === 0) dossier.rows.move(id, ['selected'], { commit: swap.to }, `committed as ${swap.to}`);
      else if (ended.status !== UNDONE) throw new Error(failure('git', ended).refused.message);
    },
  });
}

/** The frozen files that are not as the commit has them, from the top of the repository. */
export function uncommittedIn(base: Base, head: string): string[] {
  return withIndex(base.dossier, head, join(base.mirror, base.dossier.context.top), (git) =>
    git.list('diff', '-z', '--name-only', '--no-renames', '--diff-filter=M', '--ignore-submodules'),
  );
}

function messageOf(
  { id: experiment, context }: Dossier,
  candidate: StoredCandidate,
  subject: string | undefined,
): string {
  const objectives = Object.entries(candidate.objectives).map(
    ([name, { value, unit }]) => `${name} = ${value}${unit ? ` ${unit}` : ''}`,
  );
  const records = requestsOf(candidate).flatMap(([stage, request]) =>
    recordsOf([request]).map((record) => `Record: ${record} ${stage}`),
  );
  const trailers = [`Experiment: ${experiment}`, `Candidate: ${candidate.id}`, ...new Set(records)];
  const paragraphs = [
    subject?.trim() || `Take ${candidate.name} in ${context.study}`,
    context.goal.description,
    objectives.join('\n'),
    trailers.join('\n'),
  ];
  return `${paragraphs.filter(Boolean).join('\n\n')}\n`;
}

/** Writes the commit, to which nothing points yet. */
function write(
  base: Base,
  candidate: StoredCandidate,
  head: string,
  subject: string | undefined,
): { to: string; paths: string[] } {
  const { dossier } = base;
  const changes: Changes = dossier.changes(candidate.id);
  const inRepository = (path: string): string => relative(dossier.context.top, base.hostPath(path));
  return withIndex(dossier, head, undefined, (git) => {
    const tracked = new Set(git.list('ls-files', '-z'));
    const untracked = candidate.files.filter((path) => base.bytes(path) !== null && !tracked.has(inRepository(path)));
    const uncommitted = [...uncommittedIn(base, head), ...untracked.map(inRepository)];
    if (uncommitted.length > 0)
      throw new Refusal(
        'uncommitted',
        `the candidate was verified with uncommitted work in ${some(uncommitted)}, which the commit would not hold`,
        'a rebased candidate, once that work is committed or discarded',
      );
    if (Object.keys(candidate.point).length > 0)
      changes[PARAMETERS_FILE] = Buffer.from(`${JSON.stringify(candidate.point, undefined, 2)}\n`).toString('latin1');
    for (const [name, content] of Object.entries(changes)) {
      const path = inRepository(name);
      if (content === null) git.run(['update-index', '--force-remove', '--', path]);
      else {
        const blob = git.run(['hash-object', '-w', '--stdin', `--path=${path}`], Buffer.from(content, 'latin1'));
        git.run([
          'update-index',
          '--add',
          '--cacheinfo',
          base.isExecutable(name, content) ? '100755' : '100644',
          blob,
          path,
        ]);
      }
    }
    const tree = git.run(['write-tree']);
    const paths = git.list('diff-tree', '-z', '-r', '--name-only', head, tree);
    if (paths.length === 0)
      throw new Refusal('state', `${candidate.id} changes nothing in ${head}`, 'a candidate that does');
    return { to: git.run(['commit-tree', '-p', head, tree], messageOf(dossier, candidate, subject)), paths };
  });
}

/** Takes the first step, once no other process is committing the same candidate. */
async function hold(dossier: Dossier, saga: Saga, wanted: string | undefined): Promise<StoredCandidate> {
  for (; ; await sleep(POLL_MS)) {
    await saga.recover();
    const held = dossier.transaction(() => {
      const candidate = dossier.chosen(wanted);
      if (candidate.commit) return candidate;
      const why =
        candidate.state === 'selected'
          ? lostRecord(dossier, candidate)
          : (candidate.reason ?? `it is ${candidate.state}`);
      if (why)
        throw new Refusal('state', `${candidate.id} cannot be committed: ${why}`, 'a candidate that select has chosen');
      if (dossier.rows.intents(candidate.id).length > 0) return undefined;
      saga.intend(candidate.id, 'select');
      return candidate;
    });
    if (held) return held;
  }
}

export async function commit(dossier: Dossier, bases: Bases, options: CommitOptions): Promise<Committed> {
  if (!dossier.context.policy.commit) throw new Refusal('policy', 'this experiment may not commit', 'select');
  const { git, branch } = repositoryOf(dossier);
  const saga = commitSaga(dossier);
  const candidate = await hold(dossier, saga, options.candidate);
  const { id } = candidate;
  const from = dossier.headOf(candidate.base) as string;
  const between = (one: string, other: string): string[] =>
    git.list('diff-tree', '-z', '-r', '--name-only', one, other);
  const reply = { ...dossier.reply(), candidate: id, branch };
  if (candidate.commit)
    return { ...reply, outcome: 'already-committed', commit: candidate.commit, files: between(from, candidate.commit) };

  const conflict = (): Committed | undefined => {
    const actual = git.head(branch) ?? from;
    if (actual === from) return undefined;
    saga.finish(id, () => dossier.rows.move(id, ['selected'], {}, `not committed: ${branch} has moved to ${actual}`));
    const changed = between(from, actual).slice(0, MOST_LISTED);
    const accepted = 'rebase, then wait for the new candidate, select it and commit';
    return { ...reply, outcome: 'conflict', expected: from, actual, changed, accepted };
  };
  try {
    if ((options.expectedHead ?? from) !== from)
      throw new Refusal(
        'state',
        `${id} was not verified on ${options.expectedHead}`,
        `the head ${from}, or a rebased candidate`,
      );
    const early = conflict();
    if (early) return early;
    const [tree = '', other] = git.checkouts(branch);
    if (other)
      throw new Refusal('git', `${branch} is checked out in both ${tree} and ${other}`, 'a branch in one work tree');
    const swap: Swap = { branch, from, tree, ...write(await bases(candidate.base), candidate, from, options.message) };
    saga.intend(id, 'commit', swap);
    const ended = git.exclusively(SWAP, ...argumentsOf(swap));
    if (ended.status === 0) {
      saga.finish(id, () => dossier.rows.move(id, ['selected'], { commit: swap.to }, `committed as ${swap.to}`));
      return { ...reply, outcome: 'committed', commit: swap.to, files: swap.paths };
    }
    const late = git.head(branch) === swap.to ? undefined : conflict();
    if (late) return late;
    if (ended.status !== IN_THE_WAY) throw failure(`moving ${branch}`, ended);
    const work = some(
      ended.stderr
        .toString()
        .trimEnd()
        .split('\n')
        .map((line) => line.slice(3)),
    );
    throw new Refusal(
      'uncommitted',
      `it would overwrite uncommitted work in ${work}`,
      'the same call, once that is put away',
    );
  } catch (error) {
    await saga.compensate(id);
    const { quarantined, reason, commit: landed } = dossier.candidate(id);
    if (landed) return { ...reply, outcome: 'committed', commit: landed, files: between(from, landed) };
    throw quarantined
      ? new Refusal('git', `${id} is quarantined: ${reason}`, 'another candidate, once that is mended')
      : error;
  }
}
