import type { Cell, Direction, Pin } from '../../../../tools/formats/cells.js';
import { abridged, counted } from './format.js';

export interface Finding {
  /** What a waiver calls it. */
  name: string;
  message: string;
}

export interface Findings {
  problems: Finding[];
  unchecked: string[];
}

export interface Placed extends Cell {
  path: string;
}

/** The cells of all files of one kind and corner. */
export interface View {
  kind: 'verilog' | 'liberty' | 'lef';
  paths: string[];
  cells: Placed[];
}

/** All declarations of one name. */
interface Port {
  first: Pin;
  declarations: Pin[];
  supply?: Pin['supply'];
}

/** A trailing `!` marks a global net, and only some views write it. */
export function plainName(name: string): string {
  return name.replace(/!$/, '');
}

function portsOf({ pins }: Cell): Map<string, Port> {
  const ports = new Map<string, Port>();
  for (const pin of pins) {
    const port = ports.get(plainName(pin.name)) ?? { first: pin, declarations: [] };
    port.declarations.push(pin);
    port.supply ??= pin.supply;
    ports.set(plainName(pin.name), port);
  }
  return ports;
}

/** The declaration that decides each bit: a later one refines an earlier one. A scalar is bit 0. */
function bitsOf({ declarations }: Port): Map<number, Pin> {
  const bits = new Map<number, Pin>();
  for (const pin of declarations) {
    const [first, last] = pin.range ?? [0, 0];
    for (let bit = Math.min(first, last); bit <= Math.max(first, last); bit++) {
      if (!bits.has(bit) || (pin.direction && pin.direction !== bits.get(bit)?.direction)) bits.set(bit, pin);
    }
  }
  return bits;
}

function shape(port: Port, bits: Map<number, Pin>): string {
  const runs: Array<[number, number]> = [];
  for (const bit of [...bits.keys()].sort((left, right) => right - left)) {
    const run = runs.at(-1);
    if (run?.[1] === bit + 1) run[1] = bit;
    else runs.push([bit, bit]);
  }
  const listed = runs.map(([high, low]) => (high === low ? `${high}` : `${high}:${low}`));
  return `${counted(bits.size, 'bit')}${port.first.range ? ` [${abridged(listed, 4).join(', ')}]` : ''}`;
}

function at(cell: Placed, { path = cell.path, line }: { path?: string; line: number }): string {
  return `${path}:${line}`;
}

type Side = { cell: Placed; port: Port };

function compareSignals(name: string, left: Side, right: Side, { problems, unchecked }: Findings): void {
  const title = `pin ${name} of ${left.cell.name}`;
  const differ = (verb: string, ours: string, ourPin: Pin, theirs: string, theirPin: Pin): void => {
    const message = `${title} ${verb} ${ours} in ${at(left.cell, ourPin)} but ${theirs} in ${at(right.cell, theirPin)}`;
    problems.push({ name: `${left.cell.name}/${name}`, message });
  };
  const [ours, theirs] = [bitsOf(left.port), bitsOf(right.port)];
  const unsized = [left, right].find(({ port }) => port.first.unsized);
  if (unsized) {
    unchecked.push(`${at(unsized.cell, unsized.port.first)}: the width of ${title}: ${unsized.port.first.unsized}`);
  } else if (ours.size !== theirs.size || [...ours.keys()].some((bit) => !theirs.has(bit))) {
    differ('has', shape(left.port, ours), left.port.first, shape(right.port, theirs), right.port.first);
  }
  for (const [bit, pin] of ours) {
    const other = theirs.get(bit) ?? right.port.first;
    const [our, their]: Array<Direction | undefined> = [pin.direction, other.direction];
    if (our === their && our) continue;
    // A bond pad is bare metal, so LEF and Verilog may call it inout whichever way its signal goes.
    if (pin.pad && their === 'inout' && !other.pad) continue;
    if (our && their) differ('is an', our, pin, their, other);
    else unchecked.push(`${our ? at(right.cell, other) : at(left.cell, pin)}: ${title} states no direction`);
    return;
  }
}

/** Verilog often leaves supplies out, and so do whole libraries. Where a cell lists any, it must list all. */
function listsSupplies({ pins }: Cell): boolean {
  return pins.some(({ supply }) => supply);
}

