import { createHash } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { commands, openStudy, start, storedRecords, Witness } from './support/faults.js';
import { until } from './support/processes.js';
import { requires, temporaryFolder } from './support/system.js';
import { study } from './support/workspace.js';

const sha256 = (text: string) => createHash('sha256').update(text).digest('hex');
const DIGEST = expect.stringMatching(/^[\da-f]{64}$/);

const wrapper = `import { z } from 'nx-eda';
export default {
  name: 'faulty',
  options: z.object({ says: z.string() }),
  translate: ({ says }) => ({ command: ['echo', says] }),
  parse({ log }) {
    if (log.includes('garbage')) throw new Error('unexpected token');
    return { formal: { result: log.trim() }, version: 'Faulty 1.2' };
  },
};`;

/** No tool can outlive SIGKILL on demand, so this makes the launcher seem to say so of one that exits with 77. */
const unkillable = `import { ChildProcess } from 'node:child_process';
const { emit } = ChildProcess.prototype;
ChildProcess.prototype.emit = function (event, ...given) {
  if (event === 'message' && given[0].ending?.cause.exitCode === 77) given[0].ending.confirmed = false;
  return emit.call(this, event, ...given);
};`;

test('each fault has its outcome, and only returns are reused', async (context) => {
  requires(context, 'bwrap');
  const quickly = { max: 1, backoff: '1ms' };
  const stages = {
    complete: {
      run: 'echo 5 >out; echo "Warning: odd"',
      inputs: ['in.txt'],
      outputs: ['out'],
      corner: 'slow',
      each: { seed: [3] },
      params: ['seed'],
      threads: 2,
      licenses: { sim: 1 },
      metrics: { size: { file: 'out', regex: '(\\d+)' }, absent: { regex: 'absent (\\d+)', optional: true } },
    },
    violation: { run: 'exit 2', exit: { 2: 'violation' } },
    formal: { tool: './faulty.mjs', says: 'proof' },
    invalid: { run: 'if then' },
    setup: { run: 'true', inputs: ['missing.txt'] },
    flexnet: { run: 'echo "FlexNet Licensing error:-4,132"; exit 1', retries: quickly },
    own_denial: { run: 'echo "No token left"', denied: ['^No token'], retries: quickly },
    error: { run: 'echo half >out; exit 3', outputs: ['out', 'rest'] },
    crash: { run: 'kill -SEGV $$' },
    incomplete: { run: 'echo half >out', outputs: ['out', 'rest'] },
    silent: { run: 'echo started', expect: 'PASSED' },
    parser: { tool: './faulty.mjs', says: 'garbage' },
    timeout: { run: 'sleep 200', timeout: '100ms' },
    unconfirmed: { run: 'echo unkillable >out; exit 77', outputs: ['out'] },
    gated: { run: 'echo gated', when: ['violation.violations == 0'] },
    blocked: { run: 'echo blocked', needs: ['error'] },
    spent: { run: 'echo spent' },
  };
  const rest = { corners: { slow: { voltage: '1V' } }, budget: { stages: { spent: { attempts: 0 } } } };
  const workspace = study(
    commands(stages, rest),
    { 'faulty.mjs': wrapper, 'in.txt': 'in', 'unkillable.mjs': unkillable },
    { seats: { sim: 1 } },
  );
  workspace.env.NODE_OPTIONS = `--import=${workspace.path('studies/s/unkillable.mjs')}`;
  const { exitCode, stage, record, records } = await workspace.screen();

  expect(exitCode).toBe(1);
  const told = Object.keys(stages).map((name) => {
    const attempts = records.filter((one) => one.stage === name);
    const { scheduling, cause, artifacts, parser, cancellation } = attempts.at(-1)?.status ?? {};
    return [name, stage(name).outcome, attempts.length, scheduling, cause, artifacts, parser, cancellation]
      .join(' ')
      .trim();
  });
  expect(told).toEqual([
    'complete complete 1 launched exited complete parsed not-applicable',
    'violation violation 1 launched exited complete parsed not-applicable',
    'formal formal 1 launched exited complete parsed not-applicable',
    'invalid invalid-request 1 refused refused none not-run not-applicable',
    'setup setup-failure 1 refused refused none not-run not-applicable',
    'flexnet infrastructure-failure 2 launched exited complete parsed not-applicable',
    'own_denial infrastructure-failure 2 launched exited complete parsed not-applicable',
    'error tool-failure 1 launched exited partial parsed not-applicable',
    'crash tool-failure 1 launched crashed none not-run not-applicable',
    'incomplete incomplete 1 launched exited partial parsed not-applicable',
    'silent incomplete 1 launched exited none parsed not-applicable',
    'parser parser-failure 1 launched exited complete failed not-applicable',
    'timeout timed-out 1 launched limit none not-run confirmed',
    'unconfirmed unconfirmed 1 launched exited quarantined not-run unconfirmed',
    'gated gated 0',
    'blocked blocked 0',
    'spent over-budget 1 refused refused none not-run not-applicable',
  ]);
  for (const name of Object.keys(stages).slice(3)) expect(stage(name).reason).toMatch(/\w/);

  const number = expect.any(Number);
  expect(records.find((one) => one.stage === 'complete')).toMatchObject({
    format: 1,
    versions: { nxEda: expect.stringMatching(/^\d+\./), wrapper: DIGEST, parser: DIGEST, tool: 'unreported' },
    conditions: { corner: 'slow', seed: 3, threads: 2 },
    request: { format: 1, inputs: { 'in.txt': sha256('in') }, image: DIGEST },
    outputs: { out: { digest: sha256('5\n') } },
    log: { digest: sha256('Warning: odd\n') },
    warnings: ['Warning: odd'],
    metrics: { size: { value: 5 }, absent: { value: 'unreported' } },
    cost: { queueMs: number, wallMs: number, cpuMs: number, storageBytes: 15, seatMs: number },
  });
  expect(record('formal')).toMatchObject({
    formal: { result: 'proof' },
    versions: { tool: 'Faulty 1.2' },
    conditions: { corner: 'not-applicable' },
    cost: { seatMs: 'not-applicable' },
  });
  expect(new Set(Object.values(record('invalid').cost))).toEqual(new Set(['not-applicable']));
  expect(record('error')).toMatchObject({ status: { exitCode: 3 }, outputs: { out: { digest: sha256('half\n') } } });
  expect(record('crash').status.signal).toBe('SIGSEGV');
  expect(record('flexnet')).toMatchObject({ kind: 'retry', parent: records.find((one) => one.stage === 'flexnet').id });
  expect(record('unconfirmed').outputs).toEqual({});
  expect(workspace.read(`.nx-eda/quarantine/${record('unconfirmed').id}/work/studies/s/out`)).toBe('unkillable\n');

  const again = await workspace.screen();
  expect(Object.keys(stages).filter((name) => again.stage(name).source === 'local')).toEqual([
    'complete',
    'violation',
    'formal',
  ]);
});

