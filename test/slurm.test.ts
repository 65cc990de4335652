import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, renameSync } from 'node:fs';
import { execaSync } from 'execa';
import { afterAll, beforeEach, expect, test } from 'vitest';
import { sleepers, until } from './support/processes.js';
import { ended } from './support/shared-run.js';
import { Cluster, SLURM_PROGRAMS } from './support/slurm.js';
import { requires } from './support/system.js';

let cluster: Cluster;
let starting: Promise<Cluster> | undefined;

beforeEach(async (context) => {
  requires(context, ...SLURM_PROGRAMS);
  context.skip(process.getuid() !== 0, 'slurmd needs root');
  await (starting ??= (cluster = new Cluster()).ready());
});

afterAll(() => cluster?.stop());

/** A shell line that waits until it is released. */
function hold() {
  const { all, pids } = sleepers();
  const release = () => pids().forEach((pid) => process.kill(pid));
  return {
    line: `${all.split('; ').at(-1)} || true`,
    held: (count = 1) => until(() => pids().length === count),
    release,
    pids,
  };
}

async function killed(run) {
  run.kill('SIGKILL');
  await run;
}

function states(space) {
  return space.jobs().map(({ state }) => state);
}

test('a study has the keys, sandbox and records of a local run, and its secrets reach no disk', async () => {
  const space = cluster.study(
    `
parameters: { n: [2, 3] }
stages:
  cheap: { tool: command, run: echo "$n" > n.txt, outputs: [n.txt] }
  sim:
    tool: command
    needs: [cheap]
    run: test ! -e /etc/os-release; test "\${#TOKEN}" = 36; echo "$TOKEN"; cat cheap/n.txt > out.txt; env > env.txt; sed -i /TOKEN/d env.txt
    outputs: [out.txt, env.txt]
    secrets: [TOKEN]
    threads: 2
    licenses: { simulator: 1 }
    timeout: 10min
  proof: { tool: yosys, mode: prove, top: t, sources: [t.v] }
`,
    { local: ['cheap'], partition: 'main', account: 'npu', licenses: { simulator: 'vcs' } },
    { 't.v': 'module t(input a); always @* assert (a | ~a); endmodule\n' },
  );
  renameSync(space.root, (space.root += ` 100%j 'x'`));
  const secret = (space.env.TOKEN = randomUUID());
  space.env.SQUEUE_STATES = space.env.SBATCH_ARRAY_INX = '1-3';
  space.inject('sbatch', `env >>${cluster.folder}/sent; cp -r .nx-eda/attempts ${cluster.folder}/sent-$$ 2>/dev/null`);
  const run = await space.screen();
  expect(run.counts).toMatchObject({ executed: 5, failed: 0 });
  expect(run.summary.warnings).toEqual([]);
  expect(['cheap', 'sim', 'proof'].map((stage) => run.record(stage).backend)).toEqual(['local', 'slurm', 'slurm']);
  expect(run.artifact('sim', 'out.txt', 1)).toBe('3\n');
  expect(run.artifact('sim', 'tool.log')).toBe('[secret]\n');
  expect(run.artifact('sim', 'env.txt')).not.toMatch(/SLURM|NX_EDA_JOB/);
  expect(run.record('sim').cost).toMatchObject({ wallMs: expect.any(Number), cpuMs: expect.any(Number) });
  expect(space.jobs().filter(({ licenses, cpus }) => licenses === 'vcs:1' && cpus === '2')).toHaveLength(2);
  expect(space.calls('sbatch').filter((call) => /--partition=main --account=npu --time=12 /.test(call))).toHaveLength(
    2,
  );
  const found = execaSync('grep', ['-rlD', 'skip', secret, cluster.folder, space.path('..')], { reject: false });
  expect(found.stdout).toBe('');

  space.env.NODE_DEBUG = 'esm';
  const local = await space.screen('s', '--backend=local', '--rerun=cheap');
  expect(local.counts).toMatchObject({ executed: 2, reused: 3 });
  const modules = [...new Set(local.stderr.match(/file:\/\/\S+\/dist\/\S+\.js/g))];
  const loaded = (text: string) => modules.filter((url) => readFileSync(new URL(url), 'utf8').includes(text));
  expect([loaded('launcher.js').length, loaded('scancel')]).toEqual([1, []]);
});

