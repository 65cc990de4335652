// A formula gate that stops all but 100 candidates.
import { Eda } from '../eda.mjs';

const study = (rows) => `parameters:
  rows: { range: [1, ${rows}] }
  cols: { range: [1, 100] }
stages:
  estimate:
    tool: formula
    metrics:
      area: { value: 0.011 * rows * cols + 2 * rows, unit: mm2 }
  run:
    tool: command
    when: [estimate.area <= 3.1mm2]
    run: echo $rows $cols > out
    outputs: [out]
objectives: { minimize: [estimate.area] }
`;

export default async function (table, runs) {
  for (const rows of [1, 100, 1_000]) {
    const eda = new Eda(study(rows));
    const who = `${(100 * rows).toLocaleString('en')} candidates`;
    for (let run = 0; run < runs; run++) {
      eda.forget();
      table.add('100 survivors of a gate, nx run', who, await eda.screen('nx run', 100));
    }
    eda.forget();
    table.add('The same, MB', who, (await eda.screen('nx run', 100, { watchMemory: true })).megabytes);
  }
}
