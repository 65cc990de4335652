import type { ExploreFlags } from './explore-command.js';
import { collect, command, program } from './program.js';
import type { StudyFlags } from './study-commands.js';
import type { UpkeepFlags } from './upkeep-commands.js';

const studyCommands = (): Promise<typeof import('./study-commands.js')> => import('./study-commands.js');

for (const narrowable of [
  command('screen <study>', 'send all candidates through all stages', async (study: string, flags: StudyFlags) =>
    (await studyCommands()).screenCommand(study, flags),
  ),
  command(
    'plan <study>',
    'say what would run, why, and what it should cost',
    async (study: string, flags: StudyFlags) => (await studyCommands()).planCommand(study, flags),
  ),
]) {
  narrowable
    .option('--stage <name>', 'go only up to this stage')
    .option('--candidate <filter>', 'only the candidates with this name, or with values such as rows=4', collect)
    .option('--rerun <stage>', "supersede this stage's returns with new attempts", collect)
    .option('--jobs <count>', 'how many tools run at once')
    .option('--isolation <kind>', 'auto, bubblewrap, none or container:DIGEST')
    .option('--backend <name>', 'where tools run: local or slurm');
}

command(
  'explore <study>',
  'spend a budget on the most promising candidates of a large space',
  async (study: string, flags: ExploreFlags) => (await import('./explore-command.js')).exploreCommand(study, flags),
)
  .option('--budget <count>', 'distinct requests of each tool stage, or of one as in synth=40', collect)
  .option('--strategy <name>', 'guided or random')
  .option('--seed <number>', 'the same seed gives the same candidates')
  .option('--batch <count>', 'how many candidates are chosen at once')
  .option('--jobs <count>', 'how many tools run at once')
  .option('--isolation <kind>', 'auto, bubblewrap, none or container:DIGEST')
  .option('--backend <name>', 'where tools run');

command(
  'bind <study>',
  'check the view sets and pin their digests in views.lock',
  async (study: string, flags: StudyFlags) => (await studyCommands()).bindCommand(study, flags),
);

const upkeepCommands = (): Promise<typeof import('./upkeep-commands.js')> => import('./upkeep-commands.js');

command('status', 'show the running attempts and the seats that they hold', async (flags: UpkeepFlags) =>
  (await upkeepCommands()).statusCommand(flags),
);
command('doctor', 'check the sandbox, tools, seats and cache', async (flags: UpkeepFlags) =>
  (await upkeepCommands()).doctorCommand(flags),
);
command('verify', 'look for altered or removed records and corrupt blobs', async (flags: UpkeepFlags) =>
  (await upkeepCommands()).verifyCommand(flags),
);
command('gc', 'free blobs, least recently used first, and keep the records', async (flags: UpkeepFlags) =>
  (await upkeepCommands()).gcCommand(flags),
)
  .option('--max-size <size>', 'free until blobs and images take no more than this, such as 20GiB')
  .option('--max-age <time>', 'free what has not been used for this long, such as 30d');

// A reader such as `head` may leave early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
  process.exit();
});

await program.parseAsync();
