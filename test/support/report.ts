import fc from 'fast-check';
import type { CandidateResult, RequestResult, Summary } from '../../plugins/eda/harness/summary.js';
import type { ReportSource } from '../../plugins/eda/report/source.js';
import type { AttemptRecord } from '../../plugins/eda/store/record.js';
import { study } from './workspace.js';

const START = Date.parse('2030-01-01T00:00:00Z');
const metric = (value: number, unit?: string) => ({ value, unit });

/**
 * A made-up run of any size, for the writers: an estimate, a gate that lets `passing` candidates through, synthesis
 * and timing at two corners. Candidates 3, 20, 37... crash, 5, 22, 39... miss timing, and 1, 18, 35... are retried.
 */
export function madeUpRun(size: number, passing = Math.ceil(size * 0.75)) {
  const records = new Map<string, AttemptRecord>();
  const logs = new Map<string, string>();

  function attempt(
    candidate: CandidateResult,
    stage: string,
    result: RequestResult,
    more: Partial<AttemptRecord> = {},
  ) {
    const id = `a${records.size}`;
    const at = (offset: number) => new Date(START + records.size * 400 + offset).toISOString();
    const { name, parameters } = candidate;
    records.set(id, {
      format: 1,
      id,
      attempt: id,
      kind: 'initial',
      run: 'r1',
      study: 'made-up',
      stage,
      candidate: { id: candidate.id, name, parameters },
      key: id.padEnd(64, '0'),
      upstream: [],
      versions: { nxEda: '0.1.0', tool: 'tool 1.2', wrapper: 'not-applicable', parser: 'not-applicable' },
      conditions: { threads: 1, ...more.member },
      limits: {},
      backend: 'local',
      outcome: result.outcome,
      reason: result.reason,
      status: { scheduling: 'launched', cause: 'exited', artifacts: 'complete', parser: 'parsed' },
      metrics: result.metrics,
      violations: result.outcome === 'violation' ? [result.reason] : [],
      warnings: [`wire w_${id} has no driver`],
      outputs: {},
      reports: {},
      times: { queued: at(0), started: at(500), ended: at(1250) },
      cost: { queueMs: 500, wallMs: 750, cpuMs: 700, peakMemoryBytes: 2 ** 25, storageBytes: 4096, seatMs: 0 },
      ...more,
    } as AttemptRecord);
    logs.set(id, `log of ${id}\n${result.outcome === 'tool-failure' ? 'ERROR: no module mac\n' : ''}bye\n`);
    return { ...result, attempt: id, key: records.get(id)!.key, source: 'executed' as const };
  }

  const candidates = Array.from({ length: size }, (_, index) => {
    const parameters = {
      rows: 1 + Math.floor(index / 4),
      buffer: 64 << (index % 2),
      style: index % 4 < 2 ? 'fast' : 'lean',
      bits: 8,
    };
    const name = `rows=${parameters.rows},buffer=${parameters.buffer},style=${parameters.style}`;
    const candidate: CandidateResult = { id: `c${index}`, name, parameters, stages: {} };
    const { stages } = candidate;
    const [violations, area] = [metric(0), 1000.5 + index * 100 + ((index * 7919) % 450)];
    stages.estimate = { outcome: 'complete', metrics: { area: metric((index + 10) / 1e4, 'mm2'), violations } };
    if (index >= passing) {
      stages.synth = { outcome: 'gated', reason: 'estimate.area <= 1mm2 does not hold', metrics: {} };
      stages.sta = { outcome: 'gated', reason: 'synth is gated', metrics: {} };
      return candidate;
    }
    if (index % 17 === 3) {
      const reason = `exit code 1 after ${index} steps`;
      stages.synth = attempt(candidate, 'synth', { outcome: 'tool-failure', reason, metrics: {} });
      stages.sta = { outcome: 'blocked', reason: 'synth failed', metrics: {} };
      return candidate;
    }
    const outage = { outcome: 'infrastructure-failure', reason: 'no licence seat', metrics: {} } as const;
    const parent = index % 17 === 1 ? attempt(candidate, 'synth', outage).attempt : undefined;
    const metrics = { area: metric(area, 'um2'), cells: metric(Math.round(area / 9)), violations };
    stages.synth = attempt(
      candidate,
      'synth',
      { outcome: 'complete', metrics },
      parent ? { parent, kind: 'retry' } : {},
    );
    const fmax = Math.round(100 + 20 * Math.sqrt(index) + ((index * 104_729) % 61));
    const late = index % 17 === 5;
    const members = ['typ', 'slow'].map((corner) => {
      const broken = late && corner === 'slow';
      const result: RequestResult = {
        outcome: broken ? 'violation' : 'complete',
        reason: broken ? 'setup slack is -0.25 ns' : undefined,
        metrics: {
          fmax: metric(corner === 'slow' ? fmax : fmax + 40, 'MHz'),
          slack: metric(broken ? -0.25 : 0.5, 'ns'),
          violations: metric(Number(broken)),
        },
      };
      const more = { member: { corner }, upstream: [stages.synth!.attempt!] };
      return { each: { corner }, ...attempt(candidate, 'sta', result, more) };
    });
    const { outcome, reason } = members[1]!;
    stages.sta = { outcome, reason, metrics: { violations: metric(Number(late)) }, members };
    candidate.objectives = { 'synth.area': metrics.area, 'min(sta.fmax)': metric(fmax, 'MHz') };
    return candidate;
  });

  const summary: Summary = {
    format: 1,
    study: 'made-up',
    experiment: 'e'.repeat(64),
    passed: false,
    reason: 'synth failed',
    counts: { executed: records.size, reused: 2, gated: 2 * (size - passing), failed: Math.ceil((passing - 3) / 17) },
    parameters: { rows: {}, buffer: { unit: 'KiB' }, style: {}, bits: {} },
    stages: {
      estimate: { tool: 'formula', after: [], axes: [], metrics: { area: { unit: 'mm2' } } },
      synth: {
        tool: 'yosys',
        after: ['estimate'],
        axes: [],
        metrics: { area: { unit: 'um2', better: 'lower' }, cells: {} },
      },
      sta: {
        tool: 'opensta',
        after: ['synth'],
        axes: ['corner'],
        metrics: { fmax: { unit: 'MHz', better: 'higher' }, slack: { unit: 'ns' } },
      },
    },
    objectives: { minimize: ['synth.area'], maximize: ['min(sta.fmax)'] },
    baseline: 'c2',
    budget: [
      { resource: 'attempts', quota: 4 * size, spent: records.size },
      { stage: 'sta', resource: 'wall', quota: 7_200_000, spent: 90_000 },
    ],
    savedMs: 41_000,
    warnings: [],
    candidates,
  };
  const source: ReportSource = {
    summary,
    records: () => records.values(),
    record: (id) => records.get(id),
    logTail: (record, bytes) => logs.get(record.attempt)?.slice(-bytes),
  };
  return { source, summary, records, logs };
}

