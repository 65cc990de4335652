import { existsSync, readdirSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { paretoFront } from '../dist/plugins/eda/experiment/front.js';
import { explore as search } from '../dist/plugins/eda/index.js';
import { nx, nxWorkspace } from './support/nx.js';
import { study, type Workspace } from './support/workspace.js';

async function explore(ws: Workspace, ...flags: string[]) {
  const { exitCode, stdout, stderr } = await ws.cli('explore', 's', '--json', ...flags);
  const summary = JSON.parse(stdout);
  if (!summary.candidates) throw new Error(stderr);
  return { exitCode, ...summary, summary, names: summary.candidates.map(({ name }) => name) };
}

const metric = (value: string) => `echo "{\\"value\\":$((${value}))}" > m.json
    outputs: [m.json]
    metrics: { value: { file: m.json } }`;
const valueOf = (stage: string) => (candidate) => candidate.stages[stage].metrics.value.value;
const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];
const open = { isolation: 'none' };

/** Ten billion points. The best have b and c near 300 and 700, and a on either end of the trade-off. */
const HUGE = `
parameters:
  half: [0, 1]
  style: [plain, fancy, odd, slow, big]
  a: { range: [1, 1000] }
  b: { range: [1, 1000] }
  c: { range: [1, 1000] }
exclude: [half == 0]
stages:
  estimate:
    tool: formula
    metrics: { speed: a * half, waste: "abs(b - 300) + abs(c - 700) + (style == 'odd' ? 0 : 200)" }
  build:
    tool: command
    when: [estimate.speed <= 500]
    params: [a, b, c, style]
    run: |-
      sleep 0.0$((RANDOM % 3)); extra=200; [ $style != odd ] || extra=0
      echo "{\\"value\\": $((100 + a + extra + (b > 300 ? b - 300 : 300 - b) + (c > 700 ? c - 700 : 700 - c)))}" > m.json
    outputs: [m.json]
    metrics: { value: { file: m.json } }
objectives: { minimize: [build.value], maximize: [estimate.speed] }
`;

