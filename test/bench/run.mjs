// Times nx-eda and Bazel on the same study, in turn: N candidates through three chained one-line stages, two jobs.
// usage: npm run bench -- [--candidates=1000] [--runs=3]      Bazel 7 is $BAZEL, or `bazel` on PATH.
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { cpus, tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { parseArgs } from 'node:util';

const { values } = parseArgs({
  options: { candidates: { type: 'string', default: '1000' }, runs: { type: 'string', default: '3' } },
});
const [candidates, runs] = [Number(values.candidates), Number(values.runs)];
const tasks = 3 * candidates;
const repository = resolve(import.meta.dirname, '../..');
const scratch = mkdtempSync(join(tmpdir(), 'nx-eda-bench-'));
const env = { ...process.env, NX_DAEMON: 'false', NX_TUI: 'false' };

const bazelCommand = [process.env.BAZEL ?? 'bazel', `--output_base=${scratch}/bazel-state`];

const files = {
  'eda/package.json': '{ "private": true }',
  'eda/.gitignore': 'node_modules\n.nx\n.nx-eda\nresults\n',
  'eda/nx.json': JSON.stringify({
    analytics: false,
    plugins: [{ plugin: 'nx-eda/plugin', options: { jobs: 2, isolation: 'bubblewrap' } }],
  }),
  'eda/studies/study/design.v': 'module top; endmodule\n',
  'eda/studies/study/study.yaml': `parameters: { i: { range: [1, ${candidates}] } }
stages:
  one: { tool: command, run: echo $i | cat design.v - > out, inputs: [design.v], outputs: [out] }
  two: { tool: command, run: echo b | cat one/out - > out, needs: [one], outputs: [out] }
  three: { tool: command, run: echo c | cat two/out - > out, needs: [two], outputs: [out] }
`,
  'bazel/design.v': 'module top; endmodule\n',
  'bazel/WORKSPACE': '',
  'bazel/.bazelrc': `common --noenable_bzlmod --repository_disable_download
build --jobs=2 --noshow_progress --show_result=0 --spawn_strategy=sandboxed
`,
  'bazel/chain.bzl': `def _append(ctx):
    result = ctx.actions.declare_file(ctx.label.name + ".txt")
    before = ctx.file.before
    ctx.actions.run_shell(inputs = [before], outputs = [result], command = "echo {} | cat {} - > {}".format(ctx.attr.text, before.path, result.path))
    return [DefaultInfo(files = depset([result]))]

append = rule(implementation = _append, attrs = {"before": attr.label(allow_single_file = True), "text": attr.string()})

def chain(i):
    append(name = "one{}".format(i), before = "design.v", text = str(i))
    append(name = "two{}".format(i), before = ":one{}".format(i), text = "b")
    append(name = "three{}".format(i), before = ":two{}".format(i), text = "c")
`,
  'bazel/BUILD': `load(":chain.bzl", "chain")\n[chain(i + 1) for i in range(${candidates})]\n`,
};

/** Runs a command in a folder of the scratch space, and returns its wall seconds. */
function timed(folder, program, ...args) {
  const start = performance.now();
  const { status, stdout, stderr, error } = spawnSync(program, args, {
    cwd: join(scratch, folder),
    env,
    encoding: 'utf8',
    maxBuffer: 1e9,
  });
  if (status !== 0) throw new Error(`${program} ${args.join(' ')} failed: ${error?.message ?? stdout + stderr}`);
  return (performance.now() - start) / 1000;
}

const bazel = (...args) => timed('bazel', ...bazelCommand, ...args);

function eda(through, executed) {
  const seconds =
    through === 'nx'
      ? timed('eda', join(repository, 'node_modules/.bin/nx'), 'run', 'study:screen')
      : timed('eda', join(repository, 'plugins/eda/cli/nx-eda.js'), 'screen', 'study');
  const { counts } = JSON.parse(readFileSync(join(scratch, 'eda/results/study/summary.json'), 'utf8'));
  if (counts.executed !== executed || counts.executed + counts.reused !== tasks)
    throw new Error(`unexpected counts: ${JSON.stringify(counts)}`);
  return seconds;
}

const samples = {};
const note = (name, seconds) => (samples[name] ??= []).push(seconds);
const median = (name) => samples[name].toSorted((a, b) => a - b)[Math.floor(samples[name].length / 2)];
const shown = (name) =>
  `${median(name).toFixed(2)} (${Math.min(...samples[name]).toFixed(2)}-${Math.max(...samples[name]).toFixed(2)})`;

try {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(scratch, name)), { recursive: true });
    writeFileSync(join(scratch, name), text);
  }
  mkdirSync(join(scratch, 'eda/node_modules'));
  symlinkSync(repository, join(scratch, 'eda/node_modules/nx-eda'));
  symlinkSync(join(repository, 'node_modules/nx'), join(scratch, 'eda/node_modules/nx'));
  // Bazel unpacks itself at its first start, which is no part of a build.
  bazel('version');

  for (let run = 0; run < runs; run++) {
    bazel('clean');
    bazel('shutdown');
    note('bazel full', bazel('build', '//:all'));
    bazel('build', '//:all');
    note('bazel warm', bazel('build', '//:all'));
    bazel('shutdown');
    note('bazel cold', bazel('build', '//:all'));
    bazel('shutdown');

    for (const state of ['.nx-eda', '.nx', 'results'])
      rmSync(join(scratch, 'eda', state), { recursive: true, force: true });
    note('nx full', eda('nx', tasks));
    note('nx first idle', eda('nx', 0));
    note('nx idle', eda('nx', 0));
    note('cli idle', eda('cli', 0));
  }

  console.log(
    `${tasks} tasks, 2 jobs, ${cpus().length} x ${cpus()[0].model}. Wall seconds: median (least-most) of ${runs}.`,
  );
  const rows = [
    ['All run, nx run / Bazel without its server', 'nx full', 'bazel full'],
    ['Nothing to do after a full run, nx run / Bazel without its server', 'nx first idle', 'bazel cold'],
    ['Nothing to do again, nx run / Bazel without its server', 'nx idle', 'bazel cold'],
    ['Nothing to do, nx-eda screen / Bazel with its server up', 'cli idle', 'bazel warm'],
  ];
  const table = rows.map(([work, ours, theirs]) => [
    work,
    { 'nx-eda': shown(ours), Bazel: shown(theirs), ratio: Number((median(theirs) / median(ours)).toFixed(2)) },
  ]);
  console.table(Object.fromEntries(table));
} finally {
  spawnSync(bazelCommand[0], [bazelCommand[1], 'shutdown'], { cwd: join(scratch, 'bazel') });
  spawnSync('chmod', ['-R', 'u+w', scratch]);
  rmSync(scratch, { recursive: true, force: true });
}
