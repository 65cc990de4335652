import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { onTestFinished, type TestContext } from 'vitest';

export const repository = resolve(import.meta.dirname, '../..');

/** Real third-party files, which are not part of this repository. */
export const corpus = process.env.NX_EDA_TEST_CORPUS ?? '/NX_EDA_TEST_CORPUS-is-not-set';

/** Where `.ci/run` installs the packages of `.ci/conda.txt`. Its `bin` is not on PATH. */
export const conda = process.env.NX_EDA_TEST_CONDA ?? '/NX_EDA_TEST_CONDA-is-not-set';

function isPresent(need: string) {
  if (need === 'bwrap') return spawnSync('bwrap', ['--unshare-all', '--ro-bind', '/', '/', 'true']).status === 0;
  if (need.startsWith('/')) return existsSync(need);
  return spawnSync('sh', ['-c', 'command -v "$1"', 'sh', need]).status === 0;
}

/** Skips the test, naming the program or path that is absent. Under `.ci/run` it fails instead. */
export function requires(context: Pick<TestContext, 'skip'>, ...needs: string[]) {
  const absent = needs.filter((need) => !isPresent(need));
  if (absent.length === 0) return;
  if (process.env.NX_EDA_TEST_STRICT) throw new Error(`needs ${absent.join(', ')}`);
  context.skip(`needs ${absent.join(', ')}`);
}

/** Writes files below a folder. One that starts with `#!` is executable. */
export function writeFiles(folder: string, files: Record<string, string | Uint8Array>) {
  for (const [name, content] of Object.entries(files)) {
    const path = resolve(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content, { mode: typeof content === 'string' && content.startsWith('#!') ? 0o755 : 0o644 });
  }
}

/** A folder that is removed when the test ends. */
export function temporaryFolder(files: Record<string, string | Uint8Array> = {}) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'nx-eda-')));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  writeFiles(folder, files);
  return folder;
}
