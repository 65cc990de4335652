import { posix } from 'node:path';
import { readSources, type SourceOptions, type Sources } from '../formats/sources.js';
import { StageFailure, type Context, type Returned } from '../tool.js';
import { checkParameters, expectedParameters, overrides, type Expected } from './parameters.js';
import { isPlainWord, quotePath, type Script } from './script.js';

export interface DesignOptions extends SourceOptions {
  top: string;
}

export interface ReadAs {
  /** Defines FORMAL instead of SYNTHESIS. */
  formal?: boolean;
  /** Lines that load cells and macros, which the design may instantiate. */
  cells?: readonly string[];
  /** Starts the names of the generated files, where one script reads two designs. */
  label?: string;
}

export interface DesignFacts {
  top: string;
  dump: string;
  parameters: Expected[];
}

/** Yosys 0.23 takes it for the end of the file, and later versions for a syntax error. */
const BYTE_ORDER_MARK = '\uFEFF';

/**
 * Reads the sources, sets the parameters, and leaves the elaborated hierarchy below a module named `top`.
 * Pass `facts` to `checkDesign` afterwards.
 */
export function readDesign(
  options: DesignOptions,
  context: Context,
  { formal = false, cells = [], label = 'design' }: ReadAs = {},
): Script & { facts: DesignFacts } {
  const { top, set = {} } = options;
  const sources = readSources(options, context);
  const [prelude, dump] = [`${label}.prelude.v`, `${label}.parameters.il`];
  const read = ['read_verilog -sv -defer', ...(formal ? ['-formal'] : []), ...includeFlags(sources, label, context)];
  const copies: Record<string, string> = {};
  const readable = (path: string): string => {
    const text = context.files.text(path, { keepMark: true });
    if (!text.startsWith(BYTE_ORDER_MARK)) return quotePath(path);
    const copy = `${label}.${Object.keys(copies).length}.${posix.basename(path)}`;
    copies[copy] = text.slice(1);
    return quotePath(copy);
  };
  const marked = sources.included.find((path) =>
    context.files.text(path, { keepMark: true }).startsWith(BYTE_ORDER_MARK),
  );
  if (marked) {
    throw new StageFailure('invalid-request', `Yosys cannot include ${marked}: save it without a byte order mark`);
  }
  const compiled = [prelude, ...sources.files.map(readable)];
  const libraries = [...sources.libraryFiles, ...sources.libraryModules].map(readable);
  // Macros and values stand in a Verilog file, where no character of theirs means anything to the script.
  const macros = Object.entries(sources.defines).map(([name, text]) => `\`define ${name} ${text}\n`);
  return {
    lines: [
      ...compiled.map((path) => [...read, path].join(' ')),
      ...libraries.map((path) => [...read, '-nooverwrite', path].join(' ')),
      ...cells,
      'hierarchy -check -top nx_eda_top',
      'setattr -mod -set top 1 nx_eda_top/dut %M',
      'delete nx_eda_top',
      `rename -top ${top}`,
      `dump -m -o ${dump} ${top}/x:*`,
      'proc',
      // Generated names hold line numbers, and later passes work in the order of names: a comment would change the result.
      'rename -hide w:*$func$*',
      'rename -enumerate -pattern $n%',
    ],
    files: {
      ...copies,
      [prelude]: `module nx_eda_top;\n  ${top} ${overrides(set)}dut ();\nendmodule\n${macros.join('')}`,
    },
    reports: [dump],
    facts: { top, dump, parameters: expectedParameters(set) },
  };
}

/** Flattens the design, and stops at a wire that is used but has no driver, or two. Yosys would only warn. */
export const FLATTEN_AND_CHECK: Script = {
  lines: [
    'flatten',
    'tribuf -logic',
    'opt_expr -keepdc',
    'opt_clean',
    'logger -werror "is used but has no driver|ultiple conflicting drivers|Drivers conflicting"',
    'check',
  ],
};

/** Throws unless each parameter took the value that was asked for. Call `checkEnded` first. */
export function checkDesign(returned: Returned, { top, dump, parameters }: DesignFacts): void {
  if (parameters.length > 0) checkParameters(returned.text(dump), top, parameters);
}

/** `-I` takes no quotes, so the headers of a folder with an awkward name are also placed under a plain one. */
function includeFlags({ includeDirs, included }: Sources, label: string, { files }: Context): string[] {
  return includeDirs.map((folder, index) => {
    if (isPlainWord(folder)) return `-I${folder}`;
    const alias = `${label}.include${index}`;
    for (const header of included.filter((path) => path.startsWith(posix.join(folder, '/')))) {
      files.add({ from: header, as: posix.join(alias, posix.relative(folder, header)) });
    }
    return `-I${alias}`;
  });
}
