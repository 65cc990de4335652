import type { Summary } from '../harness/summary.js';
import type { AttemptRecord } from '../store/record.js';

/** All that a report is made from, so that a run and a folder of exported records give the same one. */
export interface ReportSource {
  summary: Summary;
  /** Those that the run made or cites, with their parents, oldest first. */
  records(): Iterable<AttemptRecord>;
  record(id: string): AttemptRecord | undefined;
  /** The end of what the attempt printed. Undefined where no log is kept. */
  logTail(record: AttemptRecord, bytes: number): string | undefined;
}
