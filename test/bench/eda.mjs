import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import glob from 'fast-glob';
import { Folder, repository } from './measure.mjs';

export const JOBS = 2;
export const NX = join(repository, 'node_modules/.bin/nx');
export const COMMAND = join(repository, 'plugins/eda/cli/nx-eda.js');

/** The digest of a file that was only just written is not remembered. */
export function letFilesSettle() {
  return sleep(2_100);
}

export class NxWorkspace extends Folder {
  constructor(settings, files) {
    super({
      'package.json': '{ "private": true }',
      '.gitignore': 'node_modules\n.nx\n.nx-eda\nresults\nout\n',
      'nx.json': JSON.stringify({ analytics: false, ...settings }),
      ...files,
    });
    mkdirSync(this.path('node_modules'), { recursive: true });
    symlinkSync(repository, this.path('node_modules/nx-eda'));
    symlinkSync(join(repository, 'node_modules/nx'), this.path('node_modules/nx'));
  }
}

/** A workspace with one study, `study`. Its options are the defaults, but that a missing sandbox is an error. */
export class Eda extends NxWorkspace {
  constructor(yaml, files = {}, site = {}) {
    const options = { jobs: JOBS, isolation: 'bubblewrap', ...site };
    super({ plugins: [{ plugin: 'nx-eda/plugin', options }] }, { 'studies/study/study.yaml': yaml, ...files });
    // A study's first run writes its views.lock, except in CI.
    delete this.env.CI;
  }

  summary() {
    return JSON.parse(this.read('results/study/summary.json'));
  }

  records() {
    return this.read('results/study/records.jsonl').trim().split('\n').map(JSON.parse);
  }

  forget() {
    this.remove('.nx-eda', 'results');
  }

  command(...args) {
    return this.run([COMMAND, ...args]);
  }

  /** `through` is `nx run` or `nx-eda`. Throws unless the run executed that many requests, where a number is given. */
  async screen(through, executed, options) {
    const command = through === 'nx run' ? [NX, 'run', 'study:screen'] : [COMMAND, 'screen', 'study'];
    const result = await this.run(command, options);
    const { counts } = this.summary();
    if ((executed ?? counts.executed) !== counts.executed)
      throw new Error(`${executed} were to be executed: ${JSON.stringify(counts)}`);
    return { ...result, ...counts };
  }
}

/** Candidates `first` to `last`, each through three chained one-line stages. */
export function chainStudy(first, last) {
  return `parameters: { i: { range: [${first}, ${last}] } }
stages:
  one: { tool: command, run: echo $i | cat design.v - > out, inputs: [design.v], outputs: [out] }
  two: { tool: command, run: echo b | cat one/out - > out, needs: [one], outputs: [out] }
  three: { tool: command, run: echo c | cat two/out - > out, needs: [two], outputs: [out] }
`;
}

export const DESIGN = 'module top; endmodule\n';

export function chains(candidates) {
  return new Eda(chainStudy(1, candidates), { 'studies/study/design.v': DESIGN });
}

/** The RTL and the cell library of the example study. */
export function exampleFiles() {
  const names = glob.sync('studies/study/{rtl,lib}/*', { cwd: repository });
  return Object.fromEntries(names.map((name) => [name, readFileSync(join(repository, name), 'utf8')]));
}
