import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import aws4 from 'aws4';
import { execa } from 'execa';
import { expect, it, onTestFinished } from 'vitest';
import { sha256 } from '../cache/hash.js';
import { HttpStore } from '../cache/remote/http.js';
import { s3Protocol } from '../cache/remote/s3.js';
import { nx, nxWorkspace } from './support/nx.js';
import { entriesIn } from './support/remote.js';
import { conda, requires, temporaryFolder } from './support/system.js';
import { study, workspace } from './support/workspace.js';

const STUDY = `
stages:
  small: { tool: command, run: echo small }
  large: { tool: command, run: head -c 5000000 /dev/urandom > out, outputs: [out] }
`;

it('serves stock Nx an ordinary target, and a study unless Nx is told to skip the remote cache', async () => {
  const [folder, host] = [temporaryFolder(), workspace()];
  expect(await host.cli('serve-cache', folder)).toMatchObject({ exitCode: 2, stderr: expect.stringMatching(/TOKEN/) });
  host.env = { NX_EDA_CACHE_WRITE_TOKEN: 'w', NX_EDA_CACHE_READ_TOKEN: 'r' };
  const server = host.cli('serve-cache', folder, '--port=0', '--max-size=100kB', '--json');
  onTestFinished(async () => void (server.kill() && (await server)));
  const { url } = JSON.parse(String((await once(server.stdout, 'data'))[0]));
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:/);

  const target = (name: string, bytes: number) => ({
    command: `head -c ${bytes} /dev/urandom | base64 > ${name}.out`,
    cache: true,
    inputs: [],
    outputs: [`{workspaceRoot}/${name}.out`],
  });
  const ws = nxWorkspace({
    'app/project.json': JSON.stringify({ targets: { build: target('build', 9), huge: target('huge', 200_000) } }),
    'studies/s/study.yaml': 'stages: { a: { tool: command, run: echo a } }',
  });
  ws.site({ isolation: 'none', remote: { patience: '2min' } });
  ws.env = {
    NX_SELF_HOSTED_REMOTE_CACHE_SERVER: url,
    NX_SELF_HOSTED_REMOTE_CACHE_ACCESS_TOKEN: 'w',
    NX_CACHE_DIRECTORY: ws.path('.nx/cache'),
    NX_WORKSPACE_DATA_DIRECTORY: ws.path('.nx/workspace-data'),
  };
  expect(await nx(ws, 'run-many', '-t', 'build', 'huge', 'screen')).toMatchObject({ exitCode: 0 });
  expect(entriesIn(folder)).toHaveLength(2);

  const built = ws.read('build.out');
  for (const path of ['.nx', '.nx-eda', 'build.out']) rmSync(ws.path(path), { recursive: true });
  ws.env.NX_SELF_HOSTED_REMOTE_CACHE_ACCESS_TOKEN = 'r';
  expect((await nx(ws, 'run', 'app:build')).text).toContain('[remote cache]');
  expect(ws.read('build.out')).toBe(built);
  await nx(ws, 'run', 's:screen', '--skip-remote-cache');
  expect(JSON.parse(ws.read('results/s/summary.json'))).toMatchObject({ counts: { executed: 1 }, warnings: [] });
});

async function freePorts(count: number) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

const credentials = { accessKeyId: 'team', secretAccessKey: 'team/secret+key' };

/** A SeaweedFS on loopback with one bucket, `cache`. Gives its endpoint. */
async function seaweed() {
  const identity = {
    name: 'team',
    credentials: [{ accessKey: credentials.accessKeyId, secretKey: credentials.secretAccessKey }],
    actions: ['Admin', 'Read', 'List', 'Write'],
  };
  const folder = temporaryFolder({ 's3.json': JSON.stringify({ identities: [identity] }) });
  const ports = await freePorts(8);
  const flags = [
    ...['s3', 'master', 'volume', 'filer'].flatMap((part, index) => [
      `-${part}.port=${ports[index]}`,
      `-${part}.port.grpc=${ports[index + 4]}`,
    ]),
    ...'-ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -s3.port.iceberg=0 -s3.iam=false'.split(' '),
    ...'-dir=. -s3 -s3.config=s3.json -s3.localSocket=s3.sock -filer.localSocket=filer.sock'.split(' '),
    ...'-master.peers=none -master.volumeSizeLimitMB=64 -volume.max=20 -volume.minFreeSpace=0'.split(' '),
  ];
  const options = { cwd: folder, env: { HOME: folder }, extendEnv: false, reject: false, stdio: 'ignore' } as const;
  const weed = execa(join(conda, 'bin/weed'), ['server', ...flags], options);
  onTestFinished(async () => {
    weed.kill('SIGKILL');
    await weed;
  });
  const host = `127.0.0.1:${ports[0]}`;
  const put = async (path: string, body = '') => {
    const { headers } = aws4.sign({ service: 's3', host, method: 'PUT', path, body }, credentials);
    return (await fetch(`http://${host}${path}`, { method: 'PUT', headers: headers as never, body: Buffer.from(body) }))
      .status;
  };
  await expect.poll(() => put('/cache'), { timeout: 120_000, interval: 500 }).toBe(200);
  return `http://${host}`;
}

it('shares returns through SeaweedFS, which keeps the first entry and checks credentials', async (context) => {
  requires(context, join(conda, 'bin/weed'));
  const endpoint = await seaweed();
  const remote = { url: 's3://cache/team a', endpoint, patience: '2min' };
  const [first, second] = [1, 2].map(() => study(STUDY, {}, { isolation: 'none', remote }));
  const env = { NX_EDA_S3_ACCESS_KEY_ID: 'team', NX_EDA_S3_SECRET_ACCESS_KEY: credentials.secretAccessKey };

  first.env = { AWS_ACCESS_KEY_ID: 'team', AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey };
  const ran = await first.screen();
  expect(ran.summary.warnings).toEqual([expect.stringContaining('set NX_EDA_S3_ACCESS_KEY_ID')]);
  first.env = { ...env, NX_EDA_S3_SECRET_ACCESS_KEY: 'mistyped' };
  expect((await first.screen()).summary.warnings).toEqual([expect.stringContaining('403 SignatureDoesNotMatch')]);
  first.env = second.env = env;
  expect((await first.screen()).summary.warnings).toEqual([]);
  const got = await second.screen();
  expect([got.counts.executed, got.summary.warnings, got.record('large')]).toEqual([0, [], ran.record('large')]);

  const store = new HttpStore(
    s3Protocol({ endpoint: new URL(endpoint), region: 'us-east-1', path: 'cache', credentials }),
  );
  onTestFinished(() => store.close());
  const put = (text: string) => store.put('abc', { size: 1, digest: sha256(text), open: () => Buffer.from(text) });
  expect([await put('1'), await put('2'), String((await store.get('abc')).body)]).toEqual(['stored', 'taken', '1']);
});
