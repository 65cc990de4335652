import { StageFailure } from '../tool.js';

/** The first column of each statistic, as text: it may be `nan` or `inf`. */
export type Dump = ReadonlyMap<string, string>;

/** gem5 21 renamed `sim_seconds` to `simSeconds`, and most others likewise. */
export function statKey(name: string): string {
  return name.replaceAll('_', '').toLowerCase();
}

function readDump(text: string): Dump {
  // The row of a one-line histogram has a pipe where the others have their value.
  const rows = text.matchAll(/^(\S+)[ \t]+([^\s|]+)/gm);
  return new Map(Array.from(rows, ([, name = '', value = '']) => [statKey(name), value]));
}

/** One dump of a stats.txt, by `statKey`. Of several, `choice` must say which, counting from 1. */
export function chooseDump(text: string, path: string, choice?: number | 'last'): Dump {
  const dumps = text.split(/^-+ Begin Simulation Statistics +-+/m).slice(1);
  if (dumps.length === 0) throw new StageFailure('incomplete', `${path} has no statistics`);
  if (!dumps.every((dump) => /^-+ End Simulation Statistics/m.test(dump))) {
    throw new StageFailure('incomplete', `${path} is cut short`);
  }
  if (choice === undefined && dumps.length > 1) {
    const remedy = 'say which one counts with the `dump` option of a gem5 stage';
    throw new StageFailure('parser-failure', `${path} has ${dumps.length} dumps of statistics: ${remedy}`);
  }
  const dump = dumps.at(typeof choice === 'number' ? choice - 1 : -1);
  if (dump === undefined) throw new StageFailure('incomplete', `${path} has no dump ${choice}, only ${dumps.length}`);
  return readDump(dump);
}
