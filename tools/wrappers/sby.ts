import { z } from 'zod';
import { sourceOptions } from '../formats/sources.js';
import { firstError, lastLine, unrecognisedWarnings } from '../shared/log.js';
import { defineTool, StageFailure, type Reading, type Returned } from '../tool.js';
import { cellModels } from '../yosys/cells.js';
import { checkDesign, FLATTEN_AND_CHECK, readDesign, type DesignFacts } from '../yosys/front-end.js';
import { checkEnded, readLog } from '../yosys/log.js';
import { solverOptions } from '../yosys/options.js';
import { checkOneClock, DEFAULT_DEPTH, toSteps } from '../yosys/sat.js';
import { ABC_PROGRAMS, runScript } from '../yosys/script.js';

const [JOB, DESIGN, FOLDER, ASSUMPTIONS] = ['nx-eda.sby', 'nx-eda-design.il', 'sby-work', 'assumptions.txt'];
/** What is read of SymbiYosys's work folder. */
const EVIDENCE = ['config.sby', 'logfile.txt', 'model/design_prep.il'] as const;
const SOLVERS = { z3: 'z3', yices: 'yices-smt2', boolector: 'boolector', bitwuzla: 'bitwuzla', cvc5: 'cvc5' };
const CONTRADICTION = 'no trace satisfies the assumptions, so they would prove anything';

const schema = z
  .strictObject({
    ...sourceOptions,
    ...solverOptions,
    mode: z.enum(['prove', 'bmc', 'cover']).default('prove'),
    engine: z.enum(['smtbmc', 'pdr']).default('smtbmc'),
    solver: z.enum(Object.keys(SOLVERS) as Array<keyof typeof SOLVERS>).default('z3'),
  })
  .refine(({ engine, mode }) => engine !== 'pdr' || mode === 'prove', {
    path: ['engine'],
    error: 'pdr is an engine of mode prove only',
  });

type Options = z.infer<typeof schema>;

interface Facts {
  design: DesignFacts;
  clocks: readonly string[];
  pdr: boolean;
}

function job({
  mode,
  depth = DEFAULT_DEPTH,
  engine,
  solver,
  multiclock,
  solver_timeout: seconds,
  top,
}: Options): string {
  return [
    '[options]',
    `mode ${mode}`,
    `depth ${depth}`,
    `multiclock ${multiclock ? 'on' : 'off'}`,
    ...(seconds ? [`timeout ${seconds}`] : []),
    ...(engine === 'pdr' ? [`aigsmt ${solver}`, '[engines]', 'abc pdr'] : ['[engines]', `smtbmc ${solver}`]),
    '[script]',
    `read_rtlil ${DESIGN}`,
    `prep -top ${top}`,
    '[files]',
    `${DESIGN}\n`,
  ].join('\n');
}

function checkErrors(log: string): void {
  if (/Status: PREUNSAT/.test(log)) throw new StageFailure('setup-failure', CONTRADICTION);
  const absent = firstError(log, /not found in path|COMMAND NOT FOUND|ModuleNotFoundError/i);
  if (absent) throw new StageFailure('setup-failure', `SymbiYosys lacks a program or module: ${absent}`);
  if (/DONE \(ERROR/.test(log)) {
    const error = firstError(log, /ERROR: /)?.replace(/^SBY +[\d:]+ \[[^\]]*\] /, '');
    throw new StageFailure('tool-failure', `SymbiYosys: ${error ?? lastLine(log)}`);
  }
}

