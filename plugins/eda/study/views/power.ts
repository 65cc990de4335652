import { normalize } from 'node:path';
import { examineUpf, upfIncludes } from '../../../../tools/formats/upf-check.js';
import type { DesignModule } from '../../../../tools/formats/upf-design.js';
import type { Module } from '../../../../tools/formats/verilog-ports.js';
import type { SourceText } from '../../../../tools/formats/verilog-tokens.js';
import { plainName, type Findings, type View } from './compare.js';
import { ViewError } from './files.js';

/** Ports and supplies come from every view. Only Verilog tells what is inside. */
function modulesOf(views: readonly View[], verilog: readonly Module[]): Record<string, DesignModule> {
  const modules = new Map<string, DesignModule>();
  for (const { name, path, line, nets, instances, partial } of verilog) {
    modules.set(name, { ports: [], nets, instances, partial, where: `${path}:${line}` });
  }
  for (const { name, path, line, pins } of views.flatMap(({ cells }) => cells)) {
    const module = modules.get(name) ?? { ports: [], nets: [], instances: {}, partial: true, where: `${path}:${line}` };
    modules.set(name, module);
    for (const pin of pins) {
      if (pin.supply) (module.supplies ??= []).push(pin.name, plainName(pin.name));
      else module.ports.push(pin.name);
    }
  }
  return Object.fromEntries(modules);
}

/** Checks each UPF file that no other loads against the cell that it describes. */
export function checkPower(files: SourceText[], views: readonly View[], verilog: Module[], findings: Findings): void {
  const modules = modulesOf(views, verilog);
  const given = new Set(files.map(({ path }) => normalize(path)));
  const loaded = new Set<string>();
  for (const { path, text } of files) {
    for (const included of upfIncludes(path, text)) {
      if (!given.has(included)) throw new ViewError(`${path} loads ${included}, which is missing`);
      loaded.add(included);
    }
  }
  const instantiated = new Set(verilog.flatMap(({ instances }) => Object.values(instances)));
  const cells = [...new Set(views[0]?.cells.map(({ name }) => name))];
  const roots = cells.length > 1 ? cells.filter((name) => !instantiated.has(name)) : cells;
  const entries = files.filter(({ path }) => !loaded.has(normalize(path)));
  // Files that all load each other have no entry, and running any of them says so.
  for (const entry of entries.length > 0 ? entries : files.slice(0, 1)) {
    const named = examineUpf([entry]).top;
    const only = roots.length === 1 ? roots[0] : undefined;
    const top = named !== undefined && Object.hasOwn(modules, named) ? named : (only ?? named ?? '');
    if (!Object.hasOwn(modules, top) && cells.length > 0) {
      if (named === undefined)
        findings.unchecked.push(`${entry.path} has no set_design_top to say which cell it describes`);
      else {
        const message = `${entry.path} describes ${named}, which is not in ${views[0]?.paths.join(', ')}`;
        findings.problems.push({ name: `upf:${named}`, message });
      }
    }
    const { problems, unchecked } = examineUpf([entry, ...files], { top, modules });
    for (const { name, message } of problems) {
      if (name === undefined) throw new ViewError(message);
      findings.problems.push({ name: `upf:${name}`, message });
    }
    for (const note of unchecked) findings.unchecked.push(note);
  }
}
