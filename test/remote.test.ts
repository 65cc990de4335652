import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { describe, expect, it } from 'vitest';
import { cacheServer } from '../cache/remote/server.js';
import { newPrivateKey, signerOf } from '../cache/remote/signing.js';
import { entriesIn, listening, membersOf, withManifest } from './support/remote.js';
import { requires, temporaryFolder, writeFiles } from './support/system.js';
import { study } from './support/workspace.js';

/** A loaded machine must not pass for a slow remote. */
const patience = '2min';

const ONE = `
stages:
  a: { tool: command, run: echo $RANDOM$RANDOM > out, outputs: [out] }
`;

const clone = (yaml: string, url: string, site = {}, files = {}) =>
  study(yaml, files, { isolation: 'none', remote: { url, patience }, ...site });

const uploaded = (folder: string) =>
  entriesIn(folder).flatMap((path) => JSON.parse(membersOf(readFileSync(path))[0].bytes.toString()).payload ?? []);

describe('a second clone', () => {
  it('gets every return and its records from the server, and executes nothing', async (context) => {
    requires(context, 'bwrap');
    const yaml = `
parameters: { n: [1, 2] }
stages:
  gen: { tool: command, run: 'mkdir rtl; echo "size $n 7" | tee rtl/x.v; echo "#!/bin/sh" > go; chmod +x go', outputs: [rtl/, go], repeats: 1 }
  sim: { tool: command, needs: [gen], run: cat gen/rtl/x.v; gen/go, metrics: { size: { regex: 'size (\\d)' } } }
`;
    const server = cacheServer({
      folder: temporaryFolder(),
      tokens: { read: ['r'], write: ['w'] },
      mostBytes: 1 << 20,
      onError: (error) => expect.unreachable(String(error)),
    });
    let requests = 0;
    const url = await listening(server.on('request', () => requests++));
    const [first, second] = [1, 2].map(() => study(yaml, {}, { remote: { patience } }));
    first.env = { NX_SELF_HOSTED_REMOTE_CACHE_SERVER: url, NX_SELF_HOSTED_REMOTE_CACHE_ACCESS_TOKEN: 'w' };
    second.env = { ...first.env, NX_SELF_HOSTED_REMOTE_CACHE_ACCESS_TOKEN: 'r', HOME: temporaryFolder() };
    Object.assign(second.env, { USER: 'other', LOGNAME: 'other', LC_ALL: 'tr_TR.UTF-8', TZ: 'Asia/Tokyo' });

    const ran = await first.screen();
    expect([ran.counts.executed, ran.summary.warnings]).toEqual([4, []]);
    const plan = JSON.parse((await second.cli('plan', 's', '--json')).stdout);
    expect(plan.stages).toMatchObject({ gen: { run: 0, remote: 4 }, sim: { run: 0, reuse: 2, remote: 2 } });

    second.edit('studies/s/study.yaml', 'size (\\d)', 'size \\d (\\d)');
    const got = await second.screen();
    expect([got.counts.executed, got.summary.warnings]).toEqual([0, []]);
    expect(got.records).toEqual(expect.arrayContaining(ran.records));
    expect(got.stage('sim', 1)).toMatchObject({ source: 'remote', attempt: ran.stage('sim', 1).attempt });
    expect(got.record('sim', 1)).toMatchObject({ kind: 'reparse', metrics: { size: { value: 7 } } });
    expect(got.artifact('gen', 'rtl/x.v', 1)).toBe('size 2 7\n');

    requests = 0;
    const [again, verified] = [await first.screen(), await second.cli('verify')];
    expect([again.stage('sim').source, requests, verified.exitCode]).toEqual(['local', 0, 0]);
  });

  it('gets the return that a rerun put in the place of the first', async () => {
    const folder = temporaryFolder();
    const first = await clone(ONE, folder).screen();
    const rerun = await clone(ONE, folder).screen('s', '--rerun=a');
    expect(rerun.record('a')).toMatchObject({ kind: 'rerun', parent: first.stage('a').attempt });
    const later = clone(ONE, folder);
    const got = await later.screen();
    expect(got.stage('a')).toMatchObject({ source: 'remote', attempt: rerun.stage('a').attempt });
    expect(got.records).toEqual([first.record('a'), rerun.record('a')]);

    rmSync(later.path('.nx-eda/blobs'), { recursive: true });
    expect((await later.screen()).stage('a')).toEqual(got.stage('a'));
  });
});

