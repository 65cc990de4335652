import { z } from 'zod';
import { sourceOptions } from '../formats/sources.js';
import { verilogLiteral, wholeNumber } from '../formats/verilog-literal.js';
import { listOf, sortedEntries, type Scalar } from '../options.js';
import type { Context, Returned } from '../tool.js';
import { operand, requireMark } from './script.js';
import {
  checkParameters,
  END_TIME,
  flagsOption,
  holdsValue,
  readDesign,
  timescaleOption,
  type Design,
} from './simulation.js';

const MONITOR = 'nx_eda_monitor';

export const verilateOptions = z.strictObject({
  ...sourceOptions,
  timescale: timescaleOption,
  waive: listOf(z.string().regex(/^[A-Z][A-Z\d]*$/, 'expected the code of a warning, such as WIDTH')).default([]),
  flags: flagsOption,
});

type Options = z.infer<typeof verilateOptions>;

/** What to ignore among Verilator's warnings. */
export interface Foreign {
  /** Files that the designer did not write. */
  files: string[];
  /** Parameters whose width the monitor checks, without Verilator's false alarms. */
  parameters: string[];
}

/** -G reads a bare number as 32 bits wide, and ends a string at its first inner quote. */
function overrideLiteral(value: Scalar): string {
  const literal = verilogLiteral(value);
  if (/^\d+$/.test(literal)) return `'sd${literal}`;
  if (typeof value !== 'string' || wholeNumber(value) !== undefined || /^[\w ./+-]*$/.test(value)) return literal;
  const bytes = Buffer.from(value);
  return `${bytes.length * 8}'h${bytes.toString('hex')}`;
}

/** Bound into the top module: it checks the parameters during elaboration, and prints the time at the end. */
function monitor({ top, set }: Options, reportsTime: boolean): string {
  const entries = sortedEntries(set);
  const held = entries.map(([name, value], index) => `.HELD${index}(${holdsValue(name, value)})`);
  return [
    '`resetall',
    `module ${MONITOR} #(${entries.map((_, index) => `parameter bit HELD${index} = 1`).join(', ')}) ();`,
    '  timeunit 1s; timeprecision 1s;',
    ...entries.map(([name], index) => `  if (!HELD${index}) $error("nx-eda: cut ${name}");`),
    ...(reportsTime ? [`  final $display("${END_TIME}", $realtime);`] : []),
    'endmodule',
    `bind ${top} ${MONITOR} #(${held.join(', ')}) ${MONITOR}_0 ();`,
    '',
  ].join('\n');
}

/** The arguments and files that every run of Verilator over a design has. */
export function verilate(
  options: Options,
  context: Context,
  reportsTime: boolean,
): { words: string[]; files: Record<string, string>; design: Design; foreign: Foreign } {
  const { top, set, timescale, waive, flags } = options;
  const design = readDesign(options, context, true);
  const words = [
    // Without --assert, older versions drop assertions. An $error during elaboration is only a warning to all.
    ['--top-module', top, '--timescale', timescale, '--assert', '-Wno-fatal', '-Werror-USERERROR', '-Werror-USERFATAL'],
    waive.map((code) => `-Wno-${code}`),
    design.includeDirs.map((folder) => `-I${folder}`),
    Object.entries(design.defines).map(([name, text]) => `-D${name}=${text}`),
    sortedEntries(set).map(([name, value]) => `-G${name}=${overrideLiteral(value)}`),
    flags,
    [...design.files.filter((path) => !design.models.includes(path)), ...design.libraryModules].map(operand),
    [...design.models, ...design.libraryFiles].flatMap((path) => ['-v', operand(path)]),
    `${MONITOR}.sv`,
  ];
  return {
    words: words.flat(),
    files: { [`${MONITOR}.sv`]: monitor(options, reportsTime) },
    design,
    foreign: { files: [...design.models, `${MONITOR}.sv`], parameters: Object.keys(set) },
  };
}

export function checkVerilated(returned: Returned, error: RegExp): void {
  checkParameters(returned.log, /^%Error: Parameters from the command line were not found in the design: (.+)/m);
  requireMark(returned, 'done', error);
}

/** The log without the warnings that are none of the designer's making. */
export function ownWarnings(log: string, { files, parameters }: Foreign): string {
  const isForeign = (line: string): boolean => {
    const [, file = '', message = ''] = /^%Warning-\w+: (.+?):\d+:\d+: (.*)/.exec(line) ?? [];
    const [, parameter = ''] = /^Operator VAR '(.+?)' expects .* Initial value's CONST/.exec(message) ?? [];
    return files.includes(file) || parameters.includes(parameter);
  };
  return log
    .split('\n')
    .filter((line) => !isForeign(line))
    .join('\n');
}
