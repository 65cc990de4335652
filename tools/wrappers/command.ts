import { z } from 'zod';
import { readShell } from '../formats/shell.js';
import { declareSurroundings, installedFor } from '../shared/commands.js';
import { defineTool, StageFailure } from '../tool.js';

/** Any program, started by a bash script. */
export default defineTool({
  name: 'command',
  options: z.strictObject({
    run: z.string().min(1).describe('A bash script. It runs as written, under `set -euo pipefail`.'),
  }),
  verbatim: ['run'],
  mentions: ({ run }) => readShell(run).variables,

  translate({ run }, context) {
    const { programs, error } = readShell(run);
    if (error) throw new StageFailure('invalid-request', `\`run\` is not valid bash: ${error}`);
    return {
      command: ['bash', '-euo', 'pipefail', '-c', run],
      env: declareSurroundings(context),
      programs: ['bash'],
      optionalPrograms: programs.flatMap((program) => installedFor(program, context.files)),
    };
  },

  parse: () => ({}),
});
