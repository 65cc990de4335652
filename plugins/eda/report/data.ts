import type { Summary } from '../harness/summary.js';
import type { AttemptRecord, Origin, Value } from '../store/record.js';
import type { FunnelStep, Standing } from './standing.js';

/** Whole candidates and records are packed in groups of this many, in the order of `rows` and of the attempts. */
export const CHUNK = 250;

/** What the page reads when it opens. */
export interface PageData {
  study: Omit<Summary, 'candidates' | 'frozen'>;
  /** Of the whole study, as are `funnel`, `causes` and `costs`. */
  totals: { candidates: number; front: number };
  omissions: string[];
  funnel: FunnelStep[];
  causes: PageCause[];
  rows: PageRow[];
  /** Those that vary. */
  parameters: Column[];
  /** The objectives first. */
  metrics: Column[];
  costs: StageCost[];
}

export interface PageRow {
  name: string;
  standing: Standing;
  stage?: string;
  isFront?: true;
  isBaseline?: true;
}

export interface Column {
  label: string;
  unit?: string;
  better?: 'lower' | 'higher';
  /** The stage or member that a metric comes from. */
  slot?: string;
  /** One for each row. */
  values: Array<Value | null>;
}

export interface PageCause {
  title: string;
  isViolation: boolean;
  count: number;
  row: number;
  stage: string;
  reason: string;
  lines: string[];
  next: string;
}

/** One for each record in the page. */
export interface Attempt extends Pick<AttemptRecord, 'id' | 'run' | 'stage' | 'kind' | 'outcome'> {
  candidate: string;
  times: [queued: number, started: number, ended: number];
}

/** A sum with an unreported term is unreported. */
export interface StageCost extends Partial<Record<'wallMs' | 'cpuMs' | 'queueMs', number | 'unreported'>> {
  stage: string;
  attempts: number;
  retries: number;
}

/** A record without its environment, generated files and digests of files, and with the end of its log. */
export interface PageRecord {
  origin: Origin;
  links: Pick<AttemptRecord, 'kind' | 'parent' | 'resumedFrom' | 'upstream'>;
  facts: Pick<AttemptRecord, 'id' | 'attempt' | 'key' | 'versions' | 'conditions' | 'views' | 'limits' | 'backend'> &
    Pick<AttemptRecord, 'outcome' | 'reason' | 'status' | 'metrics' | 'times' | 'cost'>;
  violations: string[];
  warnings: string[];
  command: string[];
  image?: string;
  isolation?: string;
  inputs: string[];
  outputs: string[];
  reports: string[];
  log?: string;
  logIsCut: boolean;
}
