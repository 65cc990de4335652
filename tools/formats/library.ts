/** What wrappers need to know of one Liberty file. */
export interface LibrarySummary {
  name: string;
  /** As the file states them, in the spelling of `units.ts`: `1ns`, `10ps`, `1pF`. */
  timeUnit?: string;
  capacitanceUnit?: string;
  /** The one that it was characterised at, in degrees Celsius. */
  temperature?: number;
  cells: CellSummary[];
}

export interface CellSummary {
  name: string;
  area?: number;
  /** From its `ff` or `latch` group, or from having one input and one output that repeats or inverts it. */
  kind: 'flip-flop' | 'latch' | 'buffer' | 'inverter' | 'other';
  /** The largest capacitance of an input pin, in the library's unit. */
  inputCapacitance?: number;
  dontUse: boolean;
}
