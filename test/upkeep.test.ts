import { cpSync, existsSync, readdirSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { fileStamp, stampOf, walk } from '../cache/digests.js';
import { sha256 } from '../cache/hash.js';
import { gc, status, verify } from '../plugins/eda/index.js';
import { ask, commands, launchers, openStudy, query, start, storedRecords, tamper, Witness } from './support/faults.js';
import { until } from './support/processes.js';
import { requires, temporaryFolder } from './support/system.js';
import { study, Workspace } from './support/workspace.js';

const blobPath = (digest: string) => `.nx-eda/blobs/${digest.slice(0, 2)}/${digest}`;
const DAY = 86_400;

test('verify finds each kind of damage, and none in a sound store', async () => {
  const sound = openStudy(
    { make: { run: 'head -c 2000$n /dev/zero >out; [ $n != 3 ]', outputs: ['out'] } },
    { parameters: { n: [1, 2, 3, 4] }, budget: { attempts: 9 } },
    { jobs: 1 },
  );
  await sound.screen();
  tamper(sound, 'PRAGMA wal_checkpoint(TRUNCATE)');
  expect(await ask(sound, 'verify')).toMatchObject({ exitCode: 0, passed: true, records: 4, freed: 0, findings: [] });
  const copy = () => {
    const workspace = new Workspace(temporaryFolder());
    cpSync(sound.root, workspace.root, { recursive: true, filter: (path) => !/-(wal|shm)$/.test(path) });
    return workspace;
  };
  const seqOf = (outcome: string) => storedRecords(sound).findIndex((record) => record.outcome === outcome) + 1;
  const forged = query(sound, 'SELECT body FROM records WHERE seq = 2')[0]!.body.replace(
    '"format":1',
    '"format":1,"x":1',
  );
  const damages = [
    [`UPDATE records SET body = replace(body, 'tool-failure', 'complete')`, 'altered-record'],
    [`UPDATE records SET body = '${forged}', digest = '${sha256(forged)}' WHERE seq = 2`, 'altered-record'],
    [`UPDATE records SET parser = 'other' WHERE seq = 1`, 'altered-record'],
    ['DELETE FROM records WHERE seq = 1', 'removed-record'],
    ['DELETE FROM records WHERE seq = 2', 'removed-record'],
    ['DELETE FROM records WHERE seq = 4; DELETE FROM returns WHERE seq = 4', 'removed-record'],
    ['DELETE FROM records; DELETE FROM returns', 'removed-record'],
    ['DELETE FROM records WHERE seq = 4; UPDATE head SET seq = 3', 'altered-record'],
    ['UPDATE returns SET seq = 2 WHERE seq = 1', 'index'],
    [`UPDATE returns SET complete = 1 WHERE seq = ${seqOf('tool-failure')}`, 'index'],
    [`DELETE FROM returns WHERE seq = ${seqOf('complete')}`, 'index'],
    ['UPDATE balances SET spent = 0', 'ledger'],
  ];
  for (const [sql, kind] of damages) {
    const workspace = copy();
    tamper(workspace, sql!);
    const { passed, findings } = await verify({ cwd: workspace.root });
    expect([passed, findings[0]?.kind], sql).toEqual([false, kind]);
  }

  // As when a disk changes the bytes: the memo has the file's present stamp, with the digest that it should have.
  const { digest, size } = storedRecords(sound)[0].outputs.out;
  writeFileSync(sound.path(blobPath(digest)), Buffer.alloc(size, 1));
  const stats = statSync(sound.path(blobPath(digest)));
  tamper(sound, `REPLACE INTO memo VALUES ('file:${stats.dev}:${stats.ino}', '${fileStamp(stats)} ${digest}')`);
  const { exitCode, stdout } = await sound.cli('verify');
  expect([exitCode, stdout]).toEqual([1, expect.stringContaining(`${digest} does not have the digest`)]);

  // An altered record is not served either.
  rmSync(sound.path(blobPath(digest)));
  tamper(sound, `UPDATE records SET body = replace(body, '"wallMs":', '"wallMs":1') WHERE seq = 2`);
  expect((await sound.screen()).counts).toMatchObject({ executed: 3, reused: 1 });
});

test('gc frees the least recently used first, keeps records, and what it freed runs again', async () => {
  const text = (name: string) => commands({ make: { run: `printf %100000s ${name} >out`, outputs: ['out'] } });
  const blobOf = (name: string) => blobPath(sha256(name.padStart(100_000)));
  const workspace = study(text('old'), {}, { isolation: 'none' });
  const cwd = workspace.root;
  const age = (list: string, days: number) => {
    const time = Date.now() / 1000 - days * DAY;
    utimesSync(workspace.path('.nx-eda/used', list), time, time);
  };
  workspace.write({ 'studies/t/study.yaml': text('reused') });
  await workspace.screen('t');
  age('t', 50);
  await workspace.screen();
  age('s', 40);
  workspace.write({ 'studies/s/study.yaml': text('new') });
  await workspace.screen();
  age('s', 10);
  expect((await workspace.screen('t')).counts.reused).toBe(1);
  const left = () => ['old', 'new', 'reused'].filter((name) => existsSync(workspace.path(blobOf(name))));

  expect((await gc({ cwd })).freed.bytes).toBe(0);
  expect(await ask(workspace, 'gc', '--max-age=30d')).toMatchObject({
    exitCode: 0,
    freed: { bytes: expect.closeTo(100_000, -4.5) },
  });
  expect(left()).toEqual(['new', 'reused']);
  await gc({ cwd, maxSize: '150kB' });
  expect(left()).toEqual(['reused']);
  expect(readdirSync(workspace.path('.nx-eda/used')).sort()).toEqual(['s', 't']);
  expect(await verify({ cwd })).toMatchObject({ passed: true, records: 3, freed: 2 });
  const { counts, artifact } = await workspace.screen();
  expect([counts.executed, artifact('make', 'out').trim()]).toEqual([1, 'new']);
  expect(await verify({ cwd })).toMatchObject({ passed: true, records: 4 });

  for (const maxSize of ['100', '5h', '-1B', '']) await expect(gc({ cwd, maxSize })).rejects.toThrow(/^--max-size: /);
  expect(left()).toEqual(['new', 'reused']);
});

test('gc takes nothing from a running study, however often it comes', async (context) => {
  requires(context, 'bwrap');
  const workspace = study(
    commands(
      {
        make: { run: 'echo $n >out', outputs: ['out'] },
        use: { run: 'cat make/out in.txt >out', needs: ['make'], inputs: ['in.txt'], outputs: ['out'] },
      },
      { parameters: { n: { range: [1, 20] } } },
    ),
    { 'in.txt': 'in\n' },
  );
  await workspace.screen('s', '--stage=make');
  const run = start(workspace, 'screen', 's', '--json');
  // From the moment that it opens the store, with half of its returns there to be reused or taken.
  await until(() => run.exitCode !== null || readdirSync(workspace.path('.nx-eda/pins')).length > 0);
  await until(async () => run.exitCode !== null || !(await gc({ cwd: workspace.root, maxSize: '0B' })));
  const { exitCode, stdout } = await run;
  expect(exitCode).toBe(0);
  for (const { name, parameters } of JSON.parse(stdout).candidates) {
    expect(workspace.read(`results/s/artifacts/${name}/use/out`)).toBe(`${parameters.n}\nin\n`);
  }
  expect(storedRecords(workspace).filter(({ outcome }) => outcome !== 'complete')).toEqual([]);
  expect((await gc({ cwd: workspace.root, maxAge: '0s' })).kept).toEqual({ blobs: 0, images: 0, bytes: 0 });
  expect(readdirSync(workspace.path('.nx-eda/images'))).toEqual([]);
});

test("gc keeps a run's blobs, image and drafts until its attempts are closed, and then clears what it left", async (context) => {
  requires(context, 'bwrap');
  const workspace = study(commands({ wait: { run: 'cat in.txt; sleep 200', inputs: ['in.txt'] } }), { 'in.txt': 'in' });
  const cwd = workspace.root;
  const run = start(workspace, 'screen', 's');
  await until(
    async () => existsSync(workspace.path('.nx-eda/attempts')) && (await status({ cwd })).attempts[0]?.lastOutput,
  );
  const remains = ['blobs/drafts/half', 'images/draft-half/root/bin', 'quarantine/old/work/out'].map(
    (path) => `.nx-eda/${path}`,
  );
  workspace.write(Object.fromEntries(remains.map((path) => [path, 'x'])));
  const present = () => remains.map((path) => existsSync(workspace.path(path)));
  const inUse = { freed: { bytes: 0 }, inUse: { blobs: 1, images: 1 } };
  expect(await gc({ cwd, maxSize: '0B' })).toMatchObject({ ...inUse, leftovers: 0 });

  run.kill('SIGKILL');
  await run;
  await until(() => launchers(workspace).length === 0);
  expect((await status({ cwd })).attempts).toMatchObject([{ state: 'orphaned' }]);
  expect(await gc({ cwd, maxSize: '0B' })).toMatchObject(inUse);
  expect(present()).toEqual([false, false, true]);

  workspace.write({ 'studies/s/study.yaml': commands({ sum: { tool: 'formula', metrics: { one: 1 } } }) });
  await workspace.screen();
  expect((await gc({ cwd, maxAge: '0s' })).kept.bytes).toBe(0);
  for (const folder of ['pins', 'owners', 'attempts', 'images', 'quarantine']) {
    expect(readdirSync(workspace.path('.nx-eda', folder)), folder).toEqual([]);
  }
});

test('a store of a newer format is refused untouched', async () => {
  const workspace = openStudy({ make: { run: 'echo made' } });
  await workspace.screen();
  workspace.write({ '.nx-eda/format': '2\n' });
  const stamp = () => stampOf(walk(workspace.root, { links: 'keep' }));
  const before = stamp();
  for (const args of [['screen', 's'], ['gc', '--max-size=0B'], ['doctor']]) {
    expect(await workspace.cli(...args)).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('has format 2'),
    });
  }
  for (const read of [verify, status]) await expect(read({ cwd: workspace.root })).rejects.toThrow('Upgrade nx-eda');
  expect(stamp()).toBe(before);
});