it('runs a request whose entry has a bad record, says so, and shares the new return', async () => {
  const faults = [
    (record) => record.request.command.push('other'),
    (record) => (record.outputs['d/../../../../out'] = record.outputs['d/out']),
    (record) => (record.outputs['d/out/below'] = record.outputs['d/out']),
    (record) => (record.outputs.unasked = record.outputs['d/out']),
    (record) => (record.outputs['d/out'].digest = '../../store.db'),
    (record) => (record.outputs['d/out'].digest = 'a'.repeat(64)),
    (record) => (record.metrics = null),
    (record) => (record.outcome = 'timed-out'),
  ];
  const yaml = `
parameters: { n: { range: [1, ${faults.length}] } }
stages:
  a: { tool: command, run: mkdir d; echo $n > d/out, outputs: [d/] }
`;
  const folder = temporaryFolder();
  await clone(yaml, folder).screen();
  for (const [index, path] of entriesIn(folder).entries()) {
    const spoiled = withManifest(readFileSync(path), ({ payload }) => faults[index](payload[0]));
    rmSync(path);
    writeFileSync(path, spoiled);
  }
  const { exitCode, counts, summary } = await clone(yaml, folder).screen();
  expect([exitCode, counts.executed, summary.warnings]).toEqual([0, 8, [expect.stringContaining('8 bad entries')]]);
  expect((await clone(yaml, folder).screen()).counts).toMatchObject({ executed: 0, reused: 8 });
});

it('keeps returns to their scope and to trusted signers, those that it holds already too', async () => {
  const folder = temporaryFolder();
  const pullRequest = await clone(ONE, folder).screen();
  const main = clone(ONE, folder);
  expect((await main.screen()).stage('a').source).toBe('remote');

  const { signer } = JSON.parse((await main.cli('keygen', 'key', '--json')).stdout);
  main.env = { NX_EDA_SIGNERS: signer, NX_EDA_SIGNING_KEY: main.read('key') };
  const signed = await main.screen();
  expect(signed.stage('a').source).toBe('executed');
  const got = await clone(ONE, folder, { signers: [signer] }).screen();
  expect(got.stage('a')).toMatchObject({ source: 'remote', attempt: signed.stage('a').attempt });
  expect(got.records.map(({ id }) => id)).not.toContain(pullRequest.stage('a').attempt);
  expect((await clone(ONE, folder, { scope: 'other' }).screen()).stage('a').source).toBe('executed');

  main.env.NX_EDA_SIGNING_KEY = signer;
  expect(await main.cli('screen', 's')).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('no private key'),
  });
});

it('sends nothing derived from what is confidential, and no secret, unless the remote is authorised', async () => {
  const yaml = `
confidential: [ip/, 'vendor/*.txt']
views: { macro: { verilog: macro.v, confidential: true } }
stages:
  open: { tool: command, run: echo open }
  reads: { tool: command, run: cat ip/core.v | tee out, inputs: [ip/core.v], outputs: [out], metrics: { area: { regex: '(\\d+)' } } }
  needs: { tool: command, run: cat reads/out > out, needs: [reads], outputs: [out] }
  further: { tool: command, run: cat needs/out, needs: [needs] }
  score: { tool: formula, metrics: { twice: reads.area * 2 } }
  gated: { tool: command, run: echo gated, when: [score.twice > 1] }
  linked: { tool: command, run: cat alias, inputs: [alias] }
  globbed: { tool: command, run: cat v/a.txt, inputs: [{ from: vendor, as: v }] }
  viewed: { tool: command, run: cat $VIEW_MACRO_VERILOG, views: [macro] }
  direct: { tool: command, run: sed 1q macro.v, inputs: [macro.v] }
  quiet: { tool: command, run: echo $TOKEN, secrets: [TOKEN] }
  loud: { tool: command, run: echo $TOKEN > out, secrets: [TOKEN], outputs: [out] }
  copied: { tool: command, run: cp loud/out out, needs: [loud], outputs: [out] }
`;
  const folder = temporaryFolder();
  const files = { 'ip/core.v': '42', 'vendor/a.txt': 'a', 'macro.v': 'module macro(input a); endmodule\n' };
  const ws = clone(yaml.replace('ip/,', 'pi/,'), folder, {}, files);
  symlinkSync('ip/core.v', ws.path('studies/s/alias'));
  ws.env = { TOKEN: 'a-secret-value' };
  const stages = () => uploaded(folder).map(({ stage }) => stage);

  const slip = await ws.screen();
  expect([slip.counts.executed, stages()]).toEqual([12, []]);
  expect(slip.summary.warnings).toContainEqual(expect.stringContaining('`confidential` names pi/'));

  writeFiles(ws.path('studies/s'), { 'study.yaml': yaml });
  expect((await ws.screen()).summary.warnings).toContainEqual(expect.stringContaining('2 returns with a secret'));
  expect(stages().sort()).toEqual(['open', 'quiet']);

  ws.site({ isolation: 'none', remote: { url: folder, patience, confidential: true } });
  await ws.screen();
  expect(stages()).toHaveLength(10);
});

it.each([
  ['confidential: [$env.ABSENT_HERE]', '$env.ABSENT_HERE'],
  ['views: { macro: { verilog: $env.ABSENT_HERE/m.v, confidential: true } }', 'the view set macro'],
])('shares nothing while a variable is not set in %s', async (mark, name) => {
  const folder = temporaryFolder();
  const { exitCode, summary } = await clone(mark + ONE, folder).screen();
  expect([exitCode, entriesIn(folder)]).toEqual([0, []]);
  expect(summary.warnings).toEqual([expect.stringContaining(`${name}, and a variable in it is not set`)]);
});