describe('explore', () => {
  it('searches past the limit on candidates, the same way whatever the jobs, the timing and the store', async () => {
    const ws = study(HUGE, {}, open);
    expect((await ws.cli('screen', 's')).stderr).toMatch(/10,000,000,000 points .* `explore` can search them/);

    const begun = await explore(ws, '--budget=10', '--jobs=1');
    const first = await explore(ws, '--budget=20', '--jobs=4');
    expect(first.exitCode).toBe(0);
    expect(first.names.slice(0, 10)).toEqual(begun.names);
    expect(first.counts).toEqual({ executed: 10, reused: 10, gated: 0, failed: 0 });
    expect(first.search).toMatchObject({ points: '10000000000', requests: { build: { quota: 20, made: 20 } } });
    expect(first.search.ruledOut).toBeGreaterThan(0);
    expect(first.candidates.every(({ parameters: { half, a } }) => half === 1 && a <= 500)).toBe(true);

    const again = await explore(ws, '--budget=20');
    expect([again.names, again.counts.executed]).toEqual([first.names, 0]);
    expect(readdirSync(ws.path('results/s'))).toEqual(['explore']);
    expect(existsSync(ws.path('results/s/explore/report.html'))).toBe(true);

    const random = await explore(ws, '--budget=20', '--strategy=random', '--seed=2');
    expect(random.names.filter((name) => first.names.includes(name))).toEqual([]);
    expect(readdirSync(ws.path('results/s/explore/artifacts')).sort()).toEqual(random.names.toSorted());
    const waste = ({ candidates }) => median(candidates.slice(8).map((one) => one.stages.estimate.metrics.waste.value));
    expect(waste(first)).toBeLessThan(waste(random) / 2);
  });

  it('promotes only promising candidates to a scarce stage, within the budget of the study', async () => {
    const ws = study(
      `
parameters: { a: { range: [1, 1000] } }
baseline: { a: 500 }
stages:
  rough:
    tool: command
    params: [a]
    run: ${metric('a * 7919 % 101 + 1')}
  fine:
    tool: command
    params: [a]
    when: [rough.value < baseline.rough.value + 200]
    each: { corner: [1, 2] }
    run: ${metric('(a * 7919 % 101 + 1) * 10 + $corner')}
budget: { attempts: 80, stages: { fine: { attempts: 21 } } }
objectives: { minimize: [max(fine.value)] }`,
      {},
      open,
    );
    const { exitCode, search, candidates, budget, summary } = await explore(ws);
    expect(exitCode).toBe(0);
    expect(search.requests).toEqual({ rough: { quota: 59, made: 59 }, fine: { quota: 21, made: 20 } });
    expect(budget[0]).toMatchObject({ quota: 80, spent: 79 });
    expect(candidates[0]).toMatchObject({ name: 'a-500', stages: { fine: { outcome: 'complete' } } });
    const left = candidates.filter(({ stages }) => stages.fine.reason === 'the search did not promote it');
    expect(left.map(({ stages }) => stages.fine.outcome)).toEqual(Array(49).fill('gated'));
    // Nothing but the cheap stage's metric can tell which candidate is the best.
    expect(valueOf('rough')(paretoFront(summary)[0])).toBe(Math.min(...candidates.map(valueOf('rough'))));
  });

  it('charges a shared request once, keeps to a list of candidates and ends when it has tried them all', async () => {
    const ws = study(
      `
candidates: [{ a: 1, b: 1 }, { a: 1, b: 2 }, { a: 2, b: 3 }, { a: 2, b: 4 }, { a: 2, b: 5 }, { a: 3, b: 0 }]
stages:
  build: { tool: command, run: echo $a }
  model: { tool: formula, metrics: { rate: 1 / b } }`,
      {},
      open,
    );
    const { exitCode, stdout } = await ws.cli('explore', 's', '--budget=2');
    expect(exitCode).toBe(0);
    expect(stdout.replaceAll('\n', ' ')).toMatch(/random search of 6 points, .* no more candidates. It made 2 of 2/);
    expect(stdout).toMatch(/build +5 clean/);
    expect(stdout).toContain('left out points at which model fails, such as a-3_b-0');
  });

  it('stops at a failure that says nothing of the design, and fails if no candidate comes through', async () => {
    const sweep = (stage: string) =>
      study(`parameters: { a: { range: [1, 99] } }\nstages: { build: { tool: command, ${stage} } }`, {}, open);
    const [outage, missing, shut] = await Promise.all(
      [
        'run: "echo $a; exit 7", exit: { 7: infrastructure-failure }, retries: 0',
        'run: echo $a, inputs: [absent.txt]',
        'run: echo $a, when: [a > 99]',
      ].map((stage) => explore(sweep(stage), '--budget=50')),
    );
    expect([outage.exitCode, missing.exitCode, shut.exitCode]).toEqual([1, 1, 1]);
    expect([outage.names.length, outage.search.ended]).toEqual([4, 'a request ended as infrastructure-failure']);
    expect([missing.names.length, missing.search.ended]).toEqual([12, 'build cannot be set up']);
    expect([shut.search.ruledOut, shut.reason]).toEqual([99, 'no candidate came through every stage clean']);
  });

  it('refuses a search that it cannot carry out as asked', async () => {
    const ws = study('stages: { build: { tool: command, each: { n: [1, 2, 3] }, run: echo $n } }');
    for (const [options, message] of [
      [{}, /needs a budget/],
      [{ budget: 2 }, /leaves build 2 requests, and one candidate may need 3/],
      [{ budget: { stages: { biuld: 9 } } }, /no stage "biuld".*build/],
      [{ budget: 9, seed: 1.5 }, /--seed takes a whole number/],
      [{ budget: 9, batch: 0 }, /--batch takes a whole number/],
      [{ budget: 9, strategy: 'best' }, /neither guided nor random/],
      [{ budget: 9, strategy: 'guided' }, /needs `objectives`/],
    ] as const) {
      await expect(search('s', { cwd: ws.root, ...options })).rejects.toThrow(message);
    }
    const { exitCode, stderr } = await ws.cli('explore', 's', '--budget=build=lots');
    expect([exitCode, stderr]).toEqual([2, expect.stringContaining('--budget takes a whole number')]);
    expect(existsSync(ws.path('results'))).toBe(false);
  });

  it('is a target of a study, also of formulas alone', async () => {
    const ws = nxWorkspace({
      'studies/s/study.yaml': `
parameters: { a: { range: [1, 30] }, b: { range: [1, 30] } }
stages: { model: { tool: formula, metrics: { cost: abs(a - 7) + abs(b - 21) } } }
objectives: { minimize: [model.cost] }`,
    });
    const { exitCode, text } = await nx(ws, 'run', 's:explore', '--budget=20', '--seed=3');
    expect(exitCode, text).toBe(0);
    const summary = JSON.parse(ws.read('results/s/explore/summary.json'));
    expect([summary.search.seed, summary.candidates.length]).toEqual([3, 20]);
    expect(paretoFront(summary).map(({ name }) => name)).toEqual(['a-7_b-21']);
  });
});
