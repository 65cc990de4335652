import type { z } from 'zod';
import type { Json } from '../cache/hash.js';
import type { LibrarySummary } from './formats/library.js';
import type { Exact } from './formats/units.js';
import type { PathOption } from './options.js';

/** A wrapper: two functions and a schema. It never spawns, hashes, retries or caches. */
export interface Tool<Options = unknown, Facts = unknown> {
  name: string;
  /** The wrapper's own options, after `$name` is expanded. The options that every stage has are not among them. */
  options: z.ZodType<Options>;
  /** Options in which `$name` is left as written. */
  verbatim?: readonly string[];
  /** Names that verbatim options mention. Those that are parameters reach the tool as environment variables. */
  mentions?(options: Options): readonly string[];
  /** What `parse` can report. `options` is undefined where a stage only borrows `parseFiles`. */
  metrics?: Metrics | ((options: Options | undefined) => Metrics);
  /** The image of a stage that names none. Default: `path`. */
  image?: 'embedded' | 'path';
  /** A stage that names no views or corner takes those of the stages that it needs. */
  inheritsViews?: boolean;
  translate(options: Options, context: Context): Invocation<Facts>;
  /** Called whenever the tool ended by itself, whatever its exit code. Throws `StageFailure` where evidence is lacking. */
  parse(returned: Returned, facts: Facts): Reading;
  /** Reads files of this tool that another stage produced. Without `paths` it reads the log. */
  parseFiles?(returned: Returned, paths: readonly string[]): Reading;
}

export function defineTool<Options, Facts = undefined>(tool: Tool<Options, Facts>): Tool<Options, Facts> {
  return tool;
}

export type Metrics = Readonly<Record<string, MetricSpec>>;

export interface MetricSpec {
  unit?: string;
  better?: 'lower' | 'higher';
  /** Its name in METRICS2.1, where it has one. */
  standard?: string;
  /** A complete return may leave it unreported. Without this, a missing value is a `parser-failure`. */
  optional?: boolean;
}

export interface Context {
  readonly files: Files;
  /** The returns of the stages in `needs`, one for each member that pairs with this request. */
  readonly needs: readonly Upstream[];
  readonly views: readonly ViewSet[];
  readonly corner?: Corner;
  /** The stage's `threads`, 1 by default. */
  readonly threads: number;
  /** What the stage itself puts in the tool's environment, as by `params` and `env`. It beats the wrapper's `env`. */
  readonly variables: Readonly<Record<string, string>>;
  /** The stage runs on the WebAssembly build of Yosys. */
  readonly embedded: boolean;
}

/**
 * The files that a request may use. A path is as the tool sees it: relative to the folder in which it starts, which
 * mirrors the study's. The tool sees a file, and the key covers it, only once `add`, `text` or `unzipped` declared it.
 */
export interface Files {
  /** Where a path from the study or from a file list appears, absolute ones included. Declares nothing. */
  place(source: PathOption): string;
  /** Declares a file, a folder or a glob's matches, and returns their paths. A missing one is a `setup-failure`. */
  add(source: PathOption): string[];
  /** Declares a file and returns its text. With `keepMark` that includes a byte order mark, which the tool will see. */
  text(source: PathOption, options?: { keepMark?: boolean }): string;
  /** A file's text, to decide whether the request needs it. Declares nothing. */
  peek(source: PathOption): string;
  /** Declares a file and returns its path, or for a `.gz` file the path of its decompressed content. */
  unzipped(source: PathOption): string;
  /** Declares nothing. */
  kind(source: PathOption): 'file' | 'folder' | undefined;
  /** The names in a folder, sorted. Declares nothing. */
  list(source: PathOption): string[];
  /** An environment variable that a file list uses. Pass paths made from it through `place`. */
  variable(name: string): string | undefined;
}

export interface Upstream {
  readonly stage: string;
  readonly tool: string;
  /** Its outputs appear below this path. They enter the key only when declared. */
  readonly folder: string;
  /** The paths of its outputs, each beginning with `folder`. */
  readonly outputs: readonly string[];
  readonly provides: Provides;
}

/** What one stage tells those that need it. Paths are relative to its `folder`. */
export interface Provides {
  readonly top?: string;
  readonly netlist?: string;
  readonly [name: string]: Json | undefined;
}

export interface Corner {
  readonly name: string;
  /** In V. */
  readonly voltage?: number;
  /** In degrees Celsius. */
  readonly temperature?: number;
}

/** A checked view set at the stage's corner. Its files are not declared until the wrapper declares them. */
export interface ViewSet {
  readonly name: string;
  readonly liberty: ReadonlyArray<{ readonly path: string; readonly library: LibrarySummary }>;
  readonly lef: readonly string[];
  readonly verilog: readonly string[];
  readonly upf: readonly string[];
  /** Patterns of cells that synthesis must not use. */
  readonly dontUse: readonly string[];
  /** The cell that drives the design's inputs. */
  readonly driver?: string;
  /** The load on the design's outputs, in fF. */
  readonly load?: number;
}

export interface Invocation<Facts = undefined> {
  /** A program and its arguments. No shell reads them. */
  command: readonly string[];
  /** Scripts and other generated files, by path. */
  files?: Readonly<Record<string, string>>;
  env?: Readonly<Record<string, string>>;
  /** Programs that the command starts. One that is not installed is a `setup-failure`. */
  programs?: readonly string[];
  /** Programs that it may start: part of the image where they are installed. */
  optionalPrograms?: readonly string[];
  /** Absolute paths of installed data that the tool reads, such as a technology folder. Part of the image. */
  data?: readonly string[];
  /** Files, folders or globs that later stages can use. A missing one makes the return `incomplete`. */
  outputs?: readonly string[];
  /** Kept for `parse` and for people. They may be missing, and later stages never see them. */
  reports?: readonly string[];
  /** The exit codes with which a return can be complete. Default: 0 alone. */
  exits?: readonly number[];
  provides?: Provides;
  /** For the record, such as a seed. */
  conditions?: Readonly<Record<string, string | number>>;
  /** JSON for `parse`. It is no part of the request: changing it reparses and runs nothing. */
  facts?: Facts;
}

/** What an attempt left behind. */
export interface Returned {
  readonly exitCode: number;
  /** Standard output and standard error together. */
  readonly log: string;
  /** The retained outputs and reports. */
  readonly paths: readonly string[];
  /** The text of a retained file. A missing one makes the return `incomplete`. */
  text(path: string): string;
}

export interface Reading {
  /** In the declared units. Leave out what the tool did not report. */
  metrics?: Readonly<Record<string, Exact | undefined>>;
  /** One line for each broken limit or failed test. */
  violations?: readonly string[];
  /** Where the tool counts more violations than `violations` lists. */
  violationCount?: number;
  /** Warnings of the tool that the parser does not recognise. */
  warnings?: readonly string[];
  formal?: Formal;
  /** The tool's own word for its version. */
  version?: string;
}

export interface Formal {
  result: 'proof' | 'counterexample' | 'bounded' | 'unknown';
  /** The number of steps that were checked. */
  bound?: number;
}

export type FailureOutcome =
  'invalid-request' | 'setup-failure' | 'infrastructure-failure' | 'tool-failure' | 'incomplete' | 'parser-failure';

/** An expected failure of a request. Its message is the `reason` that users read, so it says what to do. */
export class StageFailure extends Error {
  override readonly name = 'StageFailure';

  constructor(
    readonly outcome: FailureOutcome,
    reason: string,
  ) {
    super(reason);
  }
}
