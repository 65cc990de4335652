import { StageFailure, type Context, type Formal, type Returned } from '../tool.js';
import type { YosysOptions } from './options.js';
import type { Script } from './script.js';

export const DEFAULT_DEPTH = 20;
export const COUNTEREXAMPLE = 'counterexample.vcd';

/**
 * Leaves only cells that `sat` can read. It ticks every flip-flop in every step, whatever its clock, so the clocks are
 * written to `report` for `checkOneClock`. With `multiclock` they are inputs like any other.
 */
export function toSteps({ multiclock }: Pick<YosysOptions, 'multiclock'>, report: string): Script {
  const flat = ['setattr -unset keep_hierarchy', 'setattr -mod -unset keep_hierarchy', 'flatten', 'memory -nordff'];
  if (multiclock) return { lines: [...flat, 'clk2fflogic'] };
  const listClocks = ['design -push-copy', 'simplemap t:$dff', 'opt_clean -purge', `dump -o ${report} t:$_DFF_?_`];
  return { lines: [...flat, 'async2sync', 'dffunmap', ...listClocks, 'design -pop'], reports: [report] };
}

export function checkOneClock(returned: Returned, reports: readonly string[]): void {
  const clocks = new Set<string>();
  for (const report of reports) {
    for (const [, edge, net = ''] of returned.text(report).matchAll(/cell \$_DFF_([NP])_ .*\n[^]*?connect \\C (.*)/g)) {
      clocks.add(`${edge === 'P' ? 'posedge' : 'negedge'} ${net.replaceAll('\\', '')}`);
    }
  }
  if (clocks.size <= 1) return;
  const reason = `the design has several clocks (${[...clocks].slice(0, 4).join(', ')}); set \`multiclock: true\``;
  throw new StageFailure('setup-failure', reason);
}

/** From the report of `select -count t:$assert`. Without an assertion any design would pass. */
export function assertionCount(report: string, top: string): number {
  const assertions = Number(/(\d+) objects/.exec(report)?.[1]);
  if (assertions) return assertions;
  throw new StageFailure('setup-failure', `${top} has no assertion to prove; is it under a macro other than FORMAL?`);
}

/** The start of a `sat` command whose messages go to `report` too. */
export function sat({ solver_timeout: seconds }: YosysOptions, context: Context, report: string): string {
  if (seconds && context.embedded) {
    throw new StageFailure(
      'invalid-request',
      'embedded Yosys ignores `solver_timeout`; use `timeout`, or `image: path`',
    );
  }
  return `tee -o ${report} sat${seconds ? ` -timeout ${seconds}` : ''}`;
}

/** What `sat -tempinduct` found. It exits with 0 in every case. */
export function readInduction(report: string): Formal {
  const steps = (pattern: RegExp): number => Number([...report.matchAll(pattern)].at(-1)?.[1] ?? 0);
  const bound = steps(/^Base case for induction length (\d+) proven/gm);
  if (report.includes('model found for base case: FAIL!')) return { result: 'counterexample', bound: bound + 1 };
  if (report.includes('Induction step proven: SUCCESS!')) return { result: 'proof' };
  if (report.includes('TIMEOUT!')) return { result: 'unknown', bound };
  if (report.includes('Reached maximum number of time steps') && bound > 0) return { result: 'bounded', bound };
  throw new StageFailure('parser-failure', 'the report of `sat` has no result');
}
