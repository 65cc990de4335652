import type { Image, LivePart } from './image.js';

/** One attempt, ready to launch. */
export interface Job {
  /** The attempt's id. */
  id: string;
  stage: string;
  /**
   * The attempt's own folder, which does not exist yet. The back end makes it, and the harness removes it. The tool
   * writes below `work/`, which it sees as /work; its standard output and error go to `log`.
   */
  folder: string;
  command: readonly string[];
  /** Where the tool starts, relative to `work/`. */
  cwd: string;
  /** Added to the fixed environment and the image's. It may hold secrets, so it is never on a command line or on disk. */
  env: Readonly<Record<string, string>>;
  inputs: readonly JobInput[];
  /** The folders among `inputs`, as the key has them. */
  liveInputs: readonly LivePart[];
  /** Folders to make before the tool starts, relative to `work/`. */
  folders: readonly string[];
  image: Image;
  /** False runs the tool in its private folder with a clean environment, but without bubblewrap. */
  sandboxed: boolean;
  /** `port@host`: the only addresses that a sandboxed tool can reach. */
  licenseServers: readonly string[];
  threads: number;
  /** Licence seats by feature, which the harness already holds. */
  licenses: Readonly<Record<string, number>>;
  limits: JobLimits;
}

export interface JobInput {
  /** Relative to `work/`. */
  path: string;
  /** A blob, or a folder that is too large to copy. The tool must not be able to change it. */
  source: string;
  kind: 'file' | 'executable' | 'folder';
  /** The tool gets a private copy of the file, which it may change. */
  writable: boolean;
}

export interface JobLimits {
  runMs?: number;
  /** How long the back end's own queue may hold the job. */
  queueMs?: number;
  /** Milliseconds since 1970. */
  deadline?: number;
  memoryBytes?: number;
  /** Of what the tool writes, HOME and TMPDIR included. */
  diskBytes?: number;
  logBytes: number;
}

export type Limit = 'run-time' | 'queue-wait' | 'deadline' | 'memory' | 'disk' | 'log-size';

/** What was observed. A missing value was not. */
export interface Usage {
  queueMs?: number;
  wallMs?: number;
  cpuMs?: number;
  peakMemoryBytes?: number;
  diskBytes?: number;
}

export type Cause =
  | { kind: 'exited'; exitCode: number }
  /** The tool died of a signal that the harness did not send. */
  | { kind: 'crashed'; signal: string }
  | { kind: 'limit'; limit: Limit; detail?: string }
  | { kind: 'cancelled'; detail?: string }
  /** The program or its interpreter could not be started. */
  | { kind: 'not-started'; detail: string }
  /** The host, the sandbox or the scheduler failed. */
  | { kind: 'infrastructure'; detail: string }
  /** Where read-only mounts were not possible, and the tool changed its copy of an input. */
  | { kind: 'changed-input'; path: string };

export interface Ending {
  cause: Cause;
  /** No process of the job is left. */
  confirmed: boolean;
  usage: Usage;
  /** It ended in the back end's own queue, so no tool ran. */
  unstarted?: boolean;
}

export interface JobControl {
  /** Aborting it ends the job as `cancelled`. */
  signal: AbortSignal;
  /** Where given, called about once a second or more while the tool runs. */
  onUsage?: (usage: Usage) => void;
}

export interface AdoptionControl extends JobControl {
  /** Aborting it ends the wait, and leaves the job as it is. */
  leave: AbortSignal;
}

export interface Backend {
  readonly name: string;
  /** Rejects only where the job's folder cannot be prepared, as on a full disk. */
  run(job: Job, control: JobControl): Promise<Ending>;
  /**
   * How a job ended whose harness died: `exited` only if the tool ended by itself with that code, otherwise
   * `cancelled`. Ends what is left of it.
   */
  recover(job: Pick<Job, 'id' | 'folder'>): Promise<Ending>;
  /**
   * Where jobs outlive their harness: follows one to its end, or gives nothing once it is left. It is `cancelled`
   * without a detail if it never reached the queue, or was cancelled before this call.
   */
  adopt?(job: Pick<Job, 'id' | 'folder'>, control: AdoptionControl): Promise<Ending | undefined>;
  /** Ends helper processes. */
  close(): Promise<void>;
}
