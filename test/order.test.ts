import { beforeEach, expect, test } from 'vitest';
import { requires } from './support/system.js';
import { study } from './support/workspace.js';

beforeEach((context) => requires(context, 'bwrap'));

const STUDY = `parameters: { pause: [0, 0.01, 1.5] }
stages:
  side: { tool: command, run: echo $pause, inputs: [version] }
  first: { tool: command, run: cat version > out; echo $pause >> out, inputs: [version], outputs: [out] }
  second: { tool: command, run: sleep $pause, needs: [first] }`;

/** The attempts of a run with one job, after an edit that reruns them all. */
async function orderAfterEdit(yaml: string) {
  const ws = study(yaml, { version: '1' }, { jobs: 1 });
  const order = ({ records }) => records.map(({ stage, candidate }) => `${stage} ${candidate.parameters.pause}`);
  expect(order(await ws.screen()).slice(0, 3)).toEqual(['side 0', 'first 0', 'second 0']);
  ws.write({ 'studies/s/version': '2' });
  return order(await ws.screen());
}

test('the longest chain of the last run starts first', async () => {
  expect((await orderAfterEdit(STUDY)).slice(0, 2)).toEqual(['first 1.5', 'second 1.5']);
});

test('under a budget candidates keep their order, and each starts with its longest chain', async () => {
  const order = await orderAfterEdit(`${STUDY}\nbudget: { attempts: 9 }`);
  expect(order.slice(0, 3).sort()).toEqual(['first 0', 'second 0', 'side 0']);
  expect(order.slice(6)).toEqual(['first 1.5', 'second 1.5', 'side 1.5']);
});

test('the baseline goes before longer chains', async () => {
  const order = await orderAfterEdit(`${STUDY}\nbaseline: { pause: 0 }`);
  expect(order.slice(3, 5)).toEqual(['first 1.5', 'second 1.5']);
});
