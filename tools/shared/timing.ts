import { z } from 'zod';
import { convert, parseQuantity, toFraction, toNearest, type Exact } from '../formats/units.js';
import { pathOption, positiveQuantity, type PathOption } from '../options.js';
import { StageFailure, type Files } from '../tool.js';
import { oneFile } from './paths.js';
import { tcl } from './tcl.js';

/** Its period is in ns. */
export const clockOption = z.strictObject({
  // Timing tools take a port's name as a pattern, so a wildcard would be no name.
  port: z.string().regex(/^[A-Za-z_][\w$]*(\[\d+\])?$/, 'expected the name of a port, such as clk'),
  period: positiveQuantity('ns'),
});

type Clock = z.infer<typeof clockOption>;

/** Spread into a wrapper's options, and pass them to `constraints`. */
export const timingOptions = { clock: clockOption.optional(), sdc: pathOption.optional() };

export interface Constraints {
  /** The SDC file to read. */
  path: string;
  /** For the invocation's `files`. Empty where the user wrote the SDC file. */
  files: Record<string, string>;
}

/** A time in ns as a number of a library's time unit, such as `1ps` or `10ps`. */
function inTimeUnit(nanoseconds: number, timeUnit: string): Exact {
  const step = parseQuantity(timeUnit);
  const converted = step?.unit ? convert(toFraction(nanoseconds), 'ns', step.unit) : undefined;
  if (!step || !converted) throw new StageFailure('setup-failure', `the library's time_unit, ${timeUnit}, is no time`);
  return toNearest(converted.div(step.magnitude));
}

/**
 * SDC for one clock. Inputs arrive at its edge and outputs are due at the next, so that no path goes untimed. Hold
 * at the ports depends on what lies outside, and is left open.
 */
function clockConstraints({ port, period }: Clock, timeUnit: string): string {
  return tcl`set clock_port [get_ports ${port}]
if {[llength $clock_port] != 1} { error ${`the clock port ${port} is not a one-bit port of the design`} }
create_clock -name clock -period ${inTimeUnit(period, timeUnit)} $clock_port
set data_inputs [lsearch -all -inline -not -exact [all_inputs] [lindex $clock_port 0]]
if {[llength $data_inputs]} { set_input_delay -max -clock clock 0 $data_inputs }
if {[llength [all_outputs]]} { set_output_delay -max -clock clock 0 [all_outputs] }
`;
}

/** The user's SDC file, declared, or one made from `clock` for a tool that reads times in `timeUnit`. */
export function constraints(
  { clock, sdc }: { clock?: Clock; sdc?: PathOption },
  files: Files,
  timeUnit: string,
): Constraints {
  if (clock && sdc) throw new StageFailure('invalid-request', 'give either `clock` or `sdc`, not both');
  if (sdc) return { path: oneFile(files, sdc, 'sdc'), files: {} };
  if (!clock) throw new StageFailure('invalid-request', 'no clock: give `clock: { port: clk, period: 5ns }` or `sdc`');
  const path = 'nx-eda-clock.sdc';
  return { path, files: { [path]: clockConstraints(clock, timeUnit) } };
}
