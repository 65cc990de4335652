import { cpSync, existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { z } from 'zod';
import { removeFolder } from '../harness/collect.js';
import type { Value } from '../store/record.js';
import { newId } from '../store/store.js';
import { UserError } from '../study/errors.js';
import type { Candidate } from '../study/space.js';
import { loadMirrored, type Base, type Bases } from './base.js';
import { uncommittedIn } from './commit.js';
import type { Changes, StoredCandidate } from './dossier.js';
import { freeze } from './freeze.js';
import { Mirrored } from './frozen.js';
import { repositoryOf, withIndex } from './git.js';
import { Intake, proposedPoint, validOn } from './intake.js';
import { PARAMETERS_FILE, permittedPath } from './patch.js';
import { Refusal } from './refusal.js';
import type { Accepted } from './types.js';

/** Freezes a commit. Inputs that git does not track stay as `old` has them. */
async function freezeCommit(old: Base, head: string, scratch: string): Promise<void> {
  const { dossier, manifest } = old;
  const mirror = join(scratch, 'files');
  const top = join(mirror, dossier.context.top);
  cpSync(old.mirror, mirror, { recursive: true, verbatimSymlinks: true });
  // A submodule is listed as a folder, and its files stay.
  const tracked = withIndex(dossier, dossier.headOf(old.name) as string, top, (git) =>
    git.list('ls-files', '-z', '-s'),
  );
  for (const line of tracked.filter((one) => one.startsWith('100')))
    rmSync(join(top, line.slice(line.indexOf('\t') + 1)), { force: true });
  const links = tracked.filter((one) => one.startsWith('120')).map((line) => line.slice(line.indexOf('\t') + 1));
  withIndex(dossier, head, top, (git) => git.run(['checkout-index', '--all', '--force']));
  // A link that leaves the repository leads nowhere here, so what it led to stays as frozen.
  for (const link of links) {
    const frozen = join(old.mirror, dossier.context.top, link);
    if (existsSync(join(top, link)) || !existsSync(frozen)) continue;
    rmSync(join(top, link), { force: true });
    cpSync(frozen, join(top, link), { recursive: true });
  }
  const study = await loadMirrored(dossier, mirror, manifest.env).catch((error: unknown) => {
    if (!(error instanceof UserError)) throw error;
    throw new Refusal('state', `at ${head}, ${error.message}`, 'a head that has the frozen study');
  });
  await freeze(dossier, study, new Mirrored(dossier, mirror), manifest.env, head);
}

/** The candidate's changes, merged with those between the two bases. */
function merged(old: Base, base: Base, changes: Changes, scratch: string): Changes {
  const { git } = repositoryOf(base.dossier);
  const entries = Object.entries(changes).map(([path, ours]): [string, string | null] => {
    const [ancestor, theirs] = [old.bytes(path), base.bytes(permittedPath(base, path))];
    if (theirs === ancestor || theirs === ours) return [path, ours];
    const sides = Object.entries({ ours, ancestor, theirs }).flatMap(([side, content]) => {
      if (content !== null) writeFileSync(join(scratch, side), content, 'latin1');
      return content === null ? [] : [join(scratch, side)];
    });
    const merge = sides.length === 3 ? git.spawn(['git', 'merge-file', '--stdout', ...sides]) : undefined;
    if (merge?.status === 0) return [path, merge.stdout.toString('latin1')];
    throw new Refusal(
      'patch',
      `the change to ${path} conflicts with ${base.name}`,
      'a new experiment, and a patch to the file as it is now',
    );
  });
  return Object.fromEntries(entries.filter(([path, content]) => content !== base.bytes(path)));
}

function committedParameters(base: Base): string | undefined {
  const { dossier } = base;
  const path = relative(dossier.context.top, base.hostPath(PARAMETERS_FILE));
  return repositoryOf(dossier).git.ask('cat-file', 'blob', `${dossier.headOf(base.name)}:${path}`);
}

/** A parameter that the candidate left alone takes the value committed since, which its commit would else undo. */
function mergedPoint(old: Base, base: Base, ours: Record<string, Value>): Candidate {
  const [before, now] = [old, base].map(committedParameters);
  if (before === now) return base.points.restore(ours);
  const pointIn = (text = '{}'): Record<string, Value> => proposedPoint.parse(JSON.parse(text.trim()));
  try {
    const ancestor = { ...base.dossier.context.baseline, ...pointIn(before) };
    const theirs = Object.entries(pointIn(now)).filter(([name]) => ours[name] === ancestor[name]);
    return base.points.accept({ ...ours, ...Object.fromEntries(theirs) });
  } catch (error) {
    if (!(error instanceof Refusal || error instanceof SyntaxError || error instanceof z.ZodError)) throw error;
    const why = error instanceof Refusal ? error.refused.message : 'it is not JSON with values by name';
    throw new Refusal('state', `${PARAMETERS_FILE} of ${base.name} cannot be merged: ${why}`, 'a new experiment');
  }
}

/** Proposes a candidate's changes on the branch's present head. Nothing of its results carries over. */
export async function rebase(bases: Bases, candidate: StoredCandidate): Promise<Accepted> {
  const old = await bases(candidate.base);
  const { dossier } = old;
  const { git, branch } = repositoryOf(dossier);
  const { id, state, stages, point } = candidate;
  if (candidate.quarantined)
    throw new Refusal('state', `${id} is quarantined: ${candidate.reason}`, 'another candidate');
  const from = dossier.headOf(old.name) as string;
  const head = git.head(branch) ?? from;
  if (head === from && uncommittedIn(old, head).length === 0) return { id, state, duplicate: true };
  const scratch = dossier.folder(`draft-${newId()}`);
  try {
    mkdirSync(scratch);
    if (!existsSync(dossier.folder(head))) await freezeCommit(old, head, scratch);
    const base = await bases(head);
    const valid = validOn(base, mergedPoint(old, base, point), merged(old, base, dossier.changes(id), scratch), stages);
    return dossier.transaction(() => new Intake(base).take({ ...valid, rebasedFrom: id }));
  } finally {
    removeFolder(scratch);
  }
}
