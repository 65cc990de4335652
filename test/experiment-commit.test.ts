import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { beforeEach, expect, test } from 'vitest';
import {
  create,
  DESIGN,
  evaluate,
  git,
  idsOf,
  inGit,
  open,
  selected,
  sized,
  sizeStudy,
} from './support/experiments.js';
import { ask, query, storedRecords } from './support/faults.js';
import { repository, requires } from './support/system.js';
import { cleanEnv, command, type Workspace } from './support/workspace.js';

beforeEach((context) => requires(context, 'bwrap', 'git'));

const FILE = 'studies/s/rtl/design.txt';

test('a commit holds the changes, cites the records, and brings a checked-out branch along past unrelated work', async () => {
  const workspace = inGit(sizeStudy());
  const start = git(workspace, 'rev-parse', 'HEAD');
  const { experiment, id } = await selected(workspace, { ...sized(4), 'rtl/new file.txt': 'ü\n' });
  workspace.write({ 'staged.txt': 'staged', '.gitignore': `${workspace.read('.gitignore')}#\n` });
  git(workspace, 'add', 'staged.txt');
  await expect(experiment.commit({ expectedHead: '0'.repeat(40) })).rejects.toThrow('was not verified on');
  expect(await experiment.commit()).toMatchObject({ outcome: 'committed', branch: 'main', candidate: id });
  expect(git(workspace, 'rev-parse', 'HEAD~')).toBe(start);
  expect(git(workspace, 'log', '-1', '--format=%B')).toContain(`Record: ${storedRecords(workspace)[0].id} measure`);
  expect(git(workspace, 'status', '--porcelain')).toBe(' M .gitignore\nA  staged.txt');
  expect([FILE, 'studies/s/rtl/new file.txt', 'studies/s/selected.json'].map((path) => workspace.read(path))).toEqual([
    sized(4)['rtl/design.txt'],
    'ü\n',
    '{\n  "n": 1\n}\n',
  ]);
  expect(await experiment.commit()).toMatchObject({ outcome: 'already-committed' });
});

test('uncommitted work is neither overwritten nor committed', async () => {
  const workspace = inGit(sizeStudy());
  const { experiment } = await selected(workspace, { ...sized(4), 'rtl/ignored.txt': 'theirs' });
  for (const path of [FILE, 'studies/s/rtl/ignored.txt']) {
    workspace.write({ [path]: 'mine' });
    await expect(experiment.commit()).rejects.toMatchObject({
      refused: { code: 'uncommitted', message: expect.stringContaining(path) },
    });
    expect(workspace.read(path)).toBe('mine');
    git(workspace, 'checkout', '-q', '--', FILE);
  }
  rmSync(workspace.path('studies/s/rtl/ignored.txt'));

  workspace.edit(FILE, 'end', 'unfinished');
  const patch = { 'rtl/design.txt': workspace.read(FILE).replace('10', '4') };
  const { experiment: dirty } = await selected(workspace, patch, { policy: { branch: 'side' } });
  await expect(dirty.commit()).rejects.toThrow(`verified with uncommitted work in ${FILE}`);
  await dirty.wait({ candidates: idsOf(await dirty.rebase()) });
  await dirty.select();
  expect(await dirty.commit()).toMatchObject({ outcome: 'committed', branch: 'side' });
  expect(`${git(workspace, 'show', `side:${FILE}`)}\n`).toBe(sized(4)['rtl/design.txt']);
  expect([git(workspace, 'rev-list', '--count', 'main'), workspace.read(FILE)]).toEqual([
    '1',
    DESIGN.replace('end', 'unfinished'),
  ]);
});

test('a moved head is a conflict, and a rebased candidate is verified again', async () => {
  const workspace = inGit(sizeStudy({ baseline: { n: 1 } }));
  const { experiment, id } = await selected(workspace, sized(4));
  const [clashing] = await evaluate(experiment, { patch: { 'rtl/design.txt': DESIGN.replace('end', 'stop') } });
  workspace.edit(FILE, 'end', 'last');
  git(workspace, 'commit', '-qam', 'Move');
  const actual = git(workspace, 'rev-parse', 'HEAD');
  expect(await experiment.commit()).toMatchObject({ outcome: 'conflict', actual, changed: [FILE] });
  await expect(experiment.rebase(clashing!.id)).rejects.toThrow('rtl/design.txt conflicts');

  const before = storedRecords(workspace).length;
  const [rebased] = idsOf(await experiment.rebase());
  await expect(experiment.commit({ candidate: rebased })).rejects.toMatchObject({ refused: { code: 'state' } });
  const { candidates } = await experiment.wait({ candidates: [rebased!] });
  expect(candidates).toMatchObject([{ rebasedFrom: id, head: actual, objectives: { 'measure.size': { change: -6 } } }]);
  expect(storedRecords(workspace)).toHaveLength(before + 2);
  expect(await experiment.select()).toMatchObject({ candidates: [{ id: rebased }] });
  expect(await experiment.commit()).toMatchObject({ outcome: 'committed' });
  expect(workspace.read(FILE)).toBe('4\na\nb\nc\nd\nlast\n');

  workspace.edit('studies/s/study.yaml', 'minimize', 'maximize');
  git(workspace, 'commit', '-qam', 'Change the goal');
  await expect(experiment.rebase()).rejects.toThrow('differ from those that the experiment froze');
});

