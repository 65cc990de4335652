import { z } from 'zod';
import { sourceOptions } from '../formats/sources.js';
import { firstError, lastLine } from '../shared/log.js';
import { logText, script, shellLine } from '../shared/script.js';
import { defineTool, StageFailure, type Reading } from '../tool.js';
import { cellModels } from '../yosys/cells.js';
import { checkDesign, FLATTEN_AND_CHECK, readDesign } from '../yosys/front-end.js';
import { checkEnded, readLog } from '../yosys/log.js';
import { solverOptions } from '../yosys/options.js';
import { assertionCount, checkOneClock, COUNTEREXAMPLE, DEFAULT_DEPTH, toSteps } from '../yosys/sat.js';
import { runScript } from '../yosys/script.js';

const MODEL = 'model.smt2';
const PROPERTIES = 'properties.txt';
/** A trace from a state that may be unreachable: it shows which invariant a proof lacks. */
const INDUCTION_TRACE = 'induction.vcd';

const schema = z.strictObject({ ...sourceOptions, ...solverOptions, induction: z.boolean().default(true) });

const lastStep = (log: string, pattern: RegExp): number => Number([...log.matchAll(pattern)].at(-1)?.[1] ?? 0);

/** The bounded check, and the induction if there is one. Each exits 1 and says FAILED, but only one refutes anything. */
function readVerdict(log: string): Reading {
  const runs = log.split(/^(?=.*\bSolver: \w+\s*$)/m);
  const base = runs.find((run) => /Checking (assumptions|assertions) in step/.test(run));
  const induction = runs.find((run) => run.includes('Trying induction in step'));
  const gaveUp = (run: string): boolean =>
    /(response from solver|terminated unexpectedly): (timeout|unknown)/i.test(run);
  const stopped = (run: string): StageFailure => {
    const error = firstError(run, /Error|Unexpected|not found|terminated unexpectedly/);
    return error
      ? new StageFailure('tool-failure', error)
      : new StageFailure('incomplete', `yosys-smtbmc gave no verdict on the first steps: ${lastLine(run)}`);
  };
  if (base === undefined) throw stopped(runs.at(-1) ?? '');

  const step = lastStep(base, /Checking (?:assumptions|assertions) in steps? (?:\d+ to )?(\d+)/g);
  if (base.includes('Assumptions are unsatisfiable')) {
    const reason = `no trace of ${step + 1} steps satisfies the assumptions, so they would prove anything`;
    throw new StageFailure('setup-failure', reason);
  }
  if (base.includes('BMC failed!')) {
    const failed = [...base.matchAll(/Assert failed in \S+ \/?(.*)/g)].map(([, where]) => where);
    const trace = /Writing trace to VCD file: (.*)/.exec(base)?.[1];
    const violation = (where = ''): string =>
      `the assertion ${where.trim().replace(/\$\d+$/, '')} fails in step ${step + 1}${trace ? `: see ${trace}` : ''}`;
    return { formal: { result: 'counterexample', bound: step + 1 }, violations: failed.map(violation) };
  }
  if (gaveUp(base)) return { formal: { result: 'unknown', bound: step } };
  if (!base.includes('Status: PASSED')) throw stopped(base);
  if (induction?.includes('Temporal induction successful')) return { formal: { result: 'proof' } };
  if (induction && !induction.includes('Temporal induction failed') && !gaveUp(induction)) throw stopped(induction);
  return { formal: { result: 'bounded', bound: step + 1 } };
}

export default defineTool({
  name: 'smtbmc',
  options: schema,
  inheritsViews: true,
  metrics: (options) => ({ assertions: { better: 'higher', optional: options === undefined } }),

  translate(options, context) {
    const { depth = DEFAULT_DEPTH, solver_timeout: seconds } = options;
    const design = readDesign(options, context, { formal: true, cells: cellModels(context) });
    const steps = toSteps(options, 'clocks.il');
    const yosys = runScript(
      design,
      { lines: ['delete t:$print', 'chformal -cover -remove'] },
      FLATTEN_AND_CHECK,
      steps,
      {
        lines: [
          // An x may be either value. The model would make it 0.
          'setundef -undriven -anyseq',
          'opt_clean',
          'check -assert',
          // The solver reports an assertion by its name, so one without a label is named after its line.
          'rename -hide t:$assert c:*$n* %i',
          'rename -src t:$assert',
          `tee -q -o ${PROPERTIES} select -count t:$assert`,
          `write_smt2 -wires ${MODEL}`,
        ],
        reports: [PROPERTIES, COUNTEREXAMPLE, INDUCTION_TRACE],
      },
    );
    const solve = `yosys-smtbmc -s z3 --unroll --noprogress${seconds ? ` --timeout ${seconds}` : ''}`;
    const commands = [
      shellLine(...yosys.command),
      'z3 --version',
      `${solve} --presat -t ${depth} --dump-vcd ${COUNTEREXAMPLE} ${MODEL}`,
      // Induction never starts in the first step, so the bounded check must reach one step further.
      ...(options.induction ? [`${solve} -i -t ${depth - 1} --dump-vcd ${INDUCTION_TRACE} ${MODEL}`] : []),
    ];
    return {
      ...script(commands, yosys.files),
      programs: ['yosys', 'yosys-smtbmc', 'z3'],
      reports: yosys.reports,
      exits: [0, 1],
      facts: { design: design.facts, clocks: steps.reports ?? [] },
    };
  },

  parse(returned, { design, clocks }) {
    checkEnded(returned);
    checkDesign(returned, design);
    checkOneClock(returned, clocks);
    const assertions = assertionCount(returned.text(PROPERTIES), design.top);
    const verdict = readVerdict(returned.log);
    if (verdict.formal?.result === 'counterexample' && !returned.paths.includes(COUNTEREXAMPLE)) {
      throw new StageFailure('incomplete', `an assertion fails, but ${COUNTEREXAMPLE} is missing`);
    }
    const { warnings, version } = readLog(returned.log);
    const solver = /^Z3 version (\S+)/m.exec(returned.log)?.[1];
    return { ...verdict, metrics: { assertions }, warnings, version: `${version} with z3 ${solver}` };
  },

  parseFiles: (returned, paths) => readVerdict(logText(returned, paths)),
});
