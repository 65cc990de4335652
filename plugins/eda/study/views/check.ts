import type { Liberty } from '../../../../tools/formats/liberty.js';
import { compareViews, type Finding, type Findings, type View } from './compare.js';
import type { ViewFile, ViewFiles } from './files.js';
import { lefOf, libertyOf } from './readings.js';
import type { CornerSpec, ViewSetSpec } from './schema.js';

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

/** `*` matches any text. Nothing else is special, because names have brackets and slashes. */
function matches(pattern: string, name: string): boolean {
  const pieces = pattern.split('*').map((piece) => piece.replace(/[^\w]/g, '\\$&'));
  return new RegExp(`^${pieces.join('.*')}$`).test(name);
}

class Waivers {
  readonly unused: Set<string>;

  constructor(private readonly reasons: Record<string, string>) {
    this.unused = new Set(Object.keys(reasons));
  }

  judge(findings: readonly Finding[]): Judged {
    const [problems, waived] = [new Set<string>(), new Set<string>()];
    for (const { name, message } of findings) {
      const waivers = Object.entries(this.reasons).filter(([pattern]) => matches(pattern, name));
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

/** Checks the views of one set against each other. The verdict depends on the arguments alone. */
export async function checkSet(
  spec: ViewSetSpec,
  files: readonly ViewFile[],
  corners: Record<string, CornerSpec>,
  reader: ViewFiles,
): Promise<Verdict> {
  const findings: Findings = { problems: [], unchecked: [] };
  const libraries: Library[] = [];
  const macros = [];
  for (const file of files) {
    if (file.kind === 'liberty') libraries.push({ file, ...(await libertyOf(file, reader)) });
    else if (file.kind === 'lef') macros.push({ file, cells: await lefOf(file, reader) });
    else findings.unchecked.push(`${file.path} is pinned but not read`);
  }
  const views = [...new Set(libraries.map(({ file }) => file.corner))].map((corner) =>
    viewOf(
      'liberty',
      libraries.filter(({ file }) => file.corner === corner),
    ),
  );
  if (macros.length > 0) views.push(viewOf('lef', macros));
  const cells = compareViews(views, findings);

  const waivers = new Waivers(spec.waive ?? {});
  for (const { file, includes } of libraries) {
    for (const line of includes) findings.unchecked.push(`${file.path}:${line}: include_file is not followed`);
  }
  const borrowed = Object.entries(corners).map(([name, corner]) => {
    const here: Findings = { problems: [], unchecked: findings.unchecked };
    for (const library of libraries) {
      const own = library.file.corner;
      if (own === name || own === undefined) checkConditions(library, name, corner, own ? findings : here);
    }
    return { corner: name, ...waivers.judge(here.problems) };
  });
  const { problems, waived } = waivers.judge(findings.problems);
  for (const name of waivers.unused) problems.push(`the waiver ${name} matches no inconsistency: remove it`);
  return { cells, problems, waived, unchecked: [...new Set(findings.unchecked)], borrowed };
}