/** Pieces that mean something to HTML, XML, Markdown, a spreadsheet or a terminal. */
export const AWKWARD = [
  ...'=+-@;,"\'`|\\<>&*_#$ \t\r\n\0\u0007\u009b\u202e\ufffe界',
  '\ud800',
  '=1+1',
  '</script>',
  '<img src=x onerror=document.title=1>',
  '<!--',
  ']]>',
  '&amp;',
  '[a](b)',
  'www.example.test',
  '```',
  'true',
  '\u001b[2J',
  '\u001b[31m',
  '\u001b]0;title\u0007',
  'a long word '.repeat(5),
];

export const awkwardText = fc
  .array(fc.oneof({ arbitrary: fc.constantFrom(...AWKWARD), weight: 5 }, fc.string({ unit: 'binary' })), {
    minLength: 1,
  })
  .map((pieces) => pieces.join(''))
  .filter(Boolean);

/** Eight candidates, with this text in each place that a user or a tool writes. */
export function awkwardRun(text: string) {
  const run = madeUpRun(8);
  const { summary, records, logs } = run;
  Object.assign(summary, { study: text, reason: text, warnings: [text] });
  summary.parameters.buffer!.unit = summary.stages.synth!.metrics.area!.unit = text;
  for (const index of [0, 3, 5]) {
    const candidate = summary.candidates[index]!;
    candidate.name = candidate.parameters.style = text;
    for (const result of Object.values(candidate.stages).flatMap((stage) => [stage, ...(stage.members ?? [])])) {
      result.reason &&= text;
    }
  }
  for (const { stages } of summary.candidates)
    if (stages.sta!.members) stages.sta!.members[0]!.each.corner = `t${text}`;
  for (const record of records.values()) {
    Object.assign(record, { warnings: [text], conditions: { corner: text } });
    record.candidate.name = text;
    logs.set(record.id, `ERROR ${text}`);
  }
  return run;
}

/** A real study in which one candidate is clean, three fail of two causes, one breaks a limit and one is gated. */
export function mixedStudy() {
  const yaml = `
parameters:
  size: { unit: KiB, values: [1KiB, 2KiB, 3KiB, 4KiB, 5KiB, 6KiB] }
baseline: { size: 1KiB }
stages:
  guess:
    tool: formula
    metrics: { area: { value: size / 1KiB * 10, unit: um2 } }
  sim:
    tool: command
    when: [guess.area < 55um2]
    each: { load: [crc, gemm] }
    run: bash sim.sh "$size" "$load"
    inputs: [sim.sh]
    metrics: { cycles: { regex: 'cycles (\\d+)' } }
    limits: [cycles > 200]
budget: { attempts: 50 }
objectives: { minimize: [guess.area, max(sim.cycles)] }
`;
  const script = String.raw`
case $1 in
  2 | 3) printf 'Error: \033[2Jbank %s overflows\nbye\n' "$1"; exit 1 ;;
  4) printf 'Error: no such trace\nbye\n'; exit 1 ;;
esac
echo "cycles $((600 / $1 + $(printf %s "$2" | wc -c)))"
`;
  return study(yaml, { 'sim.sh': script });
}