/** The status in the log decides: with `expect`, the exit code is 0 for a failure too. */
function readFolder(returned: Returned, prefix: string): Reading {
  const log = returned.text(`${prefix}logfile.txt`);
  checkErrors(log);
  const status = /\] DONE \((PASS|FAIL|UNKNOWN|TIMEOUT), rc=/.exec(log)?.[1];
  if (!status) throw new StageFailure('incomplete', `SymbiYosys did not finish: ${lastLine(log)}`);
  if (status === 'TIMEOUT') return { formal: { result: 'unknown' } };

  const config = returned.text(`${prefix}config.sby`);
  const setting = (name: string): string | undefined => new RegExp(`^\\s*${name}\\s+(\\w+)`, 'm').exec(config)?.[1];
  const [mode, bound] = [setting('mode'), Number(setting('depth') ?? DEFAULT_DEPTH)];
  const kind = mode === 'cover' ? 'cover' : mode === 'live' ? 'live' : 'assert';
  const model = returned.text(`${prefix}model/design_prep.il`);
  const properties = model.match(new RegExp(`^\\s*cell \\$${kind} `, 'gm'))?.length;
  if (!properties) {
    const reason = `the design has no ${kind} statement that is left to check; is it under a macro other than FORMAL?`;
    throw new StageFailure('setup-failure', reason);
  }
  const metrics = { [kind === 'cover' ? 'covers' : 'assertions']: properties };
  if (status === 'UNKNOWN') {
    return { metrics, formal: { result: 'unknown', ...(/returned pass for basecase/.test(log) ? { bound } : {}) } };
  }
  if (status === 'PASS') {
    if (mode === 'cover') return { metrics };
    return { metrics, formal: mode === 'bmc' ? { result: 'bounded', bound } : { result: 'proof' } };
  }

  const summary = Array.from(log.matchAll(/\] summary: +(.*)/g), ([, line = '']) => line.trim());
  // An assertion without a label has a generated name, which tells nothing.
  const failed = summary
    .filter((line) => line.startsWith('failed assertion'))
    .map((line) => line.replace(/\S*\$\S* (?=at )/, ''));
  if (mode === 'cover' && failed.length === 0) {
    const unreached = summary.flatMap((line) => /^\S+ at (.*)/.exec(line)?.[1] ?? []);
    const places = unreached.length > 0 ? unreached : ['an unknown place'];
    return {
      metrics,
      violations: places.map((place) => `the cover statement at ${place} is not reached in ${bound} steps`),
    };
  }
  const trace = summary.map((line) => /^counterexample trace(?: \[basecase\])?: (.*)/.exec(line)?.[1]).find(Boolean);
  const violations = failed.length > 0 ? failed : ['an assertion fails'];
  return {
    metrics,
    formal: { result: 'counterexample' },
    violations: violations.map((line) => (trace ? `${line}: see ${trace}` : line)),
  };
}

export default defineTool<Options, Facts>({
  name: 'sby',
  options: schema,
  inheritsViews: true,
  metrics: { assertions: { better: 'higher', optional: true }, covers: { better: 'higher', optional: true } },

  // SymbiYosys copies sources into one folder and has no quoting, so it gets the design already elaborated.
  translate(options, context) {
    const pdr = options.engine === 'pdr';
    const design = readDesign(options, context, { formal: true, cells: cellModels(context) });
    const steps = toSteps(options, 'clocks.il');
    // Only smtbmc notices assumptions that contradict each other.
    const satisfy = `tee -q -o ${ASSUMPTIONS} sat -seq ${options.depth ?? DEFAULT_DEPTH} -set-assumes`;
    const { command, files, reports } = runScript(
      design,
      { lines: ['delete t:$print'] },
      FLATTEN_AND_CHECK,
      { lines: [`write_rtlil ${DESIGN}`] },
      steps,
      pdr
        ? { lines: ['chformal -cover -remove', 'setundef -undriven -anyseq', satisfy], reports: [ASSUMPTIONS] }
        : { lines: [] },
    );
    return {
      command: [
        'bash',
        '-c',
        `${command.join(' ')} && exec sby -j ${Math.max(2, context.threads)} -d ${FOLDER} ${JOB}`,
      ],
      files: { ...files, [JOB]: job(options) },
      programs: ['yosys', 'sby', 'yosys-smtbmc', 'yosys-witness', 'env', SOLVERS[options.solver]],
      optionalPrograms: ABC_PROGRAMS,
      reports: [...(reports ?? []), ...EVIDENCE.map((name) => `${FOLDER}/${name}`), `${FOLDER}/engine_0/trace*.vcd`],
      exits: [0, 2, 4, 8],
      facts: { design: design.facts, clocks: steps.reports ?? [], pdr },
    };
  },

  parse(returned, { design, clocks, pdr }) {
    const [yosysLog = ''] = returned.log.split(/^SBY /m, 1);
    checkEnded({ ...returned, log: yosysLog });
    checkDesign(returned, design);
    checkOneClock(returned, clocks);
    checkErrors(returned.log);
    if (returned.exitCode !== 0 && !/\] DONE \(/.test(returned.log)) {
      throw new StageFailure('tool-failure', `SymbiYosys exited with ${returned.exitCode}: ${lastLine(returned.log)}`);
    }
    const reading = readFolder(returned, `${FOLDER}/`);
    if (pdr && reading.formal?.result === 'proof' && returned.text(ASSUMPTIONS).includes('no model found')) {
      throw new StageFailure('setup-failure', CONTRADICTION);
    }
    const warnings = unrecognisedWarnings(returned.log.slice(yosysLog.length), /\bwarning: /i);
    return { ...reading, warnings: [...(readLog(yosysLog).warnings ?? []), ...warnings] };
  },

  parseFiles(returned, paths) {
    const [config, ...others] = paths.filter((path) => /(^|\/)config\.sby$/.test(path));
    if (config === undefined || others.length > 0) {
      const reason = `SymbiYosys's parser reads ${EVIDENCE.join(', ')} of one work folder: name them in \`files\``;
      throw new StageFailure('parser-failure', reason);
    }
    return readFolder(returned, config.slice(0, -'config.sby'.length));
  },
});
