import type { Blob } from '../../../cache/blobs.js';
import type { FileEntry, Manifest } from '../../../cache/digests.js';
import type { Digest, Json } from '../../../cache/hash.js';
import type { FailureOutcome, Formal, Metrics } from '../../../tools/tool.js';
import type { Checks } from '../study/checks.js';

export const RECORD_FORMAT = 1;

export type ReturnOutcome = 'complete' | 'violation' | 'formal';
export type AttemptOutcome = ReturnOutcome | FailureOutcome | 'timed-out' | 'cancelled' | 'unconfirmed' | 'over-budget';
export type Outcome = AttemptOutcome | 'gated' | 'blocked';

export function isReturn(outcome: Outcome): outcome is ReturnOutcome {
  return outcome === 'complete' || outcome === 'violation' || outcome === 'formal';
}

/** Everything that a tool can see. Its canonical JSON is hashed into the key, and compared by `plan`. */
export interface Request {
  /** Raised when the sandbox shows tools something else than before. */
  format: 1;
  command: readonly string[];
  /** Relative to /work: tools print it, and relative paths depend on it. */
  cwd: string;
  env: Readonly<Record<string, string>>;
  /** By name alone, so that no key holds a secret. */
  secrets?: readonly string[];
  /** Generated files by path, with their text. */
  files: Readonly<Record<string, string>>;
  /** Declared files by path, relative to `cwd`. An upstream output is here by its bytes, not by its request. */
  inputs: Manifest;
  /** A tool behaves otherwise where it may write. */
  writable?: readonly string[];
  /** Only what was asked for is kept, so asking for more is another request. */
  outputs: readonly string[];
  reports?: readonly string[];
  /** A resumed attempt finds these files. */
  checkpoint?: readonly string[];
  /** The digest of the image's manifest. */
  image: Digest;
  /** A return that nothing confined must never stand in for one that was. */
  isolation: string;
}

/** Everything that decides what is read from retained files. Its digest is the parser's key. */
export interface Parser {
  /** A built-in wrapper's name, or the path of a user's from the workspace root. */
  tool: string;
  /** Of the wrapper's code, the code that applies `checks`, and all that they import. */
  code: Digest;
  facts?: Json;
  exits: readonly number[];
  metrics: Metrics;
  checks: Checks;
}

/** Where the parts of a request were found, and what it held. No part of a key: a replay looks there again. */
export interface Setup {
  image: string;
  needs: Record<'programs' | 'optionalPrograms' | 'data', readonly string[]>;
  /** The inputs that were bound live: by path, the host's folder, from the workspace root if it lies within. */
  folders?: Record<string, string>;
  threads?: number;
  licenses?: Record<string, number>;
  licenseServers?: string[];
}

/** `unreported` was not observed; `not-applicable` cannot be, as the CPU time of a refused request. */
export type Observed = number | 'unreported' | 'not-applicable';

export interface Metric {
  /** A whole number beyond 2^53 is a string of its digits, so that no JSON reader rounds it. */
  value: number | 'unreported' | `${bigint}`;
  unit?: string;
}

/** A parameter in JSON. A whole number beyond 2^53 is a string of its digits. */
export type Value = number | string | boolean;

export interface Cost {
  queueMs: Observed;
  wallMs: Observed;
  cpuMs: Observed;
  peakMemoryBytes: Observed;
  storageBytes: Observed;
  seatMs: Observed;
}

/** Who asked first. Others that make the same request share the attempt. */
export interface Origin {
  study: string;
  stage: string;
  candidate: { id: string; name: string; parameters: Record<string, Value> };
  /** The values of the stage's `each`. */
  member?: Record<string, Value>;
}

/** What an attempt was asked, started from, returned and cost. It never changes. */
export interface AttemptRecord extends Origin {
  format: typeof RECORD_FORMAT;
  id: string;
  /** The attempt whose files these are: `id` itself, except in a `reparse`. */
  attempt: string;
  kind: 'initial' | 'retry' | 'repeat' | 'rerun' | 'reparse' | 'replay';
  /** The record that this one retries, repeats, supersedes, reparses or replays. */
  parent?: string;
  /** Why an earlier attempt at the same key did not serve. */
  miss?: string;
  /** Why the team's cache did not serve, where there is one. */
  remoteMiss?: string;
  /** 1 and up for a planned repeat and its retries. */
  repeat?: number;
  /** The attempt whose checkpoint this one started from. */
  resumedFrom?: string;
  run: string;
  /** Absent where the stage could not be translated. */
  key?: Digest;
  request?: Request;
  parser?: Parser;
  setup?: Setup;
  /** Present if it read what the study marked as confidential, with the paths of those inputs. */
  confidential?: readonly string[];
  /** The names of the secrets that were struck from its log and reports: its own and those of earlier stages. */
  redacted?: readonly string[];
  /** The attempts whose outputs are among the inputs. */
  upstream: readonly string[];
  versions: { nxEda: string; tool: string; wrapper: Digest | 'not-applicable'; parser: Digest | 'not-applicable' };
  /** Corner, seed and threads. */
  conditions: Record<string, Value>;
  /** The view sets that the stage used: each one's digest, and the inconsistencies that the study waived. */
  views?: Record<string, { digest: Digest; waived: readonly string[] }>;
  /** The limits that were set on the attempt. */
  limits: Record<string, number>;
  backend: string;
  outcome: AttemptOutcome;
  reason?: string;
  status: {
    scheduling: 'refused' | 'queued' | 'launched';
    /** `exited`, `crashed`, `limit`, `cancelled`, `not-started`, `infrastructure`, `changed-input` or `refused`. */
    cause: string;
    exitCode?: number;
    signal?: string;
    /** The limit that struck. */
    limit?: string;
    artifacts: 'complete' | 'partial' | 'none' | 'quarantined';
    parser: 'parsed' | 'failed' | 'not-run';
    cancellation: 'confirmed' | 'unconfirmed' | 'not-applicable';
  };
  metrics: Record<string, Metric>;
  violations: readonly string[];
  formal?: Formal;
  /** Warnings that no parser recognised. */
  warnings: readonly string[];
  /** Files for later stages, by path. Partial ones too, where the outcome is no return. */
  outputs: Record<string, FileEntry>;
  reports: Record<string, FileEntry>;
  checkpoint?: Record<string, FileEntry>;
  log?: Blob;
  /** ISO 8601. `started` is absent where no tool was launched. */
  times: { queued: string; started?: string; ended: string };
  cost: Cost;
}