test('a new experiment starts from the committed parameters, and is refused once they are illegal', async () => {
  const workspace = inGit(sizeStudy({ baseline: { n: 3 } }));
  await (await selected(workspace, sized(8))).experiment.commit();
  const next = await create(workspace);
  await evaluate(next, { patch: sized(4) });
  await next.select();
  expect(await next.commit()).toMatchObject({ outcome: 'committed', files: [FILE] });
  expect(JSON.parse(workspace.read('studies/s/selected.json'))).toEqual({ n: 1 });

  for (const text of ['{ "n": 7 }', '{ "gone": 1 }', '[1]', '{ "n":']) {
    workspace.write({ 'studies/s/selected.json': text });
    await expect(create(workspace)).rejects.toThrow(/selected.json cannot be the baseline.*corrected or deleted/s);
  }
  expect(await (await create(workspace, { baseline: { n: 2 } })).describe()).toMatchObject({ baseline: { n: 2 } });
});

test('a spent budget lets a rebase through, which ends over budget only if it needs an attempt', async () => {
  const workspace = inGit(sizeStudy());
  const { experiment, id } = await selected(workspace, sized(4), { budget: { attempts: 1 } });
  git(workspace, 'commit', '-qm', 'Unrelated', '--allow-empty');
  expect(await experiment.commit()).toMatchObject({ outcome: 'conflict', state: 'BUDGET_EXHAUSTED' });
  await experiment.wait({ candidates: idsOf(await experiment.rebase()) });
  await experiment.select();
  expect(await experiment.commit()).toMatchObject({ outcome: 'committed' });

  workspace.edit(FILE, 'end', 'last');
  git(workspace, 'commit', '-qam', 'Related');
  const { candidates } = await experiment.wait({ candidates: idsOf(await experiment.rebase(id)) });
  expect(candidates).toMatchObject([
    { state: 'timed_out', reason: 'measure ended as over-budget: the attempts budget is spent' },
  ]);
});

test('select stays on the newest verified commit, and counts the candidates that it left out', async () => {
  const workspace = inGit(sizeStudy());
  const { experiment } = await selected(workspace, sized(4));
  git(workspace, 'commit', '-qm', 'Unrelated', '--allow-empty');
  const head = git(workspace, 'rev-parse', 'HEAD');
  const [rebased] = idsOf(await experiment.rebase());
  await evaluate(experiment, { parameters: { n: 2 } });
  await experiment.wait();
  expect(await experiment.select()).toMatchObject({
    candidates: [{ id: rebased }],
    head,
    leftOut: { unfinished: 0, onOtherCommits: 2 },
  });
});

test('select says how many candidates are unfinished', async () => {
  const workspace = sizeStudy();
  const idle = await create(workspace, {}, 'none');
  const submit = (n: number) => idle.submit({ parameters: { n } });
  await submit(3);
  await workspace.cli('experiment', 'wait', idle.id);
  await Promise.all([1, 2].map(submit));
  expect(await idle.select()).toMatchObject({ outcome: 'selected', leftOut: { unfinished: 2 } });
  expect((await workspace.cli('experiment', 'select', idle.id)).stdout).toContain('leftOut:\n  unfinished: 2');
});

test('a rebase keeps the parameters that were committed meanwhile, unless the candidate set them', async () => {
  const workspace = inGit(sizeStudy({ baseline: { n: 3 } }));
  const { experiment } = await selected(workspace, undefined);
  await experiment.commit();
  const later = await evaluate(experiment, { patch: sized(4) }, { parameters: { n: 2 }, patch: sized(4) });
  for (const [index, n] of [1, 2].entries()) {
    const { candidates } = await experiment.wait({ candidates: idsOf(await experiment.rebase(later[index]!.id)) });
    expect(candidates).toMatchObject([{ parameters: { n }, metrics: { 'measure.size': { value: 4 * n } } }]);
  }
  workspace.write({ 'studies/s/selected.json': '{ "n": 7 }' });
  git(workspace, 'commit', '-qam', 'Edit');
  await expect(experiment.rebase(later[0]!.id)).rejects.toThrow('cannot be merged: n: 7 is not permitted');
});

test('of racing committers exactly one wins', async () => {
  const workspace = inGit(sizeStudy());
  const rivals = [await selected(workspace, sized(4)), await selected(workspace, { 'rtl/other.txt': 'x' })];
  const racing = [...rivals, ...rivals].map(({ experiment }) => ask(workspace, 'experiment', 'commit', experiment.id));
  const outcomes = (await Promise.all(racing)).map(({ outcome }) => outcome);
  expect(outcomes.toSorted()).toEqual(['already-committed', 'committed', 'conflict', 'conflict']);
  expect([git(workspace, 'rev-list', '--count', 'main'), git(workspace, 'status', '--porcelain')]).toEqual(['2', '']);
  expect(existsSync(workspace.path('studies/s/rtl/other.txt'))).toBe(workspace.read(FILE) === DESIGN);
});

