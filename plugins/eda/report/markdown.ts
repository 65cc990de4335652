import type { Summary } from '../harness/summary.js';
import { causesOf, causeTitle, nextCommand } from './causes.js';
import { shownValue } from './columns.js';
import { formatRequests, shortlistOf } from './shortlist.js';
import { formatVerdict, funnelOf, standingsIn } from './standing.js';
import { budgetName, budgetUse, counted, formatNumber, plain, shorten, withUnit } from './text.js';

const MOST_COLUMNS = 8;
const MOST_ITEMS = 10;
const LONGEST_TEXT = 300;

/** A code span: the one place where a forge makes no link, mention, formula or emoji of a text. */
function code(text: string): string {
  const line = shorten(plain(text), LONGEST_TEXT).trim() || ' ';
  const fence = '`'.repeat(Math.max(0, ...(line.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  return line.includes('`') ? `${fence} ${line} ${fence}` : `${fence}${line}${fence}`;
}

/** The first `texts` columns are set left, and the others right. */
function table(texts: number, header: string[], rows: string[][]): string {
  const rule = header.map((_, index) => (index < texts ? '---' : '--:'));
  // Parsers differ on whether a backslash before an escaped bar undoes the escape.
  const escape = (cell: string): string => cell.replaceAll('\\|', '\\ |').replaceAll('|', '\\|');
  return [header, rule, ...rows].map((cells) => `| ${cells.map(escape).join(' | ')} |`).join('\n');
}

function list(title: string, items: string[], total: number): string[] {
  const more = total > items.length ? [`and ${formatNumber(total - items.length)} more`] : [];
  return total === 0 ? [] : [`### ${title}`, [...items, ...more].map((item) => `- ${item}`).join('\n')];
}

function candidates(summary: Summary): string[] {
  const { rows, caption, columns } = shortlistOf(summary);
  const shown = columns.slice(0, MOST_COLUMNS);
  const cells = rows.map(({ candidate, verdict, onFront, isBaseline }) => [
    code(candidate.name) + (isBaseline ? ' (baseline)' : ''),
    onFront ? '**best trade-off**' : verdict.stage ? code(formatVerdict(verdict)) : verdict.standing,
    ...shown.map((column) => formatNumber(shownValue(column, candidate) ?? '')),
  ]);
  const header = ['Candidate', 'Standing', ...shown.map(({ label, unit }) => code(withUnit(label, unit)))];
  return [`### ${caption ?? 'Candidates'}`, table(2, header, cells)];
}

function funnel(summary: Summary): string[] {
  const steps = funnelOf(summary);
  const seen = standingsIn(steps);
  const rows = steps.map(({ stage, counts }) => [code(stage), ...seen.map((name) => formatNumber(counts[name]))]);
  return ['### Candidates by stage', table(1, ['Stage', ...seen], rows)];
}

/** For a pull request: short enough for a comment, whatever the study's size. */
export function markdownSummary(summary: Summary): string {
  const causes = causesOf(summary);
  const problems = causes.slice(0, MOST_ITEMS).map((cause) => {
    const what = `${code(causeTitle(cause))} in ${counted(cause.count, 'candidate')}, first ${code(cause.candidate.name)}`;
    return `${what}: ${code(cause.result.reason ?? cause.result.outcome)}. Next: ${code(nextCommand(summary.study, cause))}`;
  });
  const budget = summary.budget.map((line) => `${code(budgetName(line))}: ${budgetUse(line)}`);
  const blocks = [
    `## Study ${code(summary.study)} ${summary.passed ? 'passed' : 'failed'}`,
    ...(summary.reason ? [`Why: ${code(summary.reason)}`] : []),
    `${counted(summary.candidates.length, 'candidate')}. Requests: ${formatRequests(summary)}`,
    ...candidates(summary),
    ...funnel(summary),
    ...list('Failures and violations', problems, causes.length),
    ...list('Budget', budget, budget.length),
    ...list('Warnings', summary.warnings.slice(0, MOST_ITEMS).map(code), summary.warnings.length),
  ];
  return `${blocks.join('\n\n')}\n`;
}
