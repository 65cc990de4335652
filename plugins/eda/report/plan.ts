import type { Difference } from '../harness/difference.js';
import type { Plan, PlannedRequest } from '../harness/plan.js';
import { budgetName, budgetUse, counted, formatDuration, formatValues, plain, shorten } from './text.js';

const MOST_GROUPS = 20;
const MOST_NAMES = 4;
const KINDS: Record<Difference['kind'], string> = {
  input: 'input',
  tool: 'tool file',
  script: 'script',
  variable: 'variable',
  option: 'option',
  setting: 'setting',
};

export function formatDifference({ kind, name, change, from, to }: Difference): string {
  const values = [from, to].flatMap((text) => (text === undefined ? [] : [shorten(plain(text.trim()), 100)]));
  return `${KINDS[kind]} ${plain(name)} ${change === 'changed' ? change : `was ${change}`}${values.length > 0 ? `: ${values.join(' → ')}` : ''}`;
}

export function some(items: readonly string[], most: number): string[] {
  return items.length > most ? [...items.slice(0, most), `and ${items.length - most} more`] : [...items];
}

function nameOf({ candidate, member }: PlannedRequest): string {
  return plain(member ? `${candidate} (${formatValues(member)})` : candidate);
}

export function formatPlan(plan: Plan): string {
  const lines = [`Plan for ${plan.study}: ${counted(plan.candidates, 'candidate')}`, ''];
  const width = Math.max(0, ...Object.keys(plan.stages).map((name) => name.length));
  let [atLeastMs, atMostMs] = [0, 0];
  const untimed: string[] = [];
  for (const [name, { run, reuse, remote, later, gated, wallMsEach }] of Object.entries(plan.stages)) {
    const parts = [
      `${run} to run`,
      `${reuse} to reuse${remote ? ` (${remote} from the remote cache)` : ''}`,
      later > 0 && `${later} known once earlier stages have run`,
      gated > 0 && `${gated} gated`,
    ];
    lines.push(`  ${name.padEnd(width)}  ${parts.filter(Boolean).join(', ')}`);
    if (wallMsEach !== 'unreported')
      [atLeastMs, atMostMs] = [atLeastMs + run * wallMsEach, atMostMs + (run + later) * wallMsEach];
    else if (run + later > 0) untimed.push(name);
  }

  const groups = new Map<string, string[]>();
  for (const request of plan.requests) {
    const why = [
      `${request.stage}: ${plain(request.reason)}`,
      ...some(request.differences.map(formatDifference), 8).map((line) => `  ${line}`),
    ].join('\n');
    const names = groups.get(why) ?? [];
    names.push(nameOf(request));
    groups.set(why, names);
  }
  for (const [why, names] of [...groups].slice(0, MOST_GROUPS))
    lines.push('', why, `  for ${some(names, MOST_NAMES).join(', ')}`);
  if (groups.size > MOST_GROUPS)
    lines.push('', `${counted(groups.size - MOST_GROUPS, 'more cause')}: --json lists every request.`);
  for (const { stage, outcome, reason, count } of plan.problems.slice(0, MOST_GROUPS)) {
    lines.push('', `${stage}: ${counted(count, 'request')} would end as ${outcome}`, `  ${plain(reason)}`);
  }

  lines.push('');
  if (plan.requests.length === 0) lines.push('Nothing would run.');
  if (atMostMs > 0) {
    const most = atMostMs > atLeastMs ? `, and up to ${formatDuration(atMostMs)} with the later requests` : '';
    lines.push(`Tool time, from past attempts: ${formatDuration(atLeastMs)}${most}.`);
  }
  if (untimed.length > 0) lines.push(`No past attempt says how long these take: ${untimed.join(', ')}.`);
  for (const line of plan.budget) {
    const wanted = plan.requests.filter(({ stage }) => stage === (line.stage ?? stage)).length;
    const refused = line.resource === 'attempts' ? wanted - Math.max(0, line.quota - line.spent) : 0;
    const short = refused > 0 ? ` ${counted(refused, 'request')} would be refused.` : '';
    lines.push(`Budget, ${budgetName(line)}: ${budgetUse(line)} spent.${short}`);
  }
  return [...lines, ...plan.warnings.map(plain)].join('\n');
}
