import { z } from 'zod';
import { checkCompiled, COMPILED, compileDesign, icarusOptions, readIcarusLog } from '../shared/iverilog.js';
import { logText, marks, requireMark, script, shellLine } from '../shared/script.js';
import { endTime, plusargWords, SIM_TIME, unfinished } from '../shared/simulation.js';
import { defineTool, type Metrics } from '../tool.js';

const schema = icarusOptions.extend({ finish: z.boolean().default(true) });

export default defineTool({
  name: 'icarus',
  options: schema,
  metrics: (options): Metrics => (options ? { sim_time: SIM_TIME } : {}),

  translate(options, context) {
    const { lines, files } = compileDesign(options, context, options.finish);
    const plusargs = plusargWords(options.plusargs, options.seed, context.files);
    // With -N, $stop exits 1 and does not wait at a prompt. With -i, the log of a hang is whole.
    const run = shellLine('vvp', '-N', '-i', COMPILED, ...plusargs);
    return {
      ...script([...lines, run], files),
      programs: ['iverilog', 'vvp'],
      exits: [0, 1],
      conditions: { seed: options.seed },
    };
  },

  parse(returned) {
    const { log, exitCode } = returned;
    checkCompiled(returned);
    const reading = readIcarusLog(log);
    requireMark(returned, 'ended');
    const idle = marks(log, 'idle').length > 0;
    if (idle)
      throw unfinished(`$finish: it ran out of events${reading.violations ? `, after ${reading.violations[0]}` : ''}`);
    const stopped = exitCode === 1 && !reading.violations;
    return {
      ...reading,
      ...(stopped && { violations: ['the bench called $stop or returned 1'] }),
      metrics: { sim_time: endTime(log) },
    };
  },

  parseFiles: (returned, paths) => readIcarusLog(logText(returned, paths)),
});
