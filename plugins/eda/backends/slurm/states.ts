import type { Cause } from '../backend.js';

/** The states in which no process of the job is left. Until then `squeue` shows COMPLETING. */
const FINAL = /^(COMPLETED|FAILED|CANCELLED|TIMEOUT|DEADLINE|OUT_OF_MEMORY|PREEMPTED|NODE_FAIL|BOOT_FAIL)$/;

/** Reasons for pending that no other job's end will remove. */
const NEVER = new RegExp(
  `^(${[
    'Partition(Config|TimeLimit|NodeLimit)',
    'BadConstraints|DependencyNeverSatisfied|MaxMemPerLimit',
    'Invalid(Account|QOS)|(Account|QOS)NotAllowed',
    String.raw`(QOS|Assoc)Max\w+Per(Job|Node)\w*|QOSMin\w+`,
    'launch failed requeued held',
  ].join('|')})$`,
);

/** What slurmstepd prints in the job's output, which outlasts Slurm's own memory of the job. */
const REMARKS: ReadonlyArray<[RegExp, string]> = [
  [/oom[-_]kill|Exceeded job memory limit/, 'OUT_OF_MEMORY'],
  [/\*\*\* JOB .* DUE TO PREEMPTION/, 'PREEMPTED'],
  [/\*\*\* JOB .* DUE TO TIME LIMIT/, 'TIMEOUT'],
  [/\*\*\* JOB .* DUE TO NODE FAILURE/, 'NODE_FAIL'],
  [/\*\*\* JOB .* CANCELLED AT/, 'CANCELLED'],
];

export function isFinal(state: string): boolean {
  return FINAL.test(state);
}

export function isHopeless(reason: string): boolean {
  return NEVER.test(reason);
}

/** How the job ended. `listed` is undefined where Slurm has forgotten it. */
export function finalState(listed: string | undefined, output: string): string | undefined {
  const remarked = REMARKS.find(([remark]) => remark.test(output))?.[1];
  // A memory kill can be listed as COMPLETED, FAILED or CANCELLED.
  return remarked === 'OUT_OF_MEMORY' ? remarked : (listed ?? remarked);
}

/** For any final state but COMPLETED. `job` names it. */
export function causeOf(state: string, job: string, said: string): Cause {
  const detail = `Slurm ended ${job} as ${state}`;
  if (state === 'OUT_OF_MEMORY') return { kind: 'limit', limit: 'memory', detail };
  if (state === 'TIMEOUT') return { kind: 'limit', limit: 'run-time', detail };
  if (state === 'DEADLINE') return { kind: 'limit', limit: 'queue-wait', detail };
  if (state === 'CANCELLED') return { kind: 'cancelled', detail: `${detail}, which this run did not ask for` };
  if (state !== 'FAILED') return { kind: 'infrastructure', detail };
  return {
    kind: 'infrastructure',
    detail: `${detail}: ${said || 'it printed nothing. Do the nodes see the workspace?'}`,
  };
}
