import { wildcard } from '../../../../tools/formats/cells.js';
import type { Liberty } from '../../../../tools/formats/liberty.js';
import type { Module } from '../../../../tools/formats/verilog-ports.js';
import { compareViews, type Finding, type Findings, type View } from './compare.js';
import type { ViewFile, ViewFiles } from './files.js';
import { checkPower } from './power.js';
import { lefOf, libertyOf, textsOf, verilogOf } from './readings.js';
import type { CornerSpec, ViewKind, ViewSetSpec } from './schema.js';

interface Judged {
  problems: string[];
  waived: string[];
}

export interface Verdict extends Judged {
  cells: number;
  unchecked: string[];
  /** What holds only if a stage takes Liberty files that belong to no corner at this one. */
  borrowed: Array<Judged & { corner: string }>;
}

type Library = Liberty & { file: ViewFile };

const CONDITIONS = [
  ['voltage', 'V'],
  ['temperature', 'C'],
] as const;

function checkConditions(library: Library, name: string, corner: CornerSpec, { problems, unchecked }: Findings): void {
  for (const [condition, unit] of CONDITIONS) {
    const [declared, stated, { path }] = [corner[condition], library[condition], library.file];
    if (declared === undefined || stated?.value === declared) continue;
    const wanted = `corners.${name} in study.yaml declares ${declared}${unit}`;
    if (!stated) unchecked.push(`${path} states no ${condition}; ${wanted}`);
    else {
      const message = `the ${condition} is ${stated.value}${unit} in ${path}:${stated.line} but ${wanted}`;
      problems.push({ name: `corner:${name}/${condition}`, message });
    }
  }
}

class Waivers {
  readonly unused: Set<string>;

  constructor(private readonly reasons: Record<string, string>) {
    this.unused = new Set(Object.keys(reasons));
  }

  judge(findings: readonly Finding[]): Judged {
    const [problems, waived] = [new Set<string>(), new Set<string>()];
    for (const { name, message } of findings) {
      const waivers = Object.entries(this.reasons).filter(([pattern]) => wildcard(pattern)(name));
      for (const [pattern] of waivers) this.unused.delete(pattern);
      if (waivers[0]) waived.add(`${message} [${name}]: ${waivers[0][1]}`);
      else problems.add(`${message} [${name}]`);
    }
    return { problems: [...problems], waived: [...waived] };
  }
}

function viewOf(kind: View['kind'], read: Array<{ file: ViewFile; cells: Liberty['cells'] }>): View {
  const cells = read.flatMap(({ file, cells: own }) => own.map((cell) => ({ ...cell, path: file.path })));
  return { kind, paths: read.map(({ file }) => file.path), cells };
}

/** A misspelt name among the set's options would otherwise have no effect. */
function checkOptions(spec: ViewSetSpec, views: View[], modules: Module[], unchecked: string[]): string[] {
  const cells = views[0]?.kind === 'liberty' ? views[0].cells.map(({ name }) => name) : [];
  for (const pattern of spec.dont_use ?? []) {
    if (!cells.some(wildcard(pattern))) unchecked.push(`dont_use ${pattern} matches no Liberty cell of this set`);
  }
  const problems = Object.keys(spec.parameters ?? {})
    .filter((name) => !modules.some(({ parameters }) => parameters.includes(name)))
    .map((name) => `no module of the Verilog view has the parameter ${name}`);
  if (spec.driver === undefined || cells.includes(spec.driver)) return problems;
  return [...problems, `the driver ${spec.driver} is no Liberty cell of this set`];
}

/** Checks the views of one set against each other. The verdict depends on the arguments alone. */
export async function checkSet(
  spec: ViewSetSpec,
  files: readonly ViewFile[],
  corners: Record<string, CornerSpec>,
  reader: ViewFiles,
): Promise<Verdict> {
  const ofKind = (kind: ViewKind): ViewFile[] => files.filter((file) => file.kind === kind);
  const libraries: Library[] = [];
  for (const file of ofKind('liberty')) libraries.push({ file, ...(await libertyOf(file, reader)) });
  const macros = [];
  for (const file of ofKind('lef')) macros.push({ file, cells: await lefOf(file, reader) });
  const { modules, unchecked } = await verilogOf(ofKind('verilog'), spec, reader);

  const views: View[] = [];
  for (const corner of new Set(libraries.map(({ file }) => file.corner))) {
    const own = libraries.filter(({ file }) => file.corner === corner);
    views.push(viewOf('liberty', own));
  }
  if (macros.length > 0) views.push(viewOf('lef', macros));
  if (spec.verilog) views.push({ kind: 'verilog', paths: ofKind('verilog').map(({ path }) => path), cells: modules });
  const findings: Findings = { problems: [], unchecked };
  const cells = compareViews(views, findings);
  checkPower(await textsOf(ofKind('upf'), reader), views, modules, findings);
  for (const { file, includes } of libraries) {
    for (const line of includes) unchecked.push(`${file.path}:${line}: include_file is not followed`);
    if (file.corner !== undefined && !Object.hasOwn(corners, file.corner)) {
      unchecked.push(`the conditions of ${file.path}: \`corners\` does not declare ${file.corner}`);
    }
  }

  const waivers = new Waivers(spec.waive ?? {});
  const borrowed = Object.entries(corners).map(([name, corner]) => {
    const here: Findings = { problems: [], unchecked };
    for (const library of libraries) {
      const own = library.file.corner;
      if (own === name || own === undefined) checkConditions(library, name, corner, own ? findings : here);
    }
    return { corner: name, ...waivers.judge(here.problems) };
  });
  const { problems, waived } = waivers.judge(findings.problems);
  problems.push(...checkOptions(spec, views, modules, unchecked));
  for (const name of waivers.unused) problems.push(`the waiver ${name} matches no inconsistency: remove it`);
  return { cells, problems, waived, unchecked: [...new Set(unchecked)], borrowed };
}