test('a link is an output only where it stays in the work folder', async () => {
  const outside = temporaryFolder({ 'private.txt': 'not for the store' });
  const { stage, artifact, records } = await openStudy({
    absolute: { run: `ln -s ${outside}/private.txt out`, outputs: ['out'] },
    climbing: { run: `ln -s ${'../'.repeat(20)}${outside}/private.txt out`, outputs: ['out'] },
    folder: { run: `ln -s ${outside} dir`, outputs: ['dir/private.txt'] },
    nested: { run: `mkdir dir; echo x >dir/real; ln -s ${outside} dir/link`, outputs: ['dir/'] },
    chained: { run: `ln -s ${outside}/private.txt step; ln -s step out`, outputs: ['out'] },
    loop: { run: 'ln -s out out', outputs: ['out'] },
    inside: { run: 'echo kept >real; ln -s real out', outputs: ['out'] },
  }).screen();
  for (const name of ['absolute', 'climbing', 'folder', 'nested', 'chained', 'loop']) {
    expect(stage(name), name).toMatchObject({
      outcome: 'incomplete',
      reason: expect.stringContaining('link out of the work folder'),
    });
  }
  expect(JSON.stringify(records)).not.toContain(sha256('not for the store'));
  expect(artifact('inside', 'out')).toBe('kept\n');
});

