import { StageFailure, type Context, type Invocation, type Reading, type Returned } from '../tool.js';
import { cellModels } from './cells.js';
import { checkDesign, FLATTEN_AND_CHECK, readDesign, type DesignFacts } from './front-end.js';
import { checkEnded, readLog } from './log.js';
import type { YosysOptions } from './options.js';
import { assertionCount, checkOneClock, COUNTEREXAMPLE, DEFAULT_DEPTH, readInduction, sat, toSteps } from './sat.js';
import { runScript, type Script } from './script.js';

export interface ProveFacts {
  mode: 'prove';
  design: DesignFacts;
  depth: number;
  clocks: readonly string[];
}

const PROPERTIES = 'properties.txt';
const ASSUMPTIONS = 'assumptions.txt';
const INDUCTION = 'induction.txt';

/**
 * `sat` skips a trace that repeats a state, and does not count "this is the first step" as state. A design that resets
 * to its initial values would have no trace at all, so that fact becomes a register.
 */
const FIRST_STEP: Script = {
  lines: ['techmap -map first-step.v'],
  files: {
    'first-step.v': [
      'module \\$initstate (output Y);',
      "  (* init = 1'b1 *) wire first_step;",
      "  \\$ff #(.WIDTH(1)) register (.D(1'b0), .Q(first_step));",
      '  assign Y = first_step;',
      'endmodule\n',
    ].join('\n'),
  },
};

export function translateProve(options: YosysOptions, context: Context): Invocation<ProveFacts> {
  const { depth = DEFAULT_DEPTH } = options;
  const design = readDesign(options, context, { formal: true, cells: cellModels(context) });
  const steps = toSteps(options, 'clocks.il');
  const induction = `-tempinduct -maxsteps ${depth} -prove-asserts -set-assumes -show-ports -show-regs`;
  return {
    ...runScript(
      design,
      { lines: ['delete t:$print', 'chformal -cover -remove'] },
      FLATTEN_AND_CHECK,
      steps,
      FIRST_STEP,
      {
        lines: [
          // `sat` would read an x as 0.
          'setundef -undriven -anyseq',
          'opt -keepdc -fast -noff',
          // A combinational loop can contradict itself, like a false assumption.
          'check -assert',
          `tee -q -o ${PROPERTIES} select -count t:$assert`,
          `${sat(options, context, ASSUMPTIONS)} -seq ${depth} -set-assumes`,
          `${sat(options, context, INDUCTION)} ${induction} -dump_vcd ${COUNTEREXAMPLE}`,
        ],
        reports: [PROPERTIES, ASSUMPTIONS, INDUCTION, COUNTEREXAMPLE],
      },
    ),
    facts: { mode: 'prove', design: design.facts, depth, clocks: steps.reports ?? [] },
  };
}

export function parseProve(returned: Returned, { design, depth, clocks }: ProveFacts): Reading {
  checkEnded(returned);
  checkDesign(returned, design);
  checkOneClock(returned, clocks);
  const assertions = assertionCount(returned.text(PROPERTIES), design.top);
  const formal = readInduction(returned.text(INDUCTION));
  const reading = { metrics: { assertions }, formal, ...readLog(returned.log) };
  if (formal.result === 'counterexample') {
    return { ...reading, violations: [`an assertion fails in step ${formal.bound}: see ${COUNTEREXAMPLE}`] };
  }
  const assumptions = returned.text(ASSUMPTIONS);
  if (assumptions.includes('no model found')) {
    const reason = `no trace of ${depth} steps satisfies the assumptions of ${design.top}, so they would prove anything`;
    throw new StageFailure('setup-failure', reason);
  }
  return assumptions.includes('model found') ? reading : { ...reading, formal: { result: 'unknown' } };
}
