import type { AttemptRecord } from '../store/record.js';
import type { Turn } from './admission.js';
import type { Prepared } from './prepared.js';

/** As much of a record as a run keeps in memory for each request. */
export interface Answer extends Pick<
  AttemptRecord,
  'id' | 'attempt' | 'outcome' | 'reason' | 'metrics' | 'formal' | 'outputs' | 'reports' | 'log' | 'stage'
> {
  /** The parser's key, where one ran. */
  parser?: string;
  /** The attempt's limits, where one of them or a prover's giving up may have decided the outcome. */
  limits?: AttemptRecord['limits'];
  /** A limit struck. */
  wasStopped: boolean;
  /** The first that no parser recognised. */
  warning?: string;
  source?: 'executed' | 'local' | 'remote';
}

export function answerOf(record: AttemptRecord, source: Answer['source']): Answer {
  const { id, attempt, outcome, reason, metrics, formal, outputs, reports, log, status, limits, stage, versions } =
    record;
  const wasStopped = status.limit !== undefined;
  return {
    id,
    attempt,
    outcome,
    reason,
    metrics,
    formal,
    outputs,
    reports,
    log,
    stage,
    parser: status.parser === 'not-run' ? undefined : versions.parser,
    limits: wasStopped || formal ? limits : undefined,
    wasStopped,
    warning: record.warnings[0],
    source,
  };
}

/** Gets requests their returns: a run by running tools, a plan by saying that it would. */
export interface Resolver {
  /** Announces requests that a candidate may come to make, so that scarce attempts can go in candidate order. */
  turn(rank: number, stage: string, attempts: number): Turn;
  pass(turn: Turn): void;
  /** Undefined where no tool was or will be started for it now. `first` is the return that a planned repeat repeats. */
  resolve(prepared: Prepared, turn: Turn, repeat: number, first?: Answer): Promise<Answer | undefined>;
  /** The id of the record of a request that could not be made. */
  refuse(
    refused: Pick<Prepared, 'stage' | 'origin'>,
    outcome: AttemptRecord['outcome'],
    reason: string,
  ): string | undefined;
}