test('a run that is killed between sbatch and its note of the job leaves one job', async () => {
  const space = cluster.study('stages: { a: { tool: command, run: echo one } }\nbudget: { attempts: 1 }');
  space.inject('sbatch', 'real "$@" >/dev/null; kill -KILL $PPID; exit');
  expect((await space.cli('screen', 's')).signal).toBe('SIGKILL');
  const run = await space.screen();
  expect(run.stage('a')).toMatchObject({ outcome: 'complete', source: 'executed' });
  expect(run.records).toHaveLength(1);
  expect(space.calls('sbatch')).toEqual([expect.stringContaining(`--job-name=nx-eda-${run.stage('a').attempt}`)]);
  expect(states(space)).toEqual(['COMPLETED']);
});

test('a run that is killed before sbatch has reached Slurm is made good by the next', async () => {
  const space = cluster.study('stages: { a: { tool: command, run: echo one } }');
  space.inject('sbatch', 'once && { kill -KILL $PPID; exit; }');
  await space.cli('screen', 's');
  space.edit('nx.json', '"poll"', '"patience":"5s","poll"');
  const run = await space.screen();
  expect(run.records.map(({ outcome }) => outcome)).toEqual(['cancelled', 'complete']);
  expect(states(space)).toEqual(['COMPLETED']);
});

test('a restarted run adopts running and finished jobs, within its cap, and starts other work meanwhile', async () => {
  const [slow, quick, later] = [hold(), hold(), hold()];
  const space = cluster.study(
    `
stages:
  slow: { tool: command, run: ${slow.line} }
  quick: { tool: command, run: ${quick.line} }
  next: { tool: command, needs: [quick], each: { i: [1, 2] }, params: [i], run: ${later.line} }
  other: { tool: command, run: echo other }
`,
    { jobs: 2, local: ['other'] },
  );
  const first = space.cli('screen', 's');
  await Promise.all([slow.held(), quick.held()]);
  await killed(first);
  quick.release();
  await until(() => states(space).includes('COMPLETED'));

  const narrowed = await space.screen('s', '--stage=other', '--backend=local');
  expect(narrowed.summary.warnings).toEqual([expect.stringContaining('which this run did not need: 1')]);
  expect(narrowed.records.find(({ stage }) => stage === 'quick').outcome).toBe('complete');

  const second = space.screen();
  await later.held();
  expect(states(space).toSorted()).toEqual(['COMPLETED', 'RUNNING', 'RUNNING']);
  slow.release();
  await later.held(2);
  later.release();
  const run = await second;
  expect(run.stage('slow')).toMatchObject({ outcome: 'complete', source: 'executed' });
  expect(run.counts).toMatchObject({ executed: 3, reused: 2, failed: 0 });
  expect(states(space)).toEqual(Array(4).fill('COMPLETED'));
});

test('a wall budget counts no time in the queue, and stops an adopted job', async () => {
  const tool = hold();
  const space = cluster.study(`stages: { a: { tool: command, run: ${tool.line} } }\nbudget: { wall: 3s }`, {
    args: '--begin=now+4',
  });
  const first = space.cli('screen', 's');
  await until(() => space.jobs().length === 1);
  await killed(first);
  const run = await space.screen();
  expect(run.stage('a')).toMatchObject(ended('timed-out', 'the wall budget ran out'));
  expect(run.record('a').cost.queueMs).toBeGreaterThan(2_900);
  expect(run.record('a').cost.wallMs).toBeGreaterThan(2_900);
  expect([states(space), tool.pids()]).toEqual([['CANCELLED'], []]);
});

test('queued jobs hold none of a wall budget, and are withdrawn once it is spent', async () => {
  const space = cluster.study(
    `
stages:
  running: { tool: command, run: ${hold().line} }
  queued: { tool: command, each: { i: [1, 2, 3] }, run: echo "$i" }
budget: { wall: 4s }
`,
    { stages: { queued: { partition: 'closed' } } },
  );
  const run = await space.screen();
  expect(run.record('running').cost.wallMs).toBeGreaterThan(3_900);
  expect(run.stage('queued').members).toMatchObject(Array(3).fill(ended('over-budget', 'the wall budget is spent')));
  expect(states(space)).toEqual(Array(4).fill('CANCELLED'));
});

