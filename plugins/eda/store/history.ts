import type { Digest } from '../../../cache/hash.js';
import type { Database } from './database.js';

/** What a run found. Runs that find the same share one. */
export interface PastRun {
  /** Tells apart the runs of one experiment that took other candidates or stages, or cite other records. */
  findings: Digest;
  /** The summary's `experiment`. */
  id: Digest;
  study: string;
  /** Every candidate and every stage. */
  whole: boolean;
  /** The first run that found this, and when it ended. */
  run: string;
  ended: string;
  /** Blobs: that run's summary, and the ids of the records that it cites. */
  summary: Digest;
  cited: Digest;
}

type Row = [findings: Digest, id: Digest, study: string, whole: number, run: string, ended: string, Digest, Digest];

/** Past experiments. Those of a study are in the order of their last runs. */
export class History {
  constructor(private readonly database: Database) {}

  /** Adds it, or makes it the study's latest. */
  put({ findings, id, study, whole, run, ended, summary, cited }: PastRun): void {
    this.database.run(
      `REPLACE INTO history
       VALUES (?, ?, ?, ?, ?, (SELECT ifnull(max(turn), 0) + 1 FROM history WHERE study = ?), ?, ?, ?)`,
      findings,
      id,
      study,
      Number(whole),
      run,
      study,
      ended,
      summary,
      cited,
    );
  }

  get(findings: Digest): PastRun | undefined {
    return this.select('findings = ?', findings)[0];
  }

  /** The one in which a record with this `run` was made. */
  ofRun(run: string): PastRun | undefined {
    return this.select('run = ?', run)[0];
  }

  /** The latest first. */
  ofStudy(study: string, most: number, wholeOnly = false): PastRun[] {
    return this.select('study = ? AND whole >= ? ORDER BY turn DESC LIMIT ?', study, Number(wholeOnly), most);
  }

  /** Those whose id begins with these hexadecimal digits: whole ones first, then the latest. */
  withId(prefix: string): PastRun[] {
    return this.select('id >= ? AND id < ? ORDER BY whole DESC, turn DESC', prefix, `${prefix}g`);
  }

  studies(): string[] {
    return this.database.rows<[string]>('SELECT DISTINCT study FROM history').flat();
  }

  private select(clauses: string, ...parameters: Array<string | number>): PastRun[] {
    const sql = `SELECT findings, id, study, whole, run, ended, summary, cited FROM history WHERE ${clauses}`;
    return this.database
      .rows<Row>(sql, ...parameters)
      .map(([findings, id, study, whole, run, ended, summary, cited]) => ({
        findings,
        id,
        study,
        whole: whole === 1,
        run,
        ended,
        summary,
        cited,
      }));
  }
}
