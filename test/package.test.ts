import { cpSync, mkdirSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { blocksOf } from './support/docs.js';
import { inWorkspace } from './support/nx.js';
import { repository, requires, temporaryFolder } from './support/system.js';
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

/** Runs the README's commands for a new workspace, with this package in place of its git URL. */
async function installed(source) {
  const ws = new Workspace(join(temporaryFolder({ 'design/.keep': '' }), 'design'));
  ws.env = { ...npmEnv, CI: 'true' };
  const { text } = blocksOf('README.md').find((block) => block.text.includes('npm install'));
  expect(await inWorkspace(ws, 'bash', '-ec', text.replace(/git\+file:\S+/, source))).toMatchObject({ exitCode: 0 });
  expect(JSON.parse(ws.read('results/demo/summary.json')).counts).toMatchObject({ executed: 4, failed: 0 });
  expect(ws.read('.gitignore')).toContain('/.nx-eda/\n/results/\n');
  expect(ws.read('node_modules/nx-eda/dist/plugins/eda/index.d.ts')).toContain('screen');
  return ws;
}

test('installed from a git URL, it generates a study that runs', { timeout: TIMEOUT }, async () => {
  const ws = await installed(`git+file://${clone.root}`);
  expect((await inWorkspace(ws, 'npx', 'nx-eda', 'plan', 'demo')).text).toContain('Nothing would run');
  ws.write({ 'studies/demo/study.yaml': blocksOf('README.md').find(({ language }) => language === 'yaml').text });
  expect((await inWorkspace(ws, 'npx', 'nx-eda', 'screen', 'demo')).text).toContain('1 gated, 0 failed');
});

test("installed from a packed file, it runs the manual's examples", { timeout: TIMEOUT }, async (context) => {
  await inWorkspace(clone, 'npm', 'run', 'setup');
  await inWorkspace(clone, 'npm', 'pack', `--pack-destination=${scratch}`);
  const ws = await installed(
    join(
      scratch,
      readdirSync(scratch).find((name) => name.endsWith('.tgz')),
    ),
  );
  requires(context, 'bwrap', 'sta', '/usr/share/qflow/tech/osu018');
  for (const { language, title, text } of ['tutorial', 'wrappers', 'commands'].flatMap((page) =>
    blocksOf(`docs/${page}.md`),
  )) {
    if (title) ws.write({ [title]: text });
    const script = language === 'sh' ? text : title === 'screen.mjs' ? `node ${title}` : undefined;
    if (!script) continue;
    const { exitCode, text: printed } = await inWorkspace(ws, 'bash', '-ec', script);
    expect(
      exitCode,
      `${script}
${printed}`,
    ).toBe(0);
  }
  expect(JSON.parse(ws.read('results/mult/summary.json')).counts).toMatchObject({ executed: 4, reused: 4 });
  expect(ws.read('results/mult/summary.md')).toMatch(/score.?\.rate/);
});