test('a passed variable is part of the key, and a secret is in no key, record, log or report', async () => {
  const workspace = study(
    commands({
      passed: { run: 'echo "$MODE"', env: ['MODE'] },
      set: { run: 'echo "$MODE"', env: { MODE: 'fixed' } },
      unset: { run: 'true', secrets: ['NOT_SET'] },
      secret: {
        run: 'echo "Warning: $TOKEN"; echo "${#TOKEN} $TOKEN" >report',
        secrets: ['TOKEN'],
        metrics: { length: { file: 'report', regex: '^(\\d+)' } },
      },
      failing: { run: 'echo "bad token $TOKEN"; exit 1', secrets: ['TOKEN'] },
    }),
    {},
    { isolation: 'none' },
  );
  workspace.env = { MODE: 'fast', TOKEN: 'hunter2-hunter2' };
  const first = await workspace.screen();
  expect(['passed', 'set', 'secret'].map((name) => first.artifact(name, 'tool.log'))).toEqual([
    'fast\n',
    'fixed\n',
    'Warning: [secret]\n',
  ]);
  expect(first.stage('secret').metrics.length.value).toBe(15);
  expect(first.stage('failing').reason).toContain('bad token [secret]');
  expect(first.stage('unset')).toMatchObject({ outcome: 'setup-failure', reason: expect.stringContaining('NOT_SET') });
  expect(await execa('grep', ['-rl', 'hunter2', workspace.root], { reject: false })).toMatchObject({
    exitCode: 1,
    stdout: '',
  });

  workspace.env = { MODE: 'slow', TOKEN: 'another' };
  const { stage } = await workspace.screen();
  expect(['passed', 'set', 'secret'].map((name) => stage(name).source)).toEqual(['executed', 'local', 'local']);
});

test('each kind of isolation has keys of its own, and without a sandbox nothing is reused unless the user says so', async (context) => {
  requires(context, 'bwrap');
  const workspace = study(commands({ one: { run: 'echo same' }, twin: { run: 'echo same' } }));
  const run = async (...flags: string[]) => {
    const { stage, counts, summary } = await workspace.screen('s', ...flags);
    return { ...stage('one'), executed: counts.executed, warnings: summary.warnings };
  };
  const keys = [];
  for (const isolation of ['bubblewrap', 'none', 'container:sha256:aa', 'container:sha256:bb']) {
    const result = await run(`--isolation=${isolation}`);
    expect(result).toMatchObject({ outcome: 'complete', executed: 1, warnings: [] });
    keys.push(result.key);
  }
  expect(new Set(keys).size).toBe(4);
  expect(await run('--isolation=none')).toMatchObject({ source: 'local', key: keys[1] });
  workspace.site({ isolation: { container: 'sha256:aa' } });
  expect(await run()).toMatchObject({ source: 'local', key: keys[2] });

  workspace.site({});
  const denied = temporaryFolder({
    bwrap: '#!/bin/sh\necho "bwrap: No permissions to create new namespace" >&2\nexit 1',
  });
  workspace.env.PATH = `${denied}:${process.env.PATH}`;
  for (const _ of ['first', 'again']) {
    expect(await run()).toMatchObject({
      outcome: 'complete',
      executed: 1,
      warnings: [expect.stringContaining('No permissions')],
    });
  }
  const absent = temporaryFolder();
  await execa('ln', ['-s', '/bin/bash', absent]);
  workspace.env.PATH = absent;
  expect(await run()).toMatchObject({
    outcome: 'complete',
    executed: 1,
    warnings: [expect.stringContaining('apt-get install bubblewrap')],
  });
  expect(await run('--isolation=bubblewrap')).toMatchObject({ outcome: 'setup-failure', executed: 0 });
});

test('declared threads count against the jobs, and a request that waits too long is not started', async () => {
  const witness = new Witness();
  const busy = (threads: number) => ({
    run: `${witness.note(`${threads}`)}; : $copy; sleep 0.1; ${witness.note(`-${threads}`)}`,
    each: { copy: [1, 2, 3] },
    threads,
  });
  const { counts } = await openStudy({ one: busy(1), two: busy(2), three: busy(3) }).screen('s', '--jobs=3');
  expect(counts).toMatchObject({ executed: 9, failed: 0 });
  let load = 0;
  expect(Math.max(...witness.notes().map((note) => (load += Number(note))))).toBe(3);

  const workspace = openStudy({
    wide: { run: `echo $NX_EDA_THREADS; ${witness.waitFor('go')}`, threads: 8 },
    hurried: { run: 'echo hurried', queue: '300ms' },
  });
  const run = start(workspace, 'screen', 's', '--jobs=2');
  const attempts = workspace.path('.nx-eda/attempts');
  await until(() => existsSync(attempts) && readdirSync(attempts).length > 0 && storedRecords(workspace).length > 0);
  witness.give('go');
  await run;
  const [hurried, wide] = storedRecords(workspace);
  expect(hurried).toMatchObject({
    stage: 'hurried',
    outcome: 'timed-out',
    status: { scheduling: 'queued', limit: 'queue-wait' },
    cost: { wallMs: 'not-applicable' },
  });
  expect(hurried.cost.queueMs).toBeGreaterThanOrEqual(300);
  expect(wide).toMatchObject({ outcome: 'complete', log: { digest: sha256('8\n') } });
});
