// 3,000 tasks that do no work, so that the time is the harness's own.
import { chains, NX, NxWorkspace } from '../eda.mjs';
import { Bazel, BAZEL, Ninja, PlainNx, Snakemake } from '../peers.mjs';

export const needs = [BAZEL, 'snakemake', 'ninja'];

const CANDIDATES = 1_000;
/** A run with nothing to do is short, and varies more. */
const IDLE_RUNS = 3;

/** Nx runs a command from its own process, and forks another for an executor. */
function emptyTargets() {
  return new NxWorkspace(
    {},
    {
      'empty/project.json':
        '{ "targets": { "command": { "command": "true" }, "executor": { "executor": "idle:run" } } }',
      'node_modules/idle/package.json': '{ "name": "idle", "executors": "executors.json" }',
      'node_modules/idle/executors.json':
        '{ "executors": { "run": { "implementation": "./run", "schema": "s.json" } } }',
      'node_modules/idle/s.json': '{ "properties": {} }',
      'node_modules/idle/run.js': 'exports.default = async () => ({ success: true });',
    },
  );
}

export default async function (table, runs) {
  const eda = chains(CANDIDATES);
  const bazel = new Bazel(CANDIDATES);
  const others = {
    Snakemake: new Snakemake(CANDIDATES),
    'plain Nx': new PlainNx(CANDIDATES),
    Ninja: new Ninja(CANDIDATES),
  };
  const empty = emptyTargets();
  const [all, idle, direct] = ['3,000 tasks, all run', '3,000, nothing to do', '3,000, nothing to do, without Nx'];

  for (let run = 0; run < runs; run++) {
    eda.forget();
    table.add(all, 'nx run', await eda.screen('nx run', 3 * CANDIDATES));
    for (let again = 0; again < IDLE_RUNS; again++) {
      table.add(idle, 'nx run', await eda.screen('nx run', 0));
      for (const kind of ['executor', 'command'])
        table.add(idle, `an empty Nx target, by ${kind}`, await empty.run([NX, 'run', `empty:${kind}`]));
      table.add(direct, 'nx-eda screen', await eda.screen('nx-eda', 0));
    }

    await bazel.forget();
    table.add(all, 'Bazel', await bazel.build());
    for (let again = 0; again < IDLE_RUNS; again++) table.add(direct, 'Bazel with its server up', await bazel.build());
    await bazel.stop();
    table.add(idle, 'Bazel without its server', await bazel.build());
    await bazel.stop();

    for (const [name, peer] of Object.entries(others)) {
      peer.forget();
      table.add(all, name, await peer.build());
      table.add(idle, name, await peer.build());
    }
  }
}
