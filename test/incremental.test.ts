import { cpSync, rmSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { screen } from '../dist/plugins/eda/index.js';
import { requires } from './support/system.js';
import { cleanEnv, workspace } from './support/workspace.js';

const small = fc.nat(2);

const stageModel = fc.record({
  parameter: fc.constantFrom('a', 'b', undefined),
  input: fc.constantFrom('0.txt', '1.txt', '*.txt', undefined),
  needs: fc.array(small, { maxLength: 2 }),
  // A lossy stage often gives the same bytes for other inputs.
  lossy: fc.boolean(),
  each: fc.boolean(),
  gate: fc.option(fc.nat(4), { nil: undefined }),
  limit: fc.option(fc.nat(12), { nil: undefined }),
  metric: fc.constantFrom('bytes', 'lines'),
});

const values = fc.uniqueArray(small, { minLength: 1, maxLength: 2 });
const model = fc.record({
  a: values,
  b: values,
  files: fc.record({ '0.txt': small, '1.txt': small }),
  stages: fc.array(stageModel, { minLength: 2, maxLength: 3 }),
});

const edit = fc.oneof(
  fc.record({ file: fc.constantFrom('0.txt', '1.txt', '2.txt'), content: small }),
  fc.record({ parameter: fc.constantFrom('a', 'b'), values }),
  fc.record({
    stage: small,
    field: fc.constantFrom('parameter', 'input', 'needs', 'lossy', 'gate', 'limit', 'metric'),
    from: stageModel,
  }),
  fc.constant({ revert: true }),
);

function applied(state, change, first) {
  if (change.revert) return first;
  if (change.file) return { ...state, files: { ...state.files, [change.file]: change.content } };
  if (change.values) return { ...state, [change.parameter]: change.values };
  const edited = (stage, index) =>
    index === change.stage ? { ...stage, [change.field]: change.from[change.field] } : stage;
  return { ...state, stages: state.stages.map(edited) };
}

function write(ws, { a, b, files, stages }) {
  const stageOf = ({ parameter, input, needs, lossy, each, gate, limit, metric }, index) => {
    const upstream = [...new Set(needs.filter((other) => other < index))].map((other) => `s${other}`);
    const parts = [
      parameter && `echo $${parameter}`,
      each && 'echo $k',
      input && `cat ${input}`,
      ...upstream.map((name) => `cat ${name}/${stages[name[1]].each && !each ? '*/' : ''}out`),
    ];
    return {
      tool: 'command',
      run: `{ ${[':', ...parts.filter(Boolean)].join('; ')}; } | ${lossy ? 'wc -l' : 'cat'} > out; echo bytes=$(wc -c < out) lines=$(wc -l < out)`,
      each: each ? { k: [0, 1] } : undefined,
      inputs: input,
      needs: upstream,
      outputs: 'out',
      when: gate === undefined ? undefined : `sum.total <= ${gate}`,
      limits: limit === undefined ? undefined : `size <= ${limit}`,
      metrics: { size: { regex: `${metric}=(\\d+)` } },
    };
  };
  const study = {
    parameters: { a, b },
    stages: {
      sum: { tool: 'formula', metrics: { total: 'a + b' } },
      ...Object.fromEntries(stages.map((stage, index) => [`s${index}`, stageOf(stage, index)])),
    },
  };
  rmSync(ws.path('studies'), { recursive: true, force: true });
  ws.write({ 'studies/s/study.yaml': stringify(study) });
  for (const [name, content] of Object.entries(files)) ws.write({ [`studies/s/${name}`]: 'line\n'.repeat(content) });
}

/** All that a run reports but which attempt gave it. */
async function run(ws) {
  const { candidates, passed, experiment } = await screen('s', { cwd: ws.root, env: cleanEnv() });
  const records = ws
    .read('results/s/records.jsonl')
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
  const outputs = (name, value) => (name === 'attempt' ? records.find(({ id }) => id === value).outputs : value);
  const text = JSON.stringify(candidates, (name, value) =>
    name === 'source' || name === 'record' ? undefined : outputs(name, value),
  );
  return { result: { passed, experiment, candidates: JSON.parse(text) }, records };
}

test('after random edits to a random study, the result is that of an empty store, and no request ran twice', async (context) => {
  requires(context, 'bwrap');
  await fc.assert(
    fc.asyncProperty(model, fc.array(edit, { minLength: 3, maxLength: 4 }), async (first, edits) => {
      const [kept, fresh] = [workspace(), workspace()];
      const attempts = new Map();
      let state = first;
      for (const change of [{ revert: true }, ...edits]) {
        state = applied(state, change, first);
        write(kept, state);
        const { result, records } = await run(kept);
        for (const { key, attempt } of records) {
          expect(attempts.get(key) ?? attempt).toBe(attempt);
          attempts.set(key, attempt);
        }
        for (const folder of ['.nx-eda', 'studies']) rmSync(fresh.path(folder), { recursive: true, force: true });
        cpSync(kept.path('studies'), fresh.path('studies'), { recursive: true });
        expect(result).toEqual((await run(fresh)).result);
      }
    }),
    {
      seed: Number(process.env.NX_EDA_TEST_SEED ?? 20_270_102),
      numRuns: Number(process.env.NX_EDA_TEST_RUNS ?? 8),
      endOnFailure: true,
    },
  );
}, 600_000);
