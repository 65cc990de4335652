import { collect, command, program } from './program.js';
import type { StudyFlags } from './study-commands.js';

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
    .option('--backend <name>', 'where tools run');
}

command(
  'bind <study>',
  'check the view sets and pin their digests in views.lock',
  async (study: string, flags: StudyFlags) => (await studyCommands()).bindCommand(study, flags),
);

// A reader such as `head` may leave early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
  process.exit();
});

await program.parseAsync();
