import { existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { repository, temporaryFolder, writeFiles } from './system.js';

export const command = join(repository, 'plugins/eda/cli/nx-eda.js');

/** The test's environment, less what would change a run: CI, and settings of Nx and nx-eda. */
export function cleanEnv(extra: Record<string, string | undefined> = {}) {
  const kept = Object.entries(process.env).filter(([name]) => !/^(CI$|NX_|FORCE_COLOR|NO_COLOR|npm_)/.test(name));
  return { ...Object.fromEntries(kept), ...extra };
}

/** A workspace on disk, driven through the real `nx-eda` command. */
export class Workspace {
  /** Added to the environment of every command. */
  env: Record<string, string | undefined> = {};

  constructor(public root: string) {}

  path(...parts: string[]) {
    return join(this.root, ...parts);
  }

  write(files: Record<string, string | Uint8Array>) {
    writeFiles(this.root, files);
  }

  read(path: string) {
    return readFileSync(this.path(path), 'utf8');
  }

  edit(path: string, from: string, to: string) {
    if (!this.read(path).includes(from)) throw new Error(`${path} has no "${from}"`);
    this.write({ [path]: this.read(path).replace(from, () => to) });
  }

  /** Sets the plugin's options in nx.json. */
  site(options: object) {
    this.write({ 'nx.json': JSON.stringify({ analytics: false, plugins: [{ plugin: 'nx-eda/plugin', options }] }) });
  }

  /** Starts `nx-eda`. Await it for `exitCode`, `stdout` and `stderr`. */
  cli(...args: string[]) {
    return execa(process.execPath, [command, ...args], {
      cwd: this.root,
      env: cleanEnv(this.env),
      extendEnv: false,
      reject: false,
      maxBuffer: 1e9,
    });
  }

  /** Runs `nx-eda screen STUDY --json`. `stage(name, index)` is that stage's result for a candidate. */
  async screen(study = 's', ...flags: string[]) {
    const { exitCode, stdout, stderr } = await this.cli('screen', study, '--json', ...flags);
    const summary = stdout.startsWith('{') ? JSON.parse(stdout) : undefined;
    if (!summary?.candidates) throw new Error(`nx-eda gave no summary (exit ${exitCode}):\n${stdout}\n${stderr}`);
    const partial = `results/${summary.study}/partial/`;
    const narrowed = flags.some((flag) => /^--(candidate|stage)/.test(flag)) && existsSync(this.path(partial));
    const results =
      narrowed && this.read(`${partial}summary.json`).trim() === stdout ? partial : `results/${summary.study}/`;
    const lines = existsSync(this.path(results, 'records.jsonl')) ? this.read(`${results}records.jsonl`) : '';
    const records = lines
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
    const stage = (name: string, index = 0) => summary.candidates[index].stages[name];
    const record = (name: string, index = 0) => {
      const result = stage(name, index);
      return records.find(({ id }) => id === (result.record ?? result.attempt));
    };
    /** The text of a file that a stage kept. Its log is `tool.log`. */
    const artifact = (name: string, file: string, index = 0) =>
      this.read(`${results}artifacts/${summary.candidates[index].name}/${name}/${file}`);
    return { exitCode, stderr, summary, counts: summary.counts, records, stage, record, artifact };
  }
}

/** A temporary workspace with these files, in which `nx-eda` can be imported. */
export function workspace(files: Record<string, string | Uint8Array> = {}, site: object = {}) {
  const created = new Workspace(join(temporaryFolder(), 'workspace'));
  mkdirSync(created.path('node_modules'), { recursive: true });
  symlinkSync(repository, created.path('node_modules/nx-eda'));
  created.site(site);
  created.write(files);
  return created;
}

/** A temporary workspace with one study, `s`. The other files' paths are relative to the study's folder. */
export function study(yaml: string, files: Record<string, string | Uint8Array> = {}, site: object = {}) {
  const created = workspace({ 'studies/s/study.yaml': yaml }, site);
  writeFiles(created.path('studies/s'), files);
  return created;
}
