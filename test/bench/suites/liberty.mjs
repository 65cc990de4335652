// Binds a generated Liberty file of 200 MB.
import { appendFileSync, statSync } from 'node:fs';
import { COMMAND, Eda, letFilesSettle } from '../eda.mjs';

const row = '"0.0123456, 0.0234567, 0.0345678, 0.0456789, 0.0567891, 0.0678912, 0.0789123"';
const lookup = (name) => `        ${name} (t7x7) {
          index_1 (${row});
          index_2 (${row});
          values ( \\\n${Array(7).fill(`            ${row}`).join(', \\\n')} \\
          );
        }\n`;
const inputs = ['A', 'B', 'C', 'D'];
const arcs = inputs.map(
  (pin) => `      timing () {
        related_pin : "${pin}";\n${['cell_rise', 'cell_fall', 'rise_transition', 'fall_transition'].map(lookup).join('')}      }
      internal_power () {\n${['rise_power', 'fall_power'].map(lookup).join('')}      }\n`,
);
const cell = (index) => `  cell (gate${index}) {
    area : 4.2;
    pg_pin (VDD) { pg_type : primary_power; }
    pg_pin (VSS) { pg_type : primary_ground; }
${inputs.map((pin) => `    pin (${pin}) { direction : input; capacitance : 0.002; }\n`).join('')}    pin (Y) {
      direction : output;
      function : "A & B & C & D";\n${arcs.join('')}    }
  }\n`;

export default async function (table, runs) {
  const study = 'views: { big: { liberty: big.lib } }\nstages: { one: { tool: command, run: "true", views: [big] } }';
  const eda = new Eda(study, { 'studies/study/big.lib': 'library (big) {\n  time_unit : "1ns";\n' });
  const path = eda.path('studies/study/big.lib');
  for (let index = 0; statSync(path).size < 200e6; index++) appendFileSync(path, cell(index));
  appendFileSync(path, '}\n');
  await letFilesSettle();
  for (let run = 0; run < runs; run++) {
    eda.forget();
    const first = await eda.run([COMMAND, 'bind', 'study'], { watchMemory: true });
    table.add('nx-eda bind, 200 MB', 'first use', first);
    table.add('nx-eda bind, 200 MB', 'unchanged', await eda.command('bind', 'study'));
    table.add('The same, MB', 'first use', first.megabytes);
  }
}
