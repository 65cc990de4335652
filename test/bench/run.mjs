// Times nx-eda and its peers in turn on the same work. docs/performance.md describes the suites.
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { cpus } from 'node:os';
import { Argument, program } from 'commander';
import { removeFolders, Table } from './measure.mjs';

const suites = readdirSync(new URL('suites', import.meta.url)).map((name) => name.replace('.mjs', ''));
program
  .name('npm run bench --')
  .addArgument(new Argument('[suites...]').choices(suites).default(suites, 'all'))
  .option('--runs <count>', 'how often each is measured', Number, 3)
  .parse();
const { runs } = program.opts();
if (!Number.isInteger(runs) || runs < 1) program.error('error: --runs takes a whole number from 1');

for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => removeFolders().finally(() => process.exit(1)));

console.log(`${cpus().length} x ${cpus()[0].model}, Node ${process.versions.node}.`);
console.log('Wall seconds, unless a line says otherwise: median, least to most, and the ratio to the first.');
for (const name of program.processedArgs[0]) {
  const [suite, table] = [await import(`./suites/${name}.mjs`), new Table()];
  console.log(`\n${name}`);
  try {
    const missing = ['bwrap', ...(suite.needs ?? [])].filter(
      (needed) => spawnSync('sh', ['-c', 'command -v "$0"', needed]).status !== 0,
    );
    if (missing.length > 0) throw new Error(`it needs ${missing.join(', ')}`);
    await suite.default(table, runs);
  } catch (error) {
    console.error(`  It did not finish: ${error.message}`);
    process.exitCode = 1;
  }
  table.print();
  await removeFolders();
}
