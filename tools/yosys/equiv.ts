import { posix } from 'node:path';
import { StageFailure, type Context, type Formal, type Invocation, type Reading, type Returned } from '../tool.js';
import { cellModels } from './cells.js';
import { checkDesign, FLATTEN_AND_CHECK, readDesign, type DesignFacts, type DesignOptions } from './front-end.js';
import { checkEnded, readLog, yosysError } from './log.js';
import { DROP_NON_HARDWARE } from './netlist.js';
import type { YosysOptions } from './options.js';
import { checkOneClock, COUNTEREXAMPLE, DEFAULT_DEPTH, readInduction, sat, toSteps } from './sat.js';
import { joinScripts, runScript, type Script } from './script.js';

export interface EquivFacts {
  mode: 'equiv';
  designs: DesignFacts[];
  clocks: string[];
}

const OUTPUT_PORTS = 'ports.txt';
const MATCHED = 'matched.txt';
const OUTPUTS = 'outputs.txt';
const DEFINED = 'defined.txt';
/** Where signals match by name, induction closes at once or not at all. */
const MATCHED_STEPS = 3;
const MATCH_AS_ASSERTION = `module \\$equiv (input A, B, output Y);
  assign Y = A;
  \\$assert same (.A(A == B), .EN(1'b1));
endmodule
`;

function otherDesign({ against, top }: YosysOptions, { needs }: Context): DesignOptions {
  if (against) return { ...against, top: against.top ?? top };
  const [netlist, ...others] = needs.flatMap(({ folder, provides }) =>
    provides.netlist ? [{ top: provides.top ?? top, sources: [posix.join(folder, provides.netlist)] }] : [],
  );
  if (netlist && others.length === 0) return netlist;
  throw new StageFailure(
    'invalid-request',
    'mode equiv needs `against`, or exactly one stage with a netlist in `needs`',
  );
}

export function translateEquiv(options: YosysOptions, context: Context): Invocation<EquivFacts> {
  const cells = cellModels(context);
  const side = (
    label: string,
    given: DesignOptions,
  ): { script: Script; facts: DesignFacts; clocks: readonly string[] } => {
    const design = readDesign(given, context, { label, cells });
    const steps = toSteps(options, `${label}.clocks.il`);
    const stash = { lines: ['splitnets', `rename -top ${label}`, `design -stash ${label}`, 'design -reset-vlog'] };
    const script = joinScripts(design, DROP_NON_HARDWARE, FLATTEN_AND_CHECK, steps, stash);
    return { script, facts: design.facts, clocks: steps.reports ?? [] };
  };
  const sides = [side('gold', options), side('gate', otherDesign(options, context))];
  const { depth = DEFAULT_DEPTH } = options;
  const induction = `-tempinduct -maxsteps ${depth} -prove trigger 0`;
  const compare = {
    lines: [
      'design -copy-from gold gold',
      'design -copy-from gate gate',
      `tee -q -o ${OUTPUT_PORTS} select -count gold/o:*`,
      // First the quick way: signals of one name are equal, inner ones too. `-falsify` ends the script if they are.
      'equiv_make gold gate matched',
      'techmap -map match.v matched',
      'opt -keepdc -fast -noff matched',
      `${sat(options, context, MATCHED)} -tempinduct -maxsteps ${MATCHED_STEPS} -prove-asserts -set-init-zero -falsify matched`,
      // Inner signals may differ without harm, so only outputs can give a counterexample, and only where gold defines them.
      'setundef -zero -init gate',
      'miter -equiv -flatten -make_outputs -ignore_gold_x gold gate miter',
      `${sat(options, context, OUTPUTS)} ${induction} -set-init-undef -set-def-inputs -show-ports -dump_vcd ${COUNTEREXAMPLE} miter`,
      'select -set outputs gold/o:*',
      `${sat(options, context, DEFINED)} -seq ${depth} -set-init-undef -set-def-inputs -set-def-at ${depth} @outputs gold`,
    ],
    files: { 'match.v': MATCH_AS_ASSERTION },
    reports: [OUTPUT_PORTS, MATCHED, OUTPUTS, DEFINED, COUNTEREXAMPLE],
  };
  return {
    ...runScript(...sides.map(({ script }) => script), compare),
    exits: [0, 1],
    facts: { mode: 'equiv', designs: sides.map(({ facts }) => facts), clocks: sides.flatMap(({ clocks }) => clocks) },
  };
}

export function parseEquiv(returned: Returned, { designs, clocks }: EquivFacts): Reading {
  const matched = yosysError(returned.log)?.includes('Called with -falsify and proof did succeed');
  if (!matched) checkEnded(returned);
  for (const design of designs) checkDesign(returned, design);
  checkOneClock(returned, clocks);
  if (!/[1-9]\d* objects/.test(returned.text(OUTPUT_PORTS))) {
    throw new StageFailure('setup-failure', 'the designs have no outputs to compare');
  }
  const found = readInduction(returned.text(matched ? MATCHED : OUTPUTS));
  // Outputs that stay undefined, for want of a reset, were never compared.
  const vacuous = !matched && /proof|bounded/.test(found.result) && !returned.text(DEFINED).includes('- model found');
  const formal: Formal = vacuous ? { result: 'unknown' } : found;
  const differ = formal.result === 'counterexample';
  const violations = differ ? [`the outputs differ in step ${formal.bound}: see ${COUNTEREXAMPLE}`] : [];
  return { formal, violations, ...readLog(returned.log) };
}
