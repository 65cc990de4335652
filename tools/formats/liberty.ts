import { checkedRange, FormatError, splitPinName, widthOf, type Cell, type Chunks, type Pin } from './cells.js';
import { scanLiberty, type Group } from './liberty-scanner.js';
import type { CellSummary, LibrarySummary } from './library.js';
import { convert, parseQuantity, toNearest } from './units.js';

export interface Condition {
  value: number;
  line: number;
}

export interface Liberty {
  summary: LibrarySummary;
  cells: Cell[];
  /** In V. */
  voltage?: Condition;
  /** In degrees Celsius. */
  temperature?: Condition;
  /** The lines of `include_file` statements, whose files are not read. */
  includes: number[];
}

const ENTERED = new Set(['library', 'cell', 'pin', 'pg_pin', 'bus', 'bundle', 'type', 'operating_conditions']);
const STORAGE = new Map<string, CellSummary['kind']>([
  ['ff', 'flip-flop'],
  ['ff_bank', 'flip-flop'],
  ['latch', 'latch'],
  ['latch_bank', 'latch'],
]);

function text(group: Group, name: string): string | undefined {
  return group.attributes.get(name)?.value;
}

function number(group: Group, name: string): number | undefined {
  const value = Number(text(group, name) || NaN);
  return Number.isFinite(value) ? value : undefined;
}

function children(group: Group, ...kinds: string[]): Group[] {
  return group.groups.filter(({ kind }) => kinds.includes(kind));
}

function role(group: Group, outer?: Group): Pick<Pin, 'direction' | 'internal'> {
  const direction = (text(group, 'direction') ?? (outer && text(outer, 'direction')))?.toLowerCase();
  if (direction === 'internal') return { internal: true };
  return direction === 'input' || direction === 'output' || direction === 'inout' ? { direction } : {};
}

/** A bus's bits come from its `type`, which the cell or the library defines. */
function busShape(bus: Group, scopes: Group[]): Pick<Pin, 'range' | 'unsized' | 'flaw'> {
  const name = text(bus, 'bus_type');
  const type = scopes.flatMap((scope) => children(scope, 'type')).find(({ names }) => names[0] === name);
  if (!type) return { unsized: 'its bus_type is not defined', flaw: `has the undefined bus_type ${name ?? '""'}` };
  const [width, from, to] = ['bit_width', 'bit_from', 'bit_to'].map((attribute) => number(type, attribute));
  const span = (width ?? 1) - 1;
  const first = from ?? (to ? 0 : span);
  const range = checkedRange(first, to ?? (first === 0 ? span : 0), type.line);
  if (width === undefined || width === widthOf(range)) return { range };
  return { range, flaw: `has the type ${name} of line ${type.line}, whose bit_width ${width} is not that of its bits` };
}

function readPins(cell: Group, library: Group): Pin[] {
  const brackets = text(library, 'bus_naming_style')?.replace(/%[sd]/g, '');
  const declared = (group: Group, outer?: Group): Pin[] =>
    group.names.map((name) => ({
      ...splitPinName(name, group.line, brackets?.length === 2 ? brackets : undefined),
      ...role(group, outer),
      pad: text(group, 'is_pad') === 'true' || undefined,
    }));
  return cell.groups.flatMap((group): Pin[] => {
    const { kind, names, line } = group;
    if (kind === 'pin') return declared(group);
    if (kind === 'pg_pin') {
      const supply = /well|internal/.test(text(group, 'pg_type') ?? '') ? 'bias' : 'rail';
      return names.map((name) => ({ name, line, supply }));
    }
    const inner = children(group, 'pin').flatMap((pin) => declared(pin, group));
    if (kind === 'bus') {
      return [...names.map((name) => ({ name, line, ...role(group), ...busShape(group, [cell, library]) })), ...inner];
    }
    const members = kind === 'bundle' ? (text(group, 'members')?.split(' ') ?? []) : [];
    return [...declared({ ...group, names: members }), ...inner];
  });
}

