import { shebangOf } from '../formats/shebang.js';
import type { Context, Files, ViewSet } from '../tool.js';

/** Declares all outputs of the needed stages and all views, and returns the variables that name the views. */
export function declareSurroundings({ files, needs, views }: Context): Record<string, string> {
  for (const { outputs } of needs) for (const path of outputs) files.add(path);
  return Object.fromEntries(views.flatMap((set) => viewVariables(set, files)));
}

/** What must be installed to start this: the program itself, or the interpreter of a script among the stage's files. */
export function installedFor(program: string, files: Files): string[] {
  if (program.startsWith('/') || !program.includes('/')) return [program];
  const shebang = files.kind(program) === 'file' ? shebangOf(files.peek(program)) : undefined;
  // A binary of this name may be left over from a build by hand, and the stage may be about to make its own.
  if (!shebang) return [];
  files.add(program);
  return [shebang.interpreter, ...(shebang.program ? [shebang.program] : [])];
}

function viewVariables({ name, liberty, lef, verilog, upf }: ViewSet, files: Files): Array<[string, string]> {
  const kinds = { LIBERTY: liberty.map(({ path }) => path), LEF: lef, VERILOG: verilog, UPF: upf };
  const prefix = `VIEW_${name.toUpperCase().replace(/\W/g, '_')}`;
  return Object.entries(kinds)
    .filter(([, paths]) => paths.length > 0)
    .map(([kind, paths]) => [`${prefix}_${kind}`, paths.flatMap((path) => files.add(path)).join(' ')]);
}