test('states that only other clusters give outrank a complete result, and a full queue is waited for', async () => {
  const space = cluster.study(`
stages:
  a: { tool: command, retries: 0, each: { i: [1, 2, 3] }, run: echo "$i" }
`);
  const full = 'once first || { once second && { echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2; exit 1; }; }';
  space.inject('sbatch', full);
  const relabel = 'BEGIN { split("OUT_OF_MEMORY TIMEOUT BOOT_FAIL", to, " ") } { sub(/COMPLETED/, to[$1 % 3 + 1]) } 1';
  space.inject('squeue', `real "$@" | awk -F'|' '${relabel}'; exit`);
  const { members } = (await space.screen()).stage('a');
  expect(members.map(({ outcome, reason }) => `${outcome} ${reason.split(' ').at(-1)}`).toSorted()).toEqual([
    'infrastructure-failure BOOT_FAIL',
    'timed-out TIMEOUT',
    'tool-failure OUT_OF_MEMORY',
  ]);
  expect([space.calls('sbatch').length, states(space)]).toEqual([4, Array(3).fill('COMPLETED')]);
});

test('a job with secrets is not adopted, since a later run could not strike them from its log', async () => {
  const tool = hold();
  const space = cluster.study(`stages: { a: { tool: command, secrets: [TOKEN], run: 'echo "$TOKEN"; ${tool.line}' } }`);
  const secret = (space.env.TOKEN = randomUUID());
  const first = space.cli('screen', 's');
  await tool.held();
  await killed(first);
  space.env.TOKEN = randomUUID();
  space.edit('studies/s/study.yaml', tool.line, 'true');
  const run = await space.screen();
  expect(run.records.map(({ outcome }) => outcome).toSorted()).toEqual(['cancelled', 'complete']);
  expect([states(space), tool.pids()]).toEqual([['CANCELLED', 'COMPLETED'], []]);
  expect(execaSync('grep', ['-rl', secret, space.root], { reject: false }).stdout).toBe('');
});

test('preemption, a failed node, a memory kill and scancel outrank exit code 0, and are not reused', async () => {
  const tool = hold();
  const stage = (name: string, first = '') =>
    `  ${name}: { tool: command, retries: 0, run: "trap 'exit 0' TERM; echo ${name}; ${first}${tool.line}" }`;
  const greedy = stage('greedy', 'x=$(head -c 60M /dev/zero | tr -c x x); ');
  const on = (node: string) => ({ args: `--nodelist=${node}` });
  const space = cluster.study(['stages:', stage('preempted'), stage('lost'), stage('cancelled'), greedy].join('\n'), {
    stages: {
      preempted: on('n1'),
      lost: on('n2'),
      cancelled: { partition: 'urgent', ...on('n2') },
      greedy: { memory: '100MiB', ...on('n2') },
    },
  });
  const running = space.screen();
  await until(
    () =>
      space.jobs().length === 4 &&
      !states(space)
        .join()
        .match(/PENDING|COMPLETING|(RUNNING.*){4}/),
  );
  await tool.held(3);
  const urgent = cluster.run('squeue', '-hpurgent', '-o%i');
  cluster.run('scancel', urgent);
  cluster.run('sbatch', '-purgent', '-wn1', '-c4', '--wrap=true', '--output=/dev/null');
  await until(() => states(space).filter((state) => /RUNNING|COMPLETING/.test(state)).length === 1);
  cluster.run('scontrol', 'update', 'nodename=n2', 'state=down', 'reason=test');
  const run = await running;
  cluster.run('scontrol', 'update', 'nodename=n2', 'state=resume');
  expect(run.summary.candidates[0].stages).toMatchObject({
    preempted: ended('infrastructure-failure', 'as PREEMPTED'),
    lost: ended('infrastructure-failure', 'as NODE_FAIL'),
    cancelled: ended('cancelled', 'as CANCELLED, which this run did not ask for'),
    greedy: ended('tool-failure', 'it ran out of memory'),
  });
  space.inject('sbatch', 'exit 1');
  expect((await space.screen()).counts).toMatchObject({ reused: 0, failed: 4 });
  expect(space.calls('sbatch')).toHaveLength(8);
  await until(() => cluster.run('sinfo', '-hpmain', '-o%t %D') === 'idle 2');
});

