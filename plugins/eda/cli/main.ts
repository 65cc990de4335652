import { addAgentCommands } from './agent-program.js';
import type { ServeFlags } from './cache-commands.js';
import { addExperimentCommands } from './experiment-program.js';
import type { ExploreFlags } from './explore-command.js';
import { collect, command, program } from './program.js';
import type { QuestionFlags } from './question-commands.js';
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
    .option('--skip-remote-cache', 'neither read nor write the remote cache')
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

const questions = (): Promise<typeof import('./question-commands.js')> => import('./question-commands.js');

for (const ofAttempt of [
  command(
    'log <attempt|study>',
    'print what an attempt printed, following a running one',
    async (subject: string, flags: QuestionFlags) => (await questions()).logCommand(subject, flags),
  )
    .option('--no-follow', 'do not wait for its end')
    .option('--raw', 'print its bytes, control characters included'),
  command(
    'explain <attempt|study>',
    'say why attempts ran, and what a number came from',
    async (subject: string, flags: QuestionFlags) => (await questions()).explainCommand(subject, flags),
  )
    .option('--metric <name>', 'only this number, such as synth.area')
    .option('--against <experiment>', "compare the requests with those of another job's results or export"),
  command(
    'replay <attempt|study>',
    'run an attempt again from its record, and compare the bytes',
    async (subject: string, flags: QuestionFlags) => (await questions()).replayCommand(subject, flags),
  )
    .option('--isolation <kind>', 'auto, bubblewrap, none or container:DIGEST')
    .option('--backend <name>', 'where the tool runs'),
  command(
    'export <attempt|study>',
    "write a folder that reproduces an attempt, or holds a study's records",
    async (subject: string, flags: QuestionFlags) => (await questions()).exportCommand(subject, flags),
  )
    .option('--out <folder>', 'a new or empty folder')
    .option('--everything', 'also what is confidential or may hold a secret'),
]) {
  ofAttempt
    .option('--stage <name>', "the study's attempt at this stage")
    .option('--candidate <filter>', 'that of the candidate with this name, or with values such as rows=4', collect);
}
command(
  'diff <before> [after]',
  'say what changed between two experiments, and fail on a regression',
  async (before: string, after: string | undefined, flags: QuestionFlags) =>
    (await questions()).diffCommand(before, after, flags),
).option(
  '--tolerance <limit>',
  'how much worse a metric may get, such as synth.area=2%; or 2% for every objective',
  collect,
);
command(
  'report <experiment>',
  'make the page and every table again, from an exported study',
  async (experiment: string, flags: QuestionFlags) => (await questions()).reportCommand(experiment, flags),
).option('--out <folder>', 'where to write them');

addExperimentCommands();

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

const cacheCommands = (): Promise<typeof import('./cache-commands.js')> => import('./cache-commands.js');

command('serve-cache <folder>', 'serve a remote cache to nx-eda and Nx', async (folder: string, flags: ServeFlags) =>
  (await cacheCommands()).serveCacheCommand(folder, flags),
)
  .option('--host <address>', 'the address to listen on', '127.0.0.1')
  .option('--port <number>', 'the port to listen on, or 0 for any', '7420')
  .option('--max-size <size>', 'the largest entry', '8GiB');
command(
  'keygen <file>',
  'write a private key that signs cache entries, and print its public key',
  async (file: string, flags: { json?: boolean }) => (await cacheCommands()).keygenCommand(file, flags),
);

addAgentCommands();

// A reader such as `head` may leave early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
  process.exit();
});

await program.parseAsync();
