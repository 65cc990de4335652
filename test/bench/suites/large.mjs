// 30,000 trivial tasks, run once and then asked for again.
import { chains, chainStudy } from '../eda.mjs';
import { Bazel, BAZEL } from '../peers.mjs';

export const needs = [BAZEL];

const CANDIDATES = 10_000;
const SERVER = 'Bazel with its server up';

export default async function (table, runs) {
  const [eda, bazel] = [chains(CANDIDATES), new Bazel(CANDIDATES)];
  const [all, idle, changed] = ['30,000 tasks, all run', '30,000, nothing to do', '30,000, one candidate changed'];
  const memory = '30,000, nothing to do, MB';

  table.add(all, 'nx run', await eda.screen('nx run', 3 * CANDIDATES));
  for (let run = 1; run <= runs; run++) {
    eda.write({ 'studies/study/study.yaml': chainStudy(1 + run, CANDIDATES + run) });
    table.add(changed, 'nx run', await eda.screen('nx run', 3));
    // The first run after a change also writes the results anew, since nothing in them is `executed` any more.
    table.add(`${idle}, first time after a change`, 'nx run', await eda.screen('nx run', 0));
    table.add(idle, 'nx run', await eda.screen('nx run', 0));
    table.add(idle, 'nx-eda screen', await eda.screen('nx-eda', 0));
  }
  for (const through of ['nx run', 'nx-eda'])
    table.add(memory, through, (await eda.screen(through, 0, { watchMemory: true })).megabytes);

  table.add(all, 'Bazel', await bazel.build());
  for (let run = 1; run <= runs; run++) {
    bazel.use(1 + run, CANDIDATES + run);
    table.add(changed, SERVER, await bazel.build());
    table.add(`${idle}, first time after a change`, SERVER, await bazel.build());
    table.add(idle, SERVER, await bazel.build());
  }
  table.add(memory, SERVER, await bazel.serverMegabytes());
}
