import { z } from 'zod';
import { sourceOptions } from '../formats/sources.js';
import { verilogLiteral } from '../formats/verilog-literal.js';
import { seedOption, sortedEntries } from '../options.js';
import type { Context, Reading, Returned } from '../tool.js';
import { unrecognisedWarnings } from './log.js';
import { mark, operand, requireMark, shellLine } from './script.js';
import {
  checkDataFiles,
  checkParameters,
  END_TIME,
  failedChecks,
  flagsOption,
  holdsValue,
  plusargsOption,
  readDesign,
  timescaleOption,
} from './simulation.js';

const MONITOR = 'nx_eda_monitor';
const DEFAULTS = 'nx_eda_defaults.f';
export const COMPILED = 'nx_eda_design.vvp';

const CHECK_ONLY = 'nx_eda_check_only';
/** A line of a script that checks the parameters, for a run that may end before the design's first event. */
export const CHECK_PARAMETERS = `{ vvp -N ${COMPILED} +${CHECK_ONLY} 2>&1 || true; } | { ! grep -F 'nx-eda: cut'; }`;

const FAILED = /(?:ERROR|FATAL): .+?:\d+: /;
const UNREAD = /(?:ERROR|WARNING): .*(?:\$readmem[bh]\b(?!.*(?:Not enough|inconsistency))|invalid file descriptor)/;
const WARNING = /(?:^|: )(?:warning|sorry):|^(?:WARNING|VCD warning):/;
const KNOWN = [
  /Found both default and .*timescale/,
  /\$readmem[bh].*(?:Not enough words|Standard inconsistency)/,
  /@\* is sensitive to all/,
  /constant selects in always_\* processes/,
  /Unsupported argument type \(vpiPackage\)/,
];

export const icarusOptions = z.strictObject({
  ...sourceOptions,
  timescale: timescaleOption,
  flags: flagsOption,
  plusargs: plusargsOption,
  seed: seedOption,
});

type Options = z.infer<typeof icarusOptions>;

/** A second top module, for what Icarus does not do or tell by itself. */
function monitor({ top, set, seed }: Options, reportsIdle: boolean): string {
  // Nothing seeds a bare $random, so each seed starts at another place in its one sequence.
  const skipped = ((seed - 1) * 9973) % 1_000_003;
  const checks = sortedEntries(set).map(([name, value]) => {
    const isCut = `(${holdsValue(`${top}.${name}`, value)}) !== 1'b1`;
    return `    if (${isCut}) begin $display("nx-eda: cut ${name}"); $finish; end`;
  });
  return [
    '`resetall',
    '`timescale 1s/1s',
    '`begin_keywords "1800-2012"',
    `module ${MONITOR};`,
    '  integer seed, drawn;',
    '  initial begin',
    `    seed = ${seed};`,
    '    drawn = $urandom(seed);',
    `    repeat (${skipped}) drawn = $random;`,
    ...checks,
    `    if ($test$plusargs("${CHECK_ONLY}")) $finish;`,
    '  end',
    // The end of time comes only when no other event is left.
    ...(reportsIdle ? [`  initial #(~64'd0) $display("nx-eda: idle");`] : []),
    `  final $display("${END_TIME}", $realtime);`,
    'endmodule',
    '`end_keywords',
    '',
  ].join('\n');
}

/** The lines of a script that compile the design to `COMPILED`, and the files that they need. */
export function compileDesign(
  options: Options,
  context: Context,
  reportsIdle: boolean,
): { lines: string[]; files: Record<string, string> } {
  const { top, set, flags, timescale } = options;
  const design = readDesign(options, context);
  const words = [
    ['iverilog', '-g2012', '-c', DEFAULTS, '-o', COMPILED, '-s', MONITOR, '-s', top],
    design.includeDirs.map((folder) => `-I${folder}`),
    Object.entries(design.defines).map(([name, text]) => `-D${name}=${text}`),
    sortedEntries(set).map(([name, value]) => `-P${top}.${name}=${verilogLiteral(value)}`),
    flags,
    [...design.files, ...design.libraryModules].map(operand),
    design.libraryFiles.flatMap((path) => ['-l', path]),
    `${MONITOR}.v`,
  ];
  return {
    lines: ['vvp -V 2>&1 | sed -n 1p', shellLine(...words.flat()), mark('compiled')],
    files: { [DEFAULTS]: `+timescale+${timescale}\n`, [`${MONITOR}.v`]: monitor(options, reportsIdle) },
  };
}

export function checkCompiled(returned: Returned): void {
  checkParameters(returned.log, /^:0: \w+: (?:parameter|Cannot override localparam) `?([\w$]+)/m);
  requireMark(returned, 'compiled', /\berror\b|sorry:|not found/i);
}

/** What any log of `vvp` says. */
export function readIcarusLog(log: string): Reading {
  checkDataFiles(log, UNREAD);
  return {
    ...failedChecks(log, FAILED),
    warnings: unrecognisedWarnings(log, WARNING, KNOWN),
    version: /^Icarus Verilog (?:runtime )?version (\S+)/m.exec(log)?.[1],
  };
}
