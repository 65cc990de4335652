import { z } from 'zod';
import { StageFailure, type Returned } from '../tool.js';
import type { Script } from './script.js';

const STATISTICS = 'stat.json';

/** Assertions and `$display` are no hardware. */
export const DROP_NON_HARDWARE: Script = { lines: ['chformal -remove', 'delete t:$print t:$scopeinfo'] };

/** Leaves one flat module, and counts its cells. */
export const COUNT_CELLS: Script = {
  lines: [
    'setattr -unset keep_hierarchy',
    'setattr -mod -unset keep_hierarchy',
    'flatten',
    'delete t:$scopeinfo',
    'opt_clean -purge',
    `tee -q -o ${STATISTICS} stat -json`,
  ],
  reports: [STATISTICS],
};

/** The number of cells of each type. Throws for a design that has none. */
export function readCellCounts(returned: Returned, top: string): Array<[type: string, count: number]> {
  const module = z.object({ num_cells_by_type: z.record(z.string(), z.number()) });
  const { modules } = z.object({ modules: z.record(z.string(), module) }).parse(JSON.parse(returned.text(STATISTICS)));
  const counts = Object.entries(modules[`\\${top}`]?.num_cells_by_type ?? {});
  if (counts.length > 0) return counts;
  throw new StageFailure(
    'incomplete',
    `synthesis left no cells in ${top}: it is empty, or its logic reaches no output`,
  );
}

export function total(counts: ReadonlyArray<[string, number]>, wanted: (type: string) => boolean = () => true): number {
  return counts.reduce((sum, [type, count]) => (wanted(type) ? sum + count : sum), 0);
}

export function unmapped(type: string, count: number): StageFailure {
  const cells = `${type} (${count} in the design)`;
  if (!type.startsWith('$')) {
    return new StageFailure('setup-failure', `${cells} is a black box: add its source, or a view set with its area`);
  }
  const kind = /latch|_SR_/i.test(type) ? 'latch' : /ff/i.test(type) ? 'flip-flop' : 'cell';
  const advice = 'change the RTL, or map it with `techmap`';
  return new StageFailure('setup-failure', `no library cell was found for the ${kind} ${cells}; ${advice}`);
}
