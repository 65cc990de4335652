// Times nx-eda and its peers in turn on the same work. docs/performance.md says what each suite needs.
// usage: npm run bench -- [SUITE…] [--runs=3]
import { readdirSync } from 'node:fs';
import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { removeFolders, Table } from './measure.mjs';

const { values, positionals } = parseArgs({
  options: { runs: { type: 'string', default: '3' } },
  allowPositionals: true,
});
const known = readdirSync(new URL('suites', import.meta.url)).map((name) => name.replace('.mjs', ''));
const unknown = positionals.find((name) => !known.includes(name));
if (unknown) throw new Error(`There is no suite ${unknown}. There are: ${known.join(', ')}.`);

console.log(`${cpus().length} x ${cpus()[0].model}, Node ${process.versions.node}.`);
console.log('Wall seconds, unless a line says otherwise: median, least to most, and the ratio to the first.');
for (const name of positionals.length > 0 ? positionals : known) {
  const table = new Table();
  console.log(`\n${name}`);
  try {
    await (await import(`./suites/${name}.mjs`)).default(table, Number(values.runs));
  } catch (error) {
    console.error(`  It did not finish: ${error.message}`);
    process.exitCode = 1;
  }
  table.print();
  await removeFolders();
}