test('empty and failed replies, a lost answer of sbatch and late outputs cause no failure and no second job', async () => {
  const space = cluster.study('stages: { a: { tool: command, run: echo whole > out.txt, outputs: [out.txt] } }');
  space.inject(
    'sbatch',
    'real "$@" >/dev/null; echo "sbatch: error: Socket timed out on send/recv operation" >&2; exit 1',
  );
  const late = `cd .nx-eda/attempts/*; mv result held; : >work/studies/s/out.txt
    (sleep 1; mv held result; sleep 1; echo whole >work/studies/s/out.txt) >/dev/null 2>&1 &`;
  space.inject(
    'squeue',
    `once empty && exit 0; once failed && exit 1; reply=$(real "$@")
    if echo "$reply" | grep -q "COMPLETED|nx-eda-$(ls .nx-eda/attempts)" && once late; then ${late} fi
    echo "$reply"; exit`,
  );
  const run = await space.screen();
  expect(existsSync(space.path('../bin/squeue.once.late'))).toBe(true);
  expect(run.artifact('a', 'out.txt')).toBe('whole\n');
  expect([run.records.length, states(space)]).toEqual([1, ['COMPLETED']]);
});

test('of jobs that Slurm has forgotten, the one that completed is kept and the one that it ended is not', async () => {
  const [good, bad] = [hold(), hold()];
  const space = cluster.study(
    `stages:\n  good: { tool: command, run: ${good.line} }\n  bad: { tool: command, retries: 0, run: "trap 'exit 0' TERM; ${bad.line}" }`,
    { args: '--nodelist=n1' },
  );
  const first = space.cli('screen', 's');
  await Promise.all([good.held(), bad.held()]);
  await killed(first);
  good.release();
  await until(() => states(space).includes('COMPLETED'));
  cluster.run('sbatch', '-purgent', '-wn1', '-c4', '--wrap=true', '--output=/dev/null');
  await until(() => states(space).includes('PREEMPTED'));
  space.inject('squeue', 'exit 0');
  const run = await space.screen();
  expect(run.stage('good')).toMatchObject({ outcome: 'complete', source: 'executed' });
  expect(run.stage('bad')).toMatchObject(ended('infrastructure-failure', 'as PREEMPTED'));
  expect(space.calls('sbatch')).toHaveLength(2);
});

test('1,000 attempts stay within the cap, share their queries, and are cancelled by one call', async () => {
  const tool = hold();
  const space = cluster.study(
    `
stages:
  running: { tool: command, run: ${tool.line} }
  queued: { tool: command, each: { i: { range: [1, 999] } }, run: echo "$i" }
`,
    { jobs: 60, poll: '2s', stages: { queued: { partition: 'closed' } } },
  );
  const began = Date.now();
  const run = space.cli('screen', 's', '--json');
  await tool.held();
  await until(() => space.calls('sbatch').length === 60);
  const queries = space.calls('squeue').length;
  await until(() => space.calls('squeue').length > queries + 1);
  expect(space.calls('squeue').length).toBeLessThanOrEqual(1 + (Date.now() - began) / 2_000);
  run.kill('SIGINT');
  expect((await run).exitCode).toBe(130);
  expect([states(space), tool.pids()]).toEqual([Array(60).fill('CANCELLED'), []]);
  expect(space.calls('scancel')[0].split(' ')).toHaveLength(60);
  const records = space
    .read('results/s/records.jsonl')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(records.map(({ status }) => status.cancellation)).toEqual(Array(60).fill('confirmed'));
  expect(records.filter(({ status }) => status.scheduling === 'launched')).toHaveLength(1);
});

test('a job that scancel does not end is unconfirmed, and its outputs are quarantined', async () => {
  const tool = hold();
  const space = cluster.study(
    `stages: { a: { tool: command, run: "echo half > out.txt; ${tool.line}", outputs: [out.txt] } }`,
    {
      patience: '5s',
    },
  );
  space.inject('scancel', 'exec sleep 60');
  const run = space.cli('screen', 's');
  await tool.held();
  run.kill('SIGINT');
  await run;
  const record = JSON.parse(space.read('results/s/records.jsonl'));
  expect(record).toMatchObject({ outcome: 'unconfirmed', status: { artifacts: 'quarantined' } });
  expect(record.outputs).toEqual({});
  expect(readdirSync(space.path('.nx-eda/quarantine'))).toEqual([record.id]);
  cluster.run('scancel', space.jobs()[0].id);
});

