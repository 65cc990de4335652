import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { descendants, livingProcesses } from '../plugins/eda/backends/runner/processes.js';
import { status } from '../plugins/eda/library/upkeep.js';
import { commands, launchers, openStudy, query, start, storedRecords, Witness } from './support/faults.js';
import { nxEnv, nxWorkspace } from './support/nx.js';
import { commandLine, sleepers, until } from './support/processes.js';
import { repository, requires, temporaryFolder } from './support/system.js';
import { cleanEnv, command } from './support/workspace.js';

test.for([
  ['SIGINT', 'the process group'],
  ['SIGTERM', 'nx'],
  ['SIGKILL', 'nx'],
  ['SIGTERM', 'the executor'],
  ['SIGKILL', 'the executor'],
] as const)('%s to %s leaves no tool and no held seat, and loses no return', async ([signal, target], context) => {
  requires(context, 'bwrap');
  const { all, pids } = sleepers();
  const workspace = nxWorkspace({
    'studies/s/study.yaml': commands({
      done: { run: 'echo done' },
      wait: { run: all, needs: ['done'], uses: ['setsid'], licenses: { sim: 1 } },
    }),
  });
  workspace.site({ seats: { sim: 1 } });
  const options = { cwd: workspace.root, env: cleanEnv(nxEnv), extendEnv: false, reject: false, detached: true };
  const nx = execa(`${repository}/node_modules/.bin/nx`, ['run', 's:screen'], { ...options, stdio: 'ignore' });
  onTestFinished(() => void nx.kill('SIGKILL'));
  await until(() => pids().length === 3);
  const executor = descendants(nx.pid!, livingProcesses()).findLast(({ pid }) =>
    commandLine(pid).includes('run-executor'),
  )!.pid;

  process.kill({ 'the process group': -nx.pid!, nx: nx.pid!, 'the executor': executor }[target], signal);
  expect((await nx).failed).toBe(true);
  await until(() => pids().length === 0 && commandLine(executor) === '' && launchers(workspace).length === 0);
  expect((await status({ cwd: workspace.root })).seats.sim.held).toBe(0);

  workspace.edit('studies/s/study.yaml', JSON.stringify(all), '"echo takes the seat"');
  const { stage } = await workspace.screen();
  expect([stage('done').source, stage('wait').outcome]).toEqual(['local', 'complete']);
  expect(storedRecords(workspace)).toMatchObject([
    { outcome: 'complete' },
    { outcome: 'cancelled', status: { cancellation: 'confirmed' } },
    { outcome: 'complete' },
  ]);
});

test('a run that waits closes the attempts of one that dies: a finished tool keeps its return', async () => {
  const witness = new Witness();
  const stages = {
    finished: { run: `${witness.note('finished')}; ${witness.waitFor('go')}; echo 42 >out`, outputs: ['out'] },
    secret: { run: `${witness.note('secret')}; echo $TOKEN; ${witness.waitFor('go')}`, secrets: ['TOKEN'] },
    cut: {
      run: `${witness.note('cut')}; echo 4 >out; if ${witness.first('cut')}; then sleep 200; fi; echo 2 >>out`,
      outputs: ['out'],
      licenses: { sim: 1 },
    },
  };
  const workspace = openStudy(stages, {}, { seats: { sim: 1 } });
  workspace.env.TOKEN = 'hunter2-hunter2';
  const doomed = start(workspace, 'screen', 's');
  await until(() => witness.notes().length === 3 && existsSync(`${witness.folder}/cut`));
  // Stopped, it cannot hear that its tools have ended.
  doomed.kill('SIGSTOP');
  witness.give('go');
  const attempts = workspace.path('.nx-eda/attempts');
  await until(() => readdirSync(attempts).filter((id) => existsSync(`${attempts}/${id}/ending`)).length === 2);

  workspace.env.TOKEN = 'another';
  workspace.write({ 'studies/s/study.yaml': commands({ ...stages, arrived: { run: witness.note('arrived') } }) });
  const heir = workspace.screen();
  await until(() => witness.notes().includes('arrived'));
  doomed.kill('SIGKILL');
  const { stage, artifact, records } = await heir;

  expect(witness.notes().sort()).toEqual(['arrived', 'cut', 'cut', 'finished', 'secret', 'secret']);
  expect([stage('finished').source, artifact('finished', 'out'), artifact('cut', 'out')]).toEqual([
    'local',
    '42\n',
    '4\n2\n',
  ]);
  expect(records.find((record) => record.stage === 'cut')).toMatchObject({
    outcome: 'cancelled',
    reason: 'the run that started it died',
    status: { artifacts: 'partial', cancellation: 'confirmed' },
  });
  expect(query(workspace, 'SELECT id FROM open_attempts')).toEqual([]);
  expect((await execa('grep', ['-rl', 'hunter2', workspace.root], { reject: false })).stdout).toBe('');
});

test('a full disk gives a clear error, a record, and a store that still opens', async (context) => {
  requires(context, 'bwrap');
  const workspace = openStudy({
    small: { run: 'head -c 300000 /dev/urandom >out', outputs: ['out'] },
    // It does not notice that its output is cut short.
    large: { run: 'head -c 20000000 /dev/zero >out || true', outputs: ['out'], needs: ['small'] },
  });
  const [disk, told] = [temporaryFolder(), temporaryFolder()];
  const script = `cp -a ${workspace.root}/. ${disk}; cd ${disk}
    step() { name=$1; shift; ${process.execPath} ${command} "$@" >${told}/$name 2>&1; echo "exit $?" >>${told}/$name; }
    step tool screen s
    step after screen s --stage=small --json
    cp -a .nx-eda ${workspace.root}
    cat /dev/zero >filler 2>/dev/null
    step full screen s
    step gc gc --max-size=0B
    step verify verify`;
  await execa('bwrap', ['--dev-bind', '/', '/', '--size', String(6 << 20), '--tmpfs', disk, 'bash', '-c', script], {
    env: cleanEnv(),
    extendEnv: false,
  });
  const output = (name: string) => readFileSync(`${told}/${name}`, 'utf8');

  for (const name of ['tool', 'full'])
    expect(output(name)).toMatch(/^the disk that holds \S+ is full\. [^\n]*nx-eda gc[^\n]*\nexit 2\n$/);
  expect(output('after')).toMatch(/"executed": 0,\s*"reused": 1.*exit 0/s);
  expect(storedRecords(workspace)).toMatchObject([
    { outcome: 'complete' },
    { outcome: 'infrastructure-failure', reason: 'the disk is full' },
  ]);
  expect(output('gc')).toMatch(/^Freed 29\d(\.\d)? KiB.*exit 0/s);
  expect(output('verify')).toMatch(/^No faults.*exit 0/s);
});
