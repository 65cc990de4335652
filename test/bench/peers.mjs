// The study of `chainStudy` for each peer. `build` throws unless the last candidate's last file is right.
import { DESIGN, JOBS, NX, NxWorkspace } from './eda.mjs';
import { Folder, treeMegabytes } from './measure.mjs';

export const BAZEL = process.env.BAZEL ?? 'bazel';

const numbers = (count) => Array.from({ length: count }, (_, index) => index + 1);

async function checked(folder, command, path, last) {
  const result = await folder.run(command);
  if (folder.read(path) !== `${DESIGN}${last}\nb\nc\n`) throw new Error(`${command[0]} did not write ${path}`);
  return result;
}

export class Bazel extends Folder {
  constructor(candidates) {
    super({
      'design.v': DESIGN,
      WORKSPACE: '',
      '.bazelrc': `common --noenable_bzlmod --repository_disable_download
build --jobs=${JOBS} --noshow_progress --show_result=0 --spawn_strategy=sandboxed
`,
      'chain.bzl': `def _append(ctx):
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
    });
    this.program = [BAZEL, `--output_base=${new Folder().root}`];
    this.use(1, candidates);
  }

  use(first, last) {
    this.last = last;
    this.write({ BUILD: `load(":chain.bzl", "chain")\n[chain(i) for i in range(${first}, ${last + 1})]\n` });
  }

  build() {
    return checked(this, [...this.program, 'build', '//:all'], `bazel-bin/three${this.last}.txt`, this.last);
  }

  async serverMegabytes() {
    const { printed } = await this.run([...this.program, 'info', 'server_pid']);
    return treeMegabytes(/^\d+$/m.exec(printed)[0]);
  }

  stop() {
    return this.run([...this.program, 'shutdown']);
  }

  async forget() {
    await this.run([...this.program, 'clean']);
    await this.stop();
  }

  async close() {
    await this.stop();
    await super.close();
  }
}

export class Snakemake extends Folder {
  static command = ['snakemake', '--cores', String(JOBS), '--quiet'];

  constructor(candidates) {
    const rule = (name, input, text) =>
      `rule ${name}:\n    input: "${input}"\n    output: "out/{i}.${name}"\n    shell: "echo ${text} | cat {input} - > {output}"\n`;
    super({
      'design.v': DESIGN,
      Snakefile: [
        `rule all:\n    input: expand("out/{i}.three", i=range(1, ${candidates + 1}))\n`,
        rule('one', 'design.v', '{wildcards.i}'),
        rule('two', 'out/{i}.one', 'b'),
        rule('three', 'out/{i}.two', 'c'),
      ].join(''),
    });
    this.last = candidates;
  }

  build() {
    return checked(this, Snakemake.command, `out/${this.last}.three`, this.last);
  }

  forget() {
    this.remove('out', '.snakemake');
  }
}

export class Ninja extends Folder {
  static command = ['ninja', `-j${JOBS}`];

  constructor(candidates) {
    const edge = (output, input, text) => `build out/${output}: append ${input}\n  text = ${text}\n`;
    const edges = numbers(candidates).flatMap((i) => [
      edge(`${i}.one`, 'design.v', i),
      edge(`${i}.two`, `out/${i}.one`, 'b'),
      edge(`${i}.three`, `out/${i}.two`, 'c'),
    ]);
    super({
      'design.v': DESIGN,
      'build.ninja': `rule append\n  command = echo $text | cat $in - > $out\n${edges.join('')}`,
    });
    this.last = candidates;
  }

  build() {
    return checked(this, Ninja.command, `out/${this.last}.three`, this.last);
  }

  forget() {
    this.remove('out', '.ninja_log');
  }
}

/** A project for each candidate, with Nx's own cache. */
export class PlainNx extends NxWorkspace {
  constructor(candidates) {
    const project = (i) => {
      const target = (name, before, text) => ({
        command: `mkdir -p out && echo ${text} | cat ${before ? `out/${i}.${before}` : 'design.v'} - > out/${i}.${name}`,
        cache: true,
        dependsOn: before ? [before] : [],
        inputs: [before ? { dependentTasksOutputFiles: '**/*' } : '{workspaceRoot}/design.v'],
        outputs: [`{workspaceRoot}/out/${i}.${name}`],
      });
      const targets = { one: target('one', '', i), two: target('two', 'one', 'b'), three: target('three', 'two', 'c') };
      return [`c${i}/project.json`, JSON.stringify({ name: `c${i}`, targets })];
    };
    super({}, { 'design.v': DESIGN, ...Object.fromEntries(numbers(candidates).map(project)) });
    this.last = candidates;
  }

  build() {
    const command = [NX, 'run-many', '-t', 'three', `--parallel=${JOBS}`, '--output-style=static'];
    return checked(this, command, `out/${this.last}.three`, this.last);
  }

  forget() {
    this.remove('out', '.nx');
  }
}
