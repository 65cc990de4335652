import { z } from 'zod';
import { shebangOf } from '../formats/shebang.js';
import { readShell } from '../formats/shell.js';
import { defineTool, StageFailure, type Files, type ViewSet } from '../tool.js';

/** Any program, started by a bash script. */
export default defineTool({
  name: 'command',
  options: z.strictObject({
    run: z.string().min(1).describe('A bash script. It runs as written, under `set -euo pipefail`.'),
  }),
  verbatim: ['run'],
  mentions: ({ run }) => readShell(run).variables,

  translate({ run }, { files, needs, views }) {
    const { programs, error } = readShell(run);
    if (error) throw new StageFailure('invalid-request', `\`run\` is not valid bash: ${error}`);
    for (const { outputs } of needs) for (const path of outputs) files.add(path);
    return {
      command: ['bash', '-euo', 'pipefail', '-c', run],
      env: Object.fromEntries(views.flatMap((set) => viewVariables(set, files))),
      programs: ['bash'],
      optionalPrograms: programs.flatMap((program) => installedFor(program, files)),
    };
  },

  parse: () => ({}),
});

/** What must be installed to start this: the program itself, or the interpreter of a script among the stage's files. */
function installedFor(program: string, files: Files): string[] {
  if (program.startsWith('/') || !program.includes('/')) return [program];
  const shebang = files.kind(program) === 'file' ? shebangOf(files.text(program)) : undefined;
  return shebang ? [shebang.interpreter, ...(shebang.program ? [shebang.program] : [])] : [];
}

function viewVariables({ name, liberty, lef, verilog, upf }: ViewSet, files: Files): Array<[string, string]> {
  const kinds = { LIBERTY: liberty.map(({ path }) => path), LEF: lef, VERILOG: verilog, UPF: upf };
  const prefix = `VIEW_${name.toUpperCase().replace(/\W/g, '_')}`;
  return Object.entries(kinds)
    .filter(([, paths]) => paths.length > 0)
    .map(([kind, paths]) => [`${prefix}_${kind}`, paths.flatMap((path) => files.add(path)).join(' ')]);
}