test('doctor names each problem with its mend, in later stages too, and runs no tool', async (context) => {
  requires(context, 'bwrap');
  const witness = new Witness();
  const workspace = study(
    commands({ first: { run: witness.note('ran'), outputs: ['out'], licenses: { sim: 1 } } }),
    {},
    { seats: { sim: 1 } },
  );
  const healthy = await ask(workspace, 'doctor');
  expect(healthy).toMatchObject({ exitCode: 0, passed: true });
  expect(new Set(healthy.checks.map(({ area }) => area))).toEqual(new Set(['sandbox', 'tools', 'seats', 'cache']));

  workspace.write({
    'studies/broken/study.yaml': 'stages: { a: { tool: comand } }',
    'studies/t/study.yaml': commands({
      first: { run: 'vendor-tool >out', outputs: ['out'], licenses: { sim: 2, uncounted: 1 } },
      second: { run: 'sh first/out', needs: ['first'], uses: ['vendor-helper'] },
      third: { run: 'true', image: 'undefined-image' },
      fourth: { run: 'true', inputs: [{ stage: 'first', path: 'out/deep.v' }] },
    }),
  });
  const bare = temporaryFolder();
  cpSync('/bin/bash', `${bare}/bash`, { dereference: true });
  workspace.env.PATH = bare;
  const { exitCode, stdout } = await workspace.cli('doctor');
  expect(exitCode).toBe(1);
  for (const expected of [
    /problem +sandbox .*apt-get install bubblewrap/,
    /problem +tools .*broken\/study.yaml/,
    /problem +tools +t:first: vendor-tool is not found\n +mend: export PATH/,
    /problem +tools +t:second: vendor-helper is not found/,
    /problem +tools +t:third: there is no image "undefined-image": define it/,
    /warning +tools +t:fourth cannot be checked before .*\n +mend: nx-eda screen t/,
    /problem +seats +t:first needs 2 of sim, and the site has 1\n +mend: set "seats": {"sim":2}/,
    /warning +seats +uncounted has no count/,
  ]) {
    expect(stdout).toMatch(expected);
  }
  expect([witness.notes(), storedRecords(workspace)]).toEqual([[], []]);
});
