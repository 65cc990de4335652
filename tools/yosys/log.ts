import { firstError, lastLine, unrecognisedWarnings } from '../shared/log.js';
import { StageFailure, type FailureOutcome, type Reading, type Returned } from '../tool.js';

const ERROR = /^(?:.*:\d+: )?ERROR: /;
const WARNING = /^(?:.*:\d[\d.-]*: )?Warning: /;

/** Warnings that ordinary designs and libraries cause, and that say nothing against the result. */
const HARMLESS = [
  /Replacing memory \S+ with list of registers/,
  /Replacing floating point parameter/,
  /Yosys has only limited support for tri-state logic/,
  /Found unsupported expression .* in pin attribute of cell/,
  /Malformed liberty file - cannot find pin .* skipping/,
  /Selection "\S+" didn't match any/,
  /Encountered `translate_off' comment/,
  /Encountered `(?:full|parallel)_case' comment/,
];

const CAUSES: Array<[pattern: RegExp, outcome: FailureOutcome, explain: (...names: string[]) => string]> = [
  [
    /Module `\\(\S+)' referenced in module `\\nx_eda_top'/,
    'setup-failure',
    (top) => `the sources have no module "${top}" to be the top`,
  ],
  [
    /Module `\\(\S+)' referenced in module `\S*?\\([^\\']+)\S*' in cell `\\?(\S+)' is not part/,
    'setup-failure',
    (module, parent, cell) => `no source or view set has the module "${module}" (instance ${cell} in ${parent})`,
  ],
  [
    /Can't find object for defparam `\\?(\S+?)`|does not have a parameter named '(\S+)'/,
    'setup-failure',
    (one, other) => `a module has no parameter "${one ?? other}" that can be set`,
  ],
  [
    /Wire (.+) is used but has no driver/,
    'tool-failure',
    (wire) => `nothing drives the wire ${wire.replaceAll('\\', '')}; is its name misspelt?`,
  ],
  [/Can ?not open file .* for \\?\$readmem/, 'setup-failure', () => 'a $readmem file is missing; add it to `inputs`'],
  [/defparam contains non-constant/, 'setup-failure', () => 'a local parameter cannot be set'],
  [/No top module found/, 'setup-failure', () => 'the top module is empty, or a black box'],
  [
    /cannot be legalized: (.+) are not supported/,
    'setup-failure',
    (kind) =>
      `no flip-flop or latch of the library fits the design's ${kind}; change the RTL, or map them with \`techmap\``,
  ],
  [
    /Can't open ABC output file|ABC script did not complete|ABC: execution of command|ABC failed/,
    'tool-failure',
    () => 'ABC could not map the logic; check that the libraries have usable two-input gates',
  ],
  [/Can't open include file/, 'setup-failure', () => 'an included file is missing; name its folder in `includes`'],
];

export function yosysVersion(log: string): string | undefined {
  return /^\s*\|?\s*Yosys (\d+\.\d+\S*)/m.exec(log)?.[1];
}

export function yosysError(log: string): string | undefined {
  return firstError(log, ERROR);
}

/** Throws unless Yosys came to the end of its script. */
export function checkEnded({ exitCode, log }: Returned): void {
  const error = yosysError(log);
  if (error !== undefined) {
    for (const [pattern, outcome, explain] of CAUSES) {
      const names = pattern.exec(error)?.slice(1);
      if (names) throw new StageFailure(outcome, names.length > 0 ? explain(...names) : `${explain()}: ${error}`);
    }
    throw new StageFailure('tool-failure', error);
  }
  if (/^End of script\./m.test(log)) return;
  if (exitCode === 0) throw new StageFailure('incomplete', 'the log ends before the end of the Yosys script');
  throw new StageFailure('tool-failure', `Yosys exited with ${exitCode}: ${lastLine(log)}`);
}

export function readLog(log: string): Pick<Reading, 'warnings' | 'version'> {
  return { warnings: unrecognisedWarnings(log, WARNING, HARMLESS), version: yosysVersion(log) };
}
