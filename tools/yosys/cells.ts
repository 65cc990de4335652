import picomatch from 'picomatch';
import type { CellSummary, LibrarySummary } from '../formats/library.js';
import { readSources } from '../formats/sources.js';
import { formatExact, readNumber } from '../formats/units.js';
import { StageFailure, type Context, type ViewSet } from '../tool.js';
import { isPlainWord, quotePath } from './script.js';

/** What synthesis needs from the stage's view sets. Paths are quoted for a script. */
export interface Target {
  /** Every Liberty file, those of macros included. */
  all: string[];
  /** The files of the standard cells. */
  logic: string[];
  /** Those of them that have flip-flops. */
  sequential: string[];
  /** The cells that `dont_use` bars, beyond those that Liberty marks itself. */
  barred: string[];
  driver: string;
  /** In fF. */
  load: number;
}

/** The default load is a fan-out of four. */
const FAN_OUT = 4;

const cellsOf = ({ liberty }: ViewSet): CellSummary[] => liberty.flatMap(({ library }) => library.cells);

/** A set of macros has none of the cells that every standard-cell library has. */
function isStandardCells(set: ViewSet): boolean {
  return cellsOf(set).some(({ kind }) => kind === 'inverter' || kind === 'flip-flop');
}

function libertyPaths(sets: readonly ViewSet[], { files }: Context, kind?: CellSummary['kind']): string[] {
  // ABC drops a first file that has only buffers and inverters, so the one with the most gates leads.
  const gates = ({ cells }: LibrarySummary): number => cells.filter((cell) => cell.kind === 'other').length;
  const wanted = sets
    .flatMap(({ liberty }) => liberty)
    .toSorted((one, other) => gates(other.library) - gates(one.library));
  return wanted
    .filter(({ library }) => !kind || library.cells.some((cell) => cell.kind === kind))
    .map(({ path }) => quotePath(files.unzipped(path)));
}

function barredIn(set: ViewSet): string[] {
  if (set.dontUse.length === 0) return [];
  const matches = picomatch([...set.dontUse]);
  return cellsOf(set).flatMap(({ name, dontUse }) => (!dontUse && matches(name) ? [name] : []));
}

export function readTarget(context: Context): Target {
  const sets = context.views.filter(isStandardCells);
  const barred = sets.flatMap(barredIn);
  const smallest = (kind: CellSummary['kind']): { cell: CellSummary; unit?: string } => {
    const cells = sets
      .flatMap(({ liberty }) => liberty)
      .flatMap(({ library }) => library.cells.map((cell) => ({ cell, unit: library.capacitanceUnit })))
      .filter(({ cell }) => cell.kind === kind && !cell.dontUse && !barred.includes(cell.name));
    const [first] = cells.toSorted((one, other) => (one.cell.area ?? Infinity) - (other.cell.area ?? Infinity));
    if (first) return first;
    throw new StageFailure('setup-failure', `synthesis needs \`views\` with a Liberty file that has a usable ${kind}`);
  };
  const [inverter, buffer] = [smallest('inverter'), smallest('buffer')];

  const driver = sets.find((set) => set.driver)?.driver ?? buffer.cell.name;
  const driverCell = sets.flatMap(cellsOf).find(({ name }) => name === driver);
  // ABC drives the inputs with nothing when it does not know the cell.
  if (!driverCell || driverCell.dontUse || barred.includes(driver) || /flip-flop|latch/.test(driverCell.kind)) {
    throw new StageFailure('setup-failure', `the driver "${driver}" is not a usable gate of the cell library`);
  }
  const awkward = [driver, ...barred].find((name) => !isPlainWord(name));
  if (awkward) throw new StageFailure('invalid-request', `Yosys cannot take the cell name ${JSON.stringify(awkward)}`);

  return {
    all: libertyPaths(context.views, context),
    logic: libertyPaths(sets, context),
    sequential: libertyPaths(sets, context, 'flip-flop'),
    barred,
    driver,
    load: sets.find((set) => set.load !== undefined)?.load ?? defaultLoad(inverter.cell, inverter.unit),
  };
}

function defaultLoad({ name, inputCapacitance }: CellSummary, unit = ''): number {
  const [, multiple, base] = /^([\d.]+)(\w+)$/.exec(unit) ?? [];
  const capacitance = inputCapacitance && readNumber(formatExact(inputCapacitance), base, 'fF');
  if (capacitance && base) return Number((FAN_OUT * Number(multiple) * Number(capacitance)).toPrecision(6));
  throw new StageFailure(
    'setup-failure',
    `Liberty gives no input capacitance for ${name}; give the view set a \`load\``,
  );
}

/** Lines that load what cells and macros do, for a prover: Liberty's functions, and the macros' Verilog models. */
export function cellModels(context: Context): string[] {
  return context.views.flatMap((set) =>
    isStandardCells(set)
      ? libertyPaths([set], context).map((path) => `read_liberty -ignore_miss_func -nooverwrite ${path}`)
      : macroModels(set, context),
  );
}

function macroModels({ verilog }: ViewSet, context: Context): string[] {
  if (verilog.length === 0) return [];
  // The design may use none of the modules whose memory files are missing.
  const { files } = readSources({ sources: verilog }, context, { dataLater: true });
  return files.map((path) => `read_verilog -sv -defer -nooverwrite ${quotePath(path)}`);
}
