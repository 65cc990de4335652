import type { Command } from 'commander';
import { collect, command, program } from './program.js';

type Commands = typeof import('./experiment-commands.js');

export function addExperimentCommands(): void {
  const group = program.command('experiment').description('freeze a study, and evaluate proposals against it');
  const add = (usage: string, description: string): Command =>
    command(
      usage,
      description,
      async (...given: unknown[]) => {
        const name = `${usage.split(' ')[0]}Command` as keyof Commands;
        return ((await import('./experiment-commands.js'))[name] as (...all: unknown[]) => Promise<number>)(...given);
      },
      group,
    );
  const reaching = (one: Command): Command =>
    one.option('--stage <name>', 'the stage to reach').option('--fidelity <label>', 'or its fidelity');
  const proposing = (one: Command): Command =>
    reaching(one)
      .option('--set <name=value>', 'values of parameters, such as rows=4,buffer=3MiB', collect)
      .option('--patch <file>', 'a unified diff; - is the standard input')
      .option('--proposals <file>', 'instead, a list of proposals in JSON or YAML');
  const waiting = (one: Command): Command => one.option('--wait', 'run the tools here, and print the results');
  const paging = (one: Command): Command =>
    one.option('--offset <count>', 'how many to skip').option('--limit <count>', 'the most to print');

  add('create <study>', 'freeze a study with its capabilities, policy and budget')
    .option('--goal <text>', 'what it is for')
    .option('--stage <name>', 'a stage that proposals may reach', collect)
    .option('--parameter <name>', 'a parameter that proposals may vary', collect)
    .option('--file <pattern>', "files that a patch may touch, from the study's folder", collect)
    .option('--attempts <count>', 'a budget of attempts')
    .option('--wall <time>', 'a budget of tool time, such as 2h')
    .option('--branch <name>', 'the branch that commit moves')
    .option('--spec <file>', 'all of this and more, in JSON or YAML');
  add('list', 'list the experiments of this workspace');
  add('describe <experiment>', 'say what a proposal may do');
  add('read <experiment> <path>', 'print a permitted file as frozen').option('--candidate <id>', 'as this one has it');
  proposing(add('cost <experiment>', 'say what proposals would run'));
  waiting(proposing(add('submit <experiment>', 'propose candidates'))).option('--key <text>', 'an idempotency key');
  waiting(reaching(add('promote <experiment> <candidates...>', 'send candidates further, or try them again')));
  add('wait <experiment> [candidates...]', 'take up unfinished candidates, and wait for them')
    .option('--timeout <time>', 'such as 30s; the work goes on after it')
    .option('--limit <count>', 'the most to print');
  paging(add('query <experiment>', 'list candidates with their results'))
    .option('--state <name>', 'only those in this state', collect)
    .option('--feasible', 'only those without a failure or violation')
    .option('--where <condition>', 'such as "synth.area < 1mm2"', collect)
    .option('--sort <expression>', 'such as synth.area')
    .option('--descending', 'largest first');
  add('show <experiment> <candidate>', "print one candidate's results and history");
  paging(add('front <experiment>', 'list the best trade-offs'));
  add('cancel <experiment> [candidates...]', 'stop candidates, by default all');
  add('select <experiment> [candidate]', 'select the winner, or one on the front');
  add('commit <experiment> [candidate]', 'move the branch to a commit of the selected candidate')
    .option('--expected-head <commit>', 'refuse unless it was verified on this commit')
    .option('--message <text>', 'the subject line');
  waiting(add('rebase <experiment> [candidate]', "propose a candidate's changes on the branch's present head"));
  add('remove <experiment>', 'free its frozen files and forget its candidates; the records stay');
  add('work <experiment>', 'evaluate unfinished candidates here, and print nothing');
}