test("a request that cannot be scheduled, or not in time, fails with Slurm's reason", async () => {
  const space = cluster.study(
    `
stages:
  wide: { tool: command, run: echo wide, threads: 64 }
  long: { tool: command, run: echo long, timeout: 1h }
  misspelt: { tool: command, run: echo misspelt }
  late: { tool: command, run: echo late, queue: 4s }
`,
    { stages: { long: { partition: 'short' }, misspelt: { partition: 'mian' }, late: { partition: 'closed' } } },
  );
  const run = await space.screen();
  expect(run.summary.candidates[0].stages).toMatchObject({
    wide: {
      outcome: 'setup-failure',
      reason: expect.stringMatching(/(PartitionConfig|configuration is not available).*--cpus-per-task=64/),
    },
    long: {
      outcome: 'setup-failure',
      // Slurm gives the general reason at submission, and the exact one at its next scheduling pass.
      reason: expect.stringMatching(/Partition(Config|TimeLimit)\. The job asked for --cpus-per-task=1 --time=62/),
    },
    misspelt: ended('setup-failure', 'Invalid partition name'),
    late: ended('timed-out', 'its `queue` limit'),
  });
  expect(run.counts.executed).toBe(0);
  expect(states(space).filter((state) => state !== 'CANCELLED')).toEqual([]);

  const { checks } = JSON.parse((await space.cli('doctor', '--json')).stdout);
  expect(checks).toContainEqual({
    area: 'cluster',
    state: 'problem',
    message: expect.stringMatching(/slurm.stages.misspelt.*Invalid partition name/),
  });

  space.site({ slurm: { node: '/absent/node', local: ['wied'], stages: { lnog: {} } } });
  const unasked = JSON.parse((await space.cli('doctor', '--json')).stdout).checks;
  expect(unasked.filter(({ area }) => area === 'cluster').map(({ message }) => message)).toEqual(
    [/slurm.node.*absent/, /slurm.local.*wied/, /slurm.stages.*lnog/].map((text) => expect.stringMatching(text)),
  );
});

test('what a tool sees live is compared on its node, before and after it runs', async () => {
  const tool = hold();
  const names = ['shared', 'equal', 'other', 'edited'];
  const stages = names.map(
    (name) =>
      `  ${name}: { tool: command, inputs: [${name}/], run: "cat ${name}/0${name === 'edited' ? `; ${tool.line}` : ''}" }`,
  );
  const files = names.flatMap((name) => Array.from({ length: 1_100 }, (_, index) => [`${name}/${index}`, 'x']));
  const space = cluster.study(['stages:', ...stages].join('\n'), {}, Object.fromEntries(files));
  const own = `${cluster.folder}/own`;
  cluster.onNodes(`cd ${space.path('studies/s')}
    for name in equal other; do cp -r $name ${own}/; mount --bind ${own}/$name $name; done; printf y >other/7`);
  const running = space.screen();
  await tool.held();
  space.write({ 'studies/s/edited/7': 'y' });
  tool.release();
  expect((await running).summary.candidates[0].stages).toMatchObject({
    shared: { outcome: 'complete' },
    equal: { outcome: 'complete' },
    other: ended('setup-failure', 'other is not the same on the node n'),
    edited: ended('setup-failure', 'edited changed while the node n'),
  });
});

test("the sandbox that counts is the node's", async () => {
  const space = cluster.study('stages: { a: { tool: command, run: echo a } }');
  const bwrap = execaSync('which', ['bwrap']).stdout;
  const worksWhere = (condition: string) =>
    space.write({ '../bin/bwrap': `#!/bin/sh\n[ ${condition} ${cluster.folder}/own/node ] && exec ${bwrap} "$@"\n` });
  worksWhere('! -e');
  expect((await space.screen()).stage('a')).toMatchObject(ended('setup-failure', 'bubblewrap is denied'));
  expect((await space.screen('s', '--isolation=none')).stage('a').outcome).toBe('complete');
  worksWhere('-e');
  expect((await space.screen()).record('a')).toMatchObject({ outcome: 'complete', request: { isolation: 'sandbox' } });
});