test('a work tree that cannot follow is compensated, and a failed compensation quarantines that candidate alone', async () => {
  const workspace = inGit(sizeStudy());
  const { experiment, id } = await selected(workspace, sized(4));
  const [other] = await evaluate(experiment, { parameters: { n: 1 }, patch: sized(5) });
  const start = git(workspace, 'rev-parse', 'HEAD');
  // Another git process takes these locks just as the branch has moved.
  const locking = (locks: string) =>
    workspace.write({ '.git/hooks/reference-transaction': `#!/bin/sh\n[ "$1" != committed ] || touch ${locks}\n` });
  locking('.git/index.lock');
  await expect(experiment.commit()).rejects.toThrow('index.lock');
  rmSync(workspace.path('.git/index.lock'));
  expect([git(workspace, 'rev-parse', 'HEAD'), git(workspace, 'status', '--porcelain')]).toEqual([start, '']);
  const { candidate, history } = await experiment.candidate(id);
  expect([candidate.state, history.slice(-2).map(({ note }) => note)]).toEqual([
    'selected',
    ['compensated commit', 'compensated select'],
  ]);

  locking('.git/index.lock .git/refs/heads/main.lock');
  await expect(experiment.commit()).rejects.toThrow(/is quarantined.*main is at \w+, and its work tree at/s);
  expect((await experiment.candidate(id)).candidate).toMatchObject({ state: 'rejected', quarantined: true });
  for (const name of ['index.lock', 'refs/heads/main.lock', 'hooks/reference-transaction'])
    rmSync(workspace.path('.git', name));
  git(workspace, 'update-ref', 'refs/heads/main', start);
  expect(await experiment.select()).toMatchObject({ candidates: [{ id: other!.id }] });
  expect(await experiment.commit()).toMatchObject({ outcome: 'committed' });
});

function killed(workspace: Workspace, at: string, ...args: string[]) {
  const hook = join(repository, 'test/support/kill-at-intent.mjs');
  const env = cleanEnv({ ...workspace.env, KILL_AT: at });
  return execa(process.execPath, ['--import', hook, command, 'experiment', ...args], {
    cwd: workspace.root,
    env,
    extendEnv: false,
    reject: false,
  });
}

function boundaries(count: number) {
  return Array.from({ length: count }, (_, index) => [`before:${index + 1}`, `after:${index + 1}`]).flat();
}

test('killed at any boundary of reserve, snapshot, execute and verify, a candidate is evaluated once', async () => {
  const workspace = sizeStudy();
  const submitter = await create(workspace, { budget: { attempts: 100 } }, 'none');
  for (const [index, at] of boundaries(5).entries()) {
    const [id] = idsOf(await submitter.submit({ parameters: { n: 1 }, patch: sized(20 + index) }));
    expect((await killed(workspace, at, 'wait', submitter.id)).signal, at).toBe('SIGKILL');
    const heir = await open(workspace, submitter.id);
    expect(await heir.wait({ candidates: [id!] }), at).toMatchObject({
      budget: [{ left: 99 - index }],
      candidates: [{ state: 'evaluated', metrics: { 'measure.size': { value: 20 + index } } }],
    });
    const undone = (await heir.candidate(id!)).history.flatMap(({ note }) => note?.replace('compensated ', '') ?? []);
    const begun = at === 'after:5' ? 0 : Math.ceil(index / 2);
    expect(undone, at).toEqual(['reserve', 'snapshot', 'execute', 'verify'].slice(0, begun).reverse());
    await heir.close();
  }
  expect(query(workspace, 'SELECT * FROM intents')).toEqual([]);
  expect(readdirSync(workspace.path('.nx-eda/experiments', submitter.id, 'candidates'))).toEqual([]);
}, 300_000);

test('killed at any boundary of select and commit, the branch and its work tree agree, and it is committed once', async () => {
  const workspace = inGit(sizeStudy());
  for (const [index, at] of boundaries(3).entries()) {
    const { experiment } = await selected(workspace, sized(20 - index));
    expect((await killed(workspace, at, 'commit', experiment.id)).signal, at).toBe('SIGKILL');
    const hasMoved = at.endsWith('3');
    expect(git(workspace, 'status', '--porcelain'), at).toBe('');
    expect(workspace.read(FILE).startsWith(`${20 - index}`), at).toBe(hasMoved);
    expect((await experiment.commit()).outcome, at).toBe(hasMoved ? 'already-committed' : 'committed');
    expect(git(workspace, 'rev-list', '--count', 'main'), at).toBe(`${index + 2}`);
  }
  expect(query(workspace, 'SELECT * FROM intents')).toEqual([]);
}, 300_000);
