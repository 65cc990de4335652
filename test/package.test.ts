import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { inWorkspace } from './support/nx.js';
import { repository, temporaryFolder } from './support/system.js';
import { Workspace } from './support/workspace.js';

const TIMEOUT = 600_000;
const scratch = mkdtempSync(join(tmpdir(), 'nx-eda-'));
const clone = new Workspace(join(scratch, 'clone'));
// Installs take what this checkout's own install has cached.
const npmEnv = { npm_config_prefer_offline: 'true', npm_config_audit: 'false', npm_config_fund: 'false' };
clone.env = { ...npmEnv, CI: 'true' };

// A repository of the work tree as it is, so that uncommitted changes are tested too.
beforeAll(async () => {
  const listed = await execa('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
    cwd: repository,
  });
  const deleted = await execa('git', ['ls-files', '-z', '--deleted'], { cwd: repository });
  mkdirSync(clone.root);
  for (const file of listed.stdout.split('\0')) {
    if (!deleted.stdout.split('\0').includes(file) && file) cpSync(join(repository, file), clone.path(file));
  }
  const git = execa({ cwd: clone.root });
  await git`git init -q`;
  await git`git add -A`;
  await git`git -c user.name=test -c user.email=test@example.invalid commit -qm tree`;
});
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

test(
  'npm start runs the main study in a fresh clone, and a second time executes nothing',
  { timeout: TIMEOUT },
  async () => {
    const first = await inWorkspace(clone, 'npm', 'start');
    expect(first).toMatchObject({ exitCode: 0, text: expect.stringMatching(/synth\.area[^]*um2[^]*results\/study/) });
    const { candidates, counts } = JSON.parse(clone.read('results/study/summary.json'));
    expect(candidates.length).toBeGreaterThanOrEqual(12);
    expect(counts.gated).toBeGreaterThan(0);
    expect(await inWorkspace(clone, 'npm', 'start')).toMatchObject({
      exitCode: 0,
      text: expect.stringContaining('\n0 executed'),
    });
    expect((await execa('git', ['status', '--porcelain'], { cwd: clone.root })).stdout).toBe('');
  },
);

test.for(['a packed file', 'a git URL'])(
  'installed from %s, it generates a study that runs',
  { timeout: TIMEOUT },
  async (kind) => {
    let source = `git+file://${clone.root}`;
    if (kind === 'a packed file') {
      await inWorkspace(clone, 'npm', 'run', 'setup');
      await inWorkspace(clone, 'npm', 'pack', `--pack-destination=${scratch}`);
      source = join(
        scratch,
        readdirSync(scratch).find((name) => name.endsWith('.tgz')),
      );
    }
    const ws = new Workspace(temporaryFolder({ 'package.json': '{ "private": true }' }));
    ws.env = { ...npmEnv, CI: 'true' };
    expect(await inWorkspace(ws, 'npm', 'install', '--save-dev', 'nx@24', source)).toMatchObject({ exitCode: 0 });
    for (const command of ['g nx-eda:init', 'g nx-eda:study demo', 'run demo:screen']) {
      expect(await inWorkspace(ws, 'npx', 'nx', ...command.split(' '))).toMatchObject({ exitCode: 0 });
    }
    expect(JSON.parse(ws.read('results/demo/summary.json')).counts).toMatchObject({ executed: 4, failed: 0 });
    expect(ws.read('.gitignore')).toContain('/.nx-eda/\n/results/\n');
    expect(ws.read('node_modules/nx-eda/dist/plugins/eda/index.d.ts')).toContain('screen');
    expect(await inWorkspace(ws, 'npx', 'nx-eda', 'plan', 'demo')).toMatchObject({
      text: expect.stringContaining('Nothing would run'),
    });
  },
);
