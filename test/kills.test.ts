import { existsSync, readdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { ask, commands, launchers, query, start, storedRecords, Witness } from './support/faults.js';
import { until } from './support/processes.js';
import { requires } from './support/system.js';
import { study, type Workspace } from './support/workspace.js';

// `npm run test:kills` asks for 500.
const KILLS = Number(process.env.NX_EDA_TEST_KILLS ?? 12);
const SEED = Number(process.env.NX_EDA_TEST_SEED ?? 1);
const CANDIDATES = 8;
const WALL_MS = 600_000;

const kill = fc.record({
  /** As a share of the time that a whole run takes. */
  moment: fc.integer({ min: 0, max: 600 }).map((thousandths) => thousandths / 1000),
  signal: fc.constantFrom('SIGKILL', 'SIGKILL', 'SIGKILL', 'SIGKILL', 'SIGTERM', 'SIGINT'),
  launcherToo: fc.boolean(),
});
const round = fc.record({
  quota: fc.integer({ min: 2 * CANDIDATES - 2, max: 3 * CANDIDATES }),
  kills: fc.array(kill, { minLength: 6, maxLength: 6 }),
});

/** Each output is written in two parts, so one that was kept too early gives a wrong number. */
function studyText(number: number, quota: number, witness: Witness | undefined) {
  const begin = witness ? witness.note(String(number)) : ':';
  const stage = (value: string) => ({
    run: `${begin}; printf %s ${value} >out; sleep 0.02; printf '7\\n' >>out`,
    outputs: ['out'],
    metrics: { value: { file: 'out', regex: '(\\d+)' } },
  });
  return commands(
    {
      first: stage(`$((${number} * 100 + $n))`),
      second: { ...stage('"$(cat first/out)"'), needs: ['first'], licenses: { sim: 1 } },
    },
    {
      parameters: { n: { range: [1, CANDIDATES] } },
      budget: { ledger: `round-${number}`, attempts: quota, wall: `${WALL_MS}ms`, storage: '1MiB' },
    },
  );
}

/** Returns once the run has begun to open the store, before which a kill would show nothing. */
async function begin(workspace: Workspace, flags: string[]) {
  const folder = workspace.path('.nx-eda/owners');
  const owners = () => (existsSync(folder) ? readdirSync(folder) : []);
  const before = new Set(owners());
  const run = start(workspace, 'screen', 's', ...flags);
  const hasBegun = () => run.exitCode !== null || owners().some((name) => !before.has(name));
  await vi.waitUntil(hasBegun, { timeout: 120_000, interval: 10 });
  return { run };
}

test(
  'runs killed at random moments give no wrong result, lose no record and overdraw no budget',
  { timeout: 180_000 + KILLS * 20_000 },
  async (context) => {
    requires(context, 'bwrap');
    const witness = new Witness();
    const workspace = study(studyText(0, 100, undefined), {}, { jobs: 3, seats: { sim: 2 } });
    await workspace.screen();
    workspace.write({ 'studies/s/study.yaml': studyText(1, 100, undefined) });
    const { run: whole } = await begin(workspace, []);
    const began = performance.now();
    expect((await whole).exitCode).toBe(0);
    let wholeMs = performance.now() - began;

    const tally = { kills: 0, rounds: 0, spentBudgets: 0, recoveredReturns: 0, cancelled: 0 };
    for (const [index, { quota, kills }] of fc
      .sample(round, { seed: SEED, numRuns: KILLS, unbiased: true })
      .entries()) {
      if (tally.kills >= KILLS) break;
      const number = index + 2;
      const sandboxed = index % 2 === 0;
      const flags = sandboxed ? [] : ['--isolation=none'];
      workspace.write({ 'studies/s/study.yaml': studyText(number, quota, sandboxed ? undefined : witness) });
      const earlier = query(workspace, 'SELECT seq FROM head')[0]!.seq;
      const [admitted, orphans] = [new Set<string>(), new Set<string>()];
      const balances = () => {
        const rows = query(workspace, `SELECT * FROM balances WHERE ledger = 'named:round-${number}' AND stage = ''`);
        const { attempts, wall } = Object.fromEntries(
          rows.map(({ resource, held, spent }) => [resource, held + spent]),
        );
        expect(attempts ?? 0).toBeLessThanOrEqual(quota);
        expect(wall ?? 0).toBeLessThanOrEqual(WALL_MS);
        return { attempts, held: rows.reduce((sum, { held }) => sum + held, 0) };
      };

      for (const { moment, signal, launcherToo } of kills.slice(0, KILLS - tally.kills)) {
        const { run } = await begin(workspace, flags);
        const targets = await Promise.race([
          sleep(moment * wholeMs).then(() => launchers(workspace)),
          run.then(() => []),
        ]);
        run.kill(signal);
        for (const { pid } of launcherToo && signal === 'SIGKILL' ? targets : []) {
          try {
            process.kill(pid, signal);
          } catch {
            // It had already ended.
          }
        }
        const ended = await run;
        expect(ended.stderr).toBe('');
        balances();
        for (const { id } of query(workspace, `SELECT id FROM records WHERE seq > ${earlier}`)) admitted.add(id);
        for (const { id } of query(workspace, 'SELECT id FROM open_attempts')) orphans.add(id);
        if (ended.exitCode === 0 || ended.exitCode === 1) {
          // The run was faster than the kill: the round's work is done, and the machine may have sped up.
          wholeMs *= 0.9;
          break;
        }
        wholeMs *= 1.02;
        tally.kills++;
      }

      const { summary, counts } = await workspace.screen('s', ...flags);
      for (const { parameters, stages } of summary.candidates) {
        for (const [name, digits] of Object.entries({ first: '7', second: '77' })) {
          const { outcome, metrics } = stages[name];
          const right = Number(`${number * 100 + parameters.n}${digits}`);
          expect([right, 'over-budget', 'blocked']).toContain(outcome === 'complete' ? metrics.value.value : outcome);
        }
      }
      const records = storedRecords(workspace).slice(earlier);
      const launched = records.filter(({ outcome }) => outcome !== 'over-budget');
      const returns = launched.filter(({ outcome }) => outcome === 'complete');
      expect(records.map(({ id }) => id)).toEqual(expect.arrayContaining([...admitted, ...orphans]));
      expect(balances()).toEqual({ attempts: launched.length, held: 0 });
      expect(counts.failed === 0 || launched.length === quota, 'nothing is refused before the quota is spent').toBe(
        true,
      );
      expect(witness.notes().filter((note) => note === String(number)).length).toBeLessThanOrEqual(launched.length);
      expect(new Set(returns.map(({ key }) => key)).size).toBe(returns.length);
      expect(launched.filter(({ outcome }) => outcome !== 'complete' && outcome !== 'cancelled')).toEqual([]);
      expect(query(workspace, 'SELECT id FROM open_attempts UNION SELECT attempt FROM seats')).toEqual([]);
      await until(() => launchers(workspace).length === 0);
      tally.rounds++;
      tally.spentBudgets += Number(counts.failed > 0);
      tally.recoveredReturns += returns.filter(({ id }) => orphans.has(id)).length;
      tally.cancelled += launched.length - returns.length;
    }
    expect(await ask(workspace, 'verify')).toMatchObject({ passed: true, findings: [], freed: 0 });
    expect(tally.kills).toBe(KILLS);
    if (process.env.NX_EDA_TEST_KILLS) console.log(`seed ${SEED}:`, tally);
  },
);
