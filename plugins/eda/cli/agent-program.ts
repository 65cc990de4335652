import type { EvaluationFlags } from './evaluation-commands.js';
import type { McpFlags } from './mcp-command.js';
import { collect, command, program } from './program.js';

const evaluation = (): Promise<typeof import('./evaluation-commands.js')> => import('./evaluation-commands.js');

export function addAgentCommands(): void {
  command('mcp', 'serve experiments to agents over the Model Context Protocol', async (flags: McpFlags) =>
    (await import('./mcp-command.js')).mcpCommand(flags),
  )
    .option('--experiment <id>', 'serve only this experiment, and let nobody create another')
    .option('--http <port>', 'serve Streamable HTTP on this port (0: any), and not stdio')
    .option('--host <address>', 'the address to listen on (default: 127.0.0.1)')
    .option('--allow-host <name>', 'another name by which clients reach the server', collect);

  const group = program.command('evaluation').description('measure an agent on design tasks');
  command(
    'run [command...]',
    'let an agent work on the tasks, and keep a trace of each run',
    async (words: string[], flags: EvaluationFlags) => (await evaluation()).runCommand(words, flags),
    group,
  )
    .requiredOption('--batch <name>', 'the batch that these runs belong to')
    .option('--agent <name>', 'the name of the agent that the command starts')
    .option('--scripted <answer>', 'in place of an agent, hand in a stored answer: solution, wrong or idle')
    .option('--surface <name>', 'study or naive (default: both)', collect)
    .option('--task <name>', 'only this task', collect)
    .option('--runs <count>', 'runs of each task on each surface (default: 1)')
    .option('--timeout <time>', 'the time that an agent has for a run (default: 20min)');
  command(
    'tables',
    'rebuild the tables from traces',
    async (flags: EvaluationFlags) => (await evaluation()).tablesCommand(flags),
    group,
  ).option('--batch <name>', 'only this batch', collect);
  command(
    'quarantine <batch> <reason>',
    'keep a batch out of the tables',
    async (batch: string, reason: string, flags: EvaluationFlags) =>
      (await evaluation()).quarantineCommand(batch, reason, flags),
    group,
  );
  for (const one of group.commands) one.option('--traces <folder>', 'where traces are kept', 'traces');
}