function compareCells(left: Placed, right: Placed, supplies: ReadonlySet<string>, findings: Findings): void {
  const [ours, theirs] = [portsOf(left), portsOf(right)];
  for (const name of new Set([...ours.keys(), ...theirs.keys()])) {
    const [our, their] = [ours.get(name), theirs.get(name)];
    const report = (message: string): void => void findings.problems.push({ name: `${left.name}/${name}`, message });
    const [has, port, lacks] = our ? [left, our, right] : [right, their as Port, left];
    const where = `${name} of ${left.name} is in ${at(has, port.first)}`;
    if (our && their) {
      if (our.first.internal !== their.first.internal && !supplies.has(name)) {
        const [inner, outer] = our.first.internal
          ? [at(left, our.first), at(right, their.first)]
          : [at(right, their.first), at(left, our.first)];
        report(`pin ${name} of ${left.name} is internal in ${inner} but a port in ${outer}`);
      } else if (!our.supply !== !their.supply && listsSupplies(left) && listsSupplies(right)) {
        const [ourRole, theirRole] = our.supply ? ['supply', 'signal'] : ['signal', 'supply'];
        report(
          `pin ${name} of ${left.name} is a ${ourRole} in ${at(left, our.first)} but a ${theirRole} in ${at(right, their.first)}`,
        );
      } else if (!supplies.has(name) && !our.first.internal) {
        compareSignals(name, { cell: left, port: our }, { cell: right, port: their }, findings);
      }
    } else if (!supplies.has(name)) {
      if (!port.first.internal) report(`pin ${where} but not in ${at(lacks, lacks)}`);
    } else if (port.supply === 'rail' && listsSupplies(lacks)) {
      report(`supply ${where} but not in ${at(lacks, lacks)}`);
    }
  }
}

function byName({ cells }: View): Map<string, Placed> {
  return new Map(cells.toReversed().map((cell) => [cell.name, cell]));
}

/**
 * Compares each view with the first, which is Liberty where the set has it. Corners must have the same cells. LEF may
 * have more (fillers, taps) and so may Verilog (helper modules), which needs no model of a cell without signals.
 */
export function compareViews(views: readonly View[], findings: Findings): number {
  const [first] = views;
  if (!first) return 0;
  const reference = byName(first);
  const supplies = new Map<string, Set<string>>();
  for (const cell of views.flatMap(({ cells }) => cells).filter(({ name }) => reference.has(name))) {
    const names = supplies.get(cell.name) ?? new Set();
    supplies.set(cell.name, names);
    for (const pin of cell.pins) {
      if (pin.supply) names.add(plainName(pin.name));
      const message = `pin ${pin.name} of ${cell.name} in ${at(cell, pin)} ${pin.flaw}`;
      if (pin.flaw) findings.problems.push({ name: `${cell.name}/${pin.name}`, message });
    }
  }
  const missing = (cell: Placed, { paths }: View): void => {
    const message = `cell ${cell.name} is in ${at(cell, cell)} but not in ${abridged(paths, 3).join(', ')}`;
    findings.problems.push({ name: cell.name, message });
  };
  for (const view of views) {
    const own = byName(view);
    const alone: string[] = [];
    for (const cell of view.cells) {
      // A cell that one view defines twice is compared too: which of the two a tool takes is its own affair.
      const other = reference.get(cell.name);
      if (other && other !== cell) compareCells(other, cell, supplies.get(cell.name) ?? new Set(), findings);
      if (other) continue;
      if (view.kind === 'liberty') missing(cell, first);
      else if (view.kind === 'lef' && hasSignals(cell)) alone.push(cell.name);
    }
    for (const cell of reference.values()) {
      if (!own.has(cell.name) && (view.kind !== 'verilog' || hasSignals(cell))) missing(cell, view);
    }
    if (alone.length > 0) {
      findings.unchecked.push(
        `no Liberty view of ${counted(alone.length, 'LEF macro')}: ${abridged(alone, 3).join(', ')}`,
      );
    }
  }
  return reference.size;
}

function hasSignals({ pins }: Cell): boolean {
  return pins.some(({ supply, internal }) => !supply && !internal);
}