function kindOf(cell: Group, pins: Pin[]): CellSummary['kind'] {
  const storage = cell.groups.find(({ kind }) => STORAGE.has(kind));
  if (storage) return STORAGE.get(storage.kind) ?? 'other';
  const signals = pins.filter(({ supply, internal }) => !supply && !internal);
  const input = signals.find(({ direction }) => direction === 'input')?.name;
  const output = children(cell, 'pin').find((pin) => role(pin).direction === 'output');
  if (signals.length !== 2 || !input || !output || output.attributes.has('three_state')) return 'other';
  // These pass a signal on, but synthesis must not take them for plain buffers.
  if (['pad_cell', 'is_level_shifter'].some((flag) => text(cell, flag) === 'true')) return 'other';
  const logic = text(output, 'function')?.replace(/[\s()]/g, '');
  if (logic === input) return 'buffer';
  return logic === `!${input}` || logic === `${input}'` ? 'inverter' : 'other';
}

function summarise(cell: Group, { name, pins }: Cell): CellSummary {
  const loads = children(cell, 'pin', 'bus', 'bundle')
    .filter((pin) => role(pin).direction === 'input')
    .flatMap((pin) => [pin, ...children(pin, 'pin')])
    .flatMap((pin) => number(pin, 'capacitance') ?? []);
  return {
    name,
    area: number(cell, 'area'),
    kind: kindOf(cell, pins),
    inputCapacitance: loads.length > 0 ? loads.reduce((most, load) => Math.max(most, load)) : undefined,
    dontUse: text(cell, 'dont_use')?.toLowerCase() === 'true',
  };
}

/** `1.0 pf` becomes `1pF`. */
function unit(library: Group, attribute: string, base: string): string | undefined {
  const stated = library.attributes.get(attribute);
  if (!stated) return undefined;
  const quantity = parseQuantity(stated.value.toLowerCase());
  const name = `${quantity?.unit?.slice(0, -1)}${base}`;
  if (quantity?.unit?.endsWith(base.toLowerCase()) && convert(quantity.magnitude, name, base)) {
    return `${toNearest(quantity.magnitude)}${name}`;
  }
  throw new FormatError(stated.line, `${attribute} is not a unit such as 1${base}`);
}

/** The default operating conditions count first, since some generators leave `nom_temperature` at 25 in every corner. */
function condition(library: Group, name: 'voltage' | 'temperature'): Condition | undefined {
  const groups = children(library, 'operating_conditions');
  const chosen = groups.find(({ names }) => names[0] === text(library, 'default_operating_conditions'));
  const stated =
    chosen?.attributes.get(name) ??
    library.attributes.get(`nom_${name}`) ??
    (groups.length === 1 ? groups[0]?.attributes.get(name) : undefined);
  const magnitude = stated && parseQuantity(stated.value)?.magnitude;
  if (!stated || !magnitude) return undefined;
  const scale = name === 'voltage' ? parseQuantity(unit(library, 'voltage_unit', 'V') ?? '') : undefined;
  const value = scale?.unit ? convert(magnitude.mul(scale.magnitude), scale.unit, 'V') : magnitude;
  return value && { value: Number(toNearest(value)), line: stated.line };
}

/** Reads what identifies a library's cells, holding one cell at a time. Throws `FormatError`. */
export async function readLiberty(chunks: Chunks): Promise<Liberty> {
  const [cells, summaries, includes]: [Cell[], CellSummary[], number[]] = [[], [], []];
  const groups = await scanLiberty(chunks, {
    enters: (kind) => ENTERED.has(kind),
    keeps(group, parent) {
      const included = group.attributes.get('include_file');
      if (included) includes.push(included.line);
      if (group.kind !== 'cell' || parent.kind !== 'library') return ENTERED.has(group.kind) || STORAGE.has(group.kind);
      const cell = { name: group.names[0] ?? '', line: group.line, pins: readPins(group, parent) };
      cells.push(cell);
      summaries.push(summarise(group, cell));
      return false;
    },
  });
  const [library, extra] = groups;
  if (library?.kind !== 'library') throw new FormatError(1, 'this is not Liberty: it has no library group');
  if (extra) throw new FormatError(extra.line, `a ${extra.kind} group follows the end of the library`);
  const summary = {
    name: library.names[0] ?? '',
    timeUnit: unit(library, 'time_unit', 's'),
    capacitanceUnit: unit(library, 'capacitive_load_unit', 'F'),
    cells: summaries,
  };
  const [voltage, temperature] = [condition(library, 'voltage'), condition(library, 'temperature')];
  return { summary: { ...summary, temperature: temperature?.value }, cells, voltage, temperature, includes };
}
