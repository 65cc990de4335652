import type { BindReport } from './views.js';

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** The first few of a list that may be long. */
export function abridged(items: readonly string[], most: number): string[] {
  return items.length > most + 1 ? [...items.slice(0, most), `and ${items.length - most} more`] : [...items];
}

export function formatBindReport({ passed, lock, sets }: BindReport): string {
  if (sets.length === 0) return 'This study has no view sets.';
  const lines = sets.flatMap(({ name, changed, cells, problems, waived, unchecked }) => [
    problems.length > 0
      ? `${name}: refused, ${counted(problems.length, 'problem')}`
      : `${name}: ${counted(cells, 'cell')}, ${changed ? (passed ? 'bound' : 'not bound yet') : 'unchanged'}`,
    ...problems.map((problem) => `  ${problem}`),
    ...waived.map((waiver) => `  waived: ${waiver}`),
    ...abridged(unchecked, 20).map((note) => `  unchecked: ${note}`),
  ]);
  if (!passed)
    lines.push(`${lock} is as it was. Mend the views, or list a problem's [name] under the set's \`waive\`.`);
  else lines.push(sets.some(({ changed }) => changed) ? `Wrote ${lock}. Commit it.` : `${lock} is up to date.`);
  return lines.join('\n');
}
