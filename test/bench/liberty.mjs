// Binds a generated Liberty file, twice, and prints time and memory.
// After `npm run build`: node test/bench/liberty.mjs [MEGABYTES]
import { appendFileSync, mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { Digests } from '../../dist/cache/digests.js';
import { Views } from '../../dist/plugins/eda/study/views/views.js';

const row = '"0.0123456, 0.0234567, 0.0345678, 0.0456789, 0.0567891, 0.0678912, 0.0789123"';
const table = (name) => `        ${name} (t7x7) {
          index_1 (${row});
          index_2 (${row});
          values ( \\\n${Array(7).fill(`            ${row}`).join(', \\\n')} \\
          );
        }\n`;
const inputs = ['A', 'B', 'C', 'D'];
const arcs = inputs.map(
  (pin) => `      timing () {
        related_pin : "${pin}";\n${['cell_rise', 'cell_fall', 'rise_transition', 'fall_transition'].map(table).join('')}      }
      internal_power () {\n${['rise_power', 'fall_power'].map(table).join('')}      }\n`,
);
const cell = (index) => `  cell (gate${index}) {
    area : 4.2;
    pg_pin (VDD) { pg_type : primary_power; }
    pg_pin (VSS) { pg_type : primary_ground; }
${inputs.map((pin) => `    pin (${pin}) { direction : input; capacitance : 0.002; }\n`).join('')}    pin (Y) {
      direction : output;
      function : "A & B & C & D";\n${arcs.join('')}    }
  }\n`;

const folder = mkdtempSync(join(tmpdir(), 'nx-eda-bench-'));
try {
  const path = join(folder, 'big.lib');
  appendFileSync(path, 'library (big) {\n  time_unit : "1ns";\n');
  const count = (Number(process.argv[2] ?? 200) * 1e6) / cell(1000).length;
  for (let index = 0; index < count; index++) appendFileSync(path, cell(index));
  appendFileSync(path, '}\n');
  const megabytes = statSync(path).size / 1e6;
  // The digest of a file that was only just written is not remembered.
  await setTimeout(2100);

  const memo = new Map();
  const digestOf = (file) => new Digests(memo).file(file).digest;
  const sets = { big: { liberty: ['big.lib'] } };
  for (const label of ['first use', 'unchanged']) {
    const [start, cpu] = [performance.now(), process.cpuUsage()];
    const views = new Views({ study: 'bench', folder, sets, corners: {}, digestOf, memo, lock: 'write' });
    const { cells } = (await views.use('big', undefined)).liberty[0].library;
    const { user, system } = process.cpuUsage(cpu);
    const [wall, used] = [(performance.now() - start) / 1e3, (user + system) / 1e6];
    console.log(
      `${label}: ${megabytes.toFixed(0)} MB, ${cells.length} cells, ${wall.toFixed(3)} s wall, ${used.toFixed(3)} s CPU,`,
      `${(megabytes / used).toFixed(0)} MB per CPU second, peak ${(process.resourceUsage().maxRSS / 1024).toFixed(0)} MiB`,
    );
  }
} finally {
  rmSync(folder, { recursive: true });
}