it('keeps a return that nothing confined to itself', async () => {
  const folder = temporaryFolder();
  const ws = clone(ONE, folder, { isolation: 'auto' });
  ws.env.PATH = `${temporaryFolder({ bwrap: '#!/bin/sh\nexit 1\n' })}:${process.env.PATH}`;
  expect([(await ws.screen()).record('a').request.isolation, entriesIn(folder)]).toEqual(['unconfined', []]);
});

it('warns once of a remote that fails, and uploads what it missed later', async () => {
  const yaml = `
parameters: { n: { range: [1, 3] } }
stages:
  a: { tool: command, run: echo $n }
`;
  const ws = clone(yaml, await listening((request) => request.socket.destroy()));
  const dead = await ws.screen();
  expect([dead.exitCode, dead.counts.executed, dead.summary.warnings]).toEqual([
    0,
    3,
    [expect.stringMatching(/failed/)],
  ]);

  ws.site({ isolation: 'none', remote: { url: await listening(() => {}), patience: '100ms' } });
  expect((await ws.screen()).summary.warnings).toEqual([expect.stringContaining('too slow')]);

  ws.site({ isolation: 'none', remote: { url: await listening((_, reply) => reply.writeHead(401).end()), patience } });
  const { checks } = JSON.parse((await ws.cli('doctor', '--json')).stdout);
  expect(checks).toContainEqual({ area: 'remote', state: 'problem', message: expect.stringMatching(/401.*token/) });

  const folder = temporaryFolder();
  ws.site({ isolation: 'none', remote: { url: folder, patience } });
  ws.env.NODE_DEBUG = 'esm';
  const code = /dist\/bundle\/(sharing|remote|signing)-/;
  expect((await ws.screen('s', '--skip-remote-cache')).stderr).not.toMatch(code);
  expect(entriesIn(folder)).toEqual([]);
  expect((await ws.screen()).stderr).toMatch(code);
  expect(uploaded(folder)).toEqual(expect.arrayContaining(dead.records));
});

it('creates a shared folder only where its parent exists, and says so', async () => {
  const parent = `${temporaryFolder()}/mount`;
  const ws = clone(ONE, `${parent}/cache`);
  const diagnosis = async () =>
    JSON.parse((await ws.cli('doctor', '--json')).stdout).checks.find(({ area }) => area === 'remote');
  const missing = expect.stringContaining(`${parent} does not exist`);
  expect(await diagnosis()).toMatchObject({ state: 'problem', message: missing });
  const dead = await ws.screen();
  expect([dead.exitCode, dead.summary.warnings, existsSync(parent)]).toEqual([0, [missing], false]);

  mkdirSync(parent);
  expect(await diagnosis()).toMatchObject({ state: 'warning', message: expect.stringContaining('does not exist') });
  expect((await ws.screen()).summary.warnings).toEqual([expect.stringContaining('was created')]);
  expect(entriesIn(`${parent}/cache`)).toHaveLength(1);
});

it('uploads again to a remote that has damaged an entry, when told to, or lost all, by itself', async () => {
  const yaml = `
parameters: { n: [1, 2, 3] }
stages:
  a: { tool: command, run: echo $n }
`;
  const folder = temporaryFolder();
  const writer = clone(yaml, folder);
  const read = () => clone(yaml, folder, { remote: { url: folder, patience, readOnly: true } }).screen();
  await writer.screen();
  const [damaged] = entriesIn(folder);
  rmSync(damaged);
  writeFileSync(damaged, 'damaged');
  expect((await read()).summary.warnings).toEqual([
    expect.stringMatching(`${basename(damaged)} .*NX_EDA_REUPLOAD=true`),
  ]);
  writer.env.NX_EDA_REUPLOAD = 'true';
  expect((await writer.screen()).counts.executed).toBe(0);
  expect((await read()).counts).toMatchObject({ executed: 0, reused: 3 });

  delete writer.env.NX_EDA_REUPLOAD;
  for (const entry of entriesIn(folder)) rmSync(entry);
  writer.edit('studies/s/study.yaml', '3]', '3, 4]');
  expect([(await writer.screen()).counts.executed, uploaded(folder).length]).toEqual([1, 4]);
});

it('says that it uploads nothing without a key, and how many returns came from the remote', async () => {
  const folder = temporaryFolder();
  const key = newPrivateKey();
  const signers = [signerOf(key)!.name];
  const ws = clone(ONE, folder, { signers });
  expect((await ws.screen()).summary.warnings).toEqual([expect.stringMatching(/no uploads.*NX_EDA_SIGNING_KEY/)]);
  ws.env.NX_EDA_SIGNING_KEY = key;
  expect((await ws.cli('screen', 's')).stdout).toContain('1 reused, 0 gated');

  const got = await clone(ONE, folder, { signers, remote: { url: folder, patience, readOnly: true } }).cli(
    'screen',
    's',
  );
  expect(got.stdout).toContain('1 reused (1 from the remote)');
  expect(got.stdout).not.toContain('Warning');
});
