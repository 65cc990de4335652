import type { Digest } from '../../../cache/hash.js';
import type { Provides } from '../../../tools/tool.js';
import type { JobLimits } from '../backends/backend.js';
import type { Image, ImageNeeds } from '../backends/image.js';
import type { AttemptRecord, Origin, Parser, Request } from '../store/record.js';
import type { CommonOptions } from '../study/schema.js';
import type { Stage } from '../study/stage.js';
import type { Input, Mount } from './files.js';
import type { Wrappers } from './read.js';
import type { Isolation } from './session.js';
import type { Snapshot } from './snapshot.js';

/** An upstream return, as a later stage takes it. */
export interface Provided extends Mount {
  tool: string;
  provides: Provides;
  corner?: string;
  redacted?: readonly string[];
}

/** A stage, translated for one candidate. */
export interface Prepared {
  stage: Stage;
  origin: Origin;
  key: Digest;
  request: Request;
  parserKey: Digest;
  parser: Parser;
  wrappers: Wrappers;
  inputs: ReadonlyMap<string, Input>;
  /** The secrets of its stage, and those that its upstream outputs may hold. */
  redacted?: readonly string[];
  /** In which its host inputs are found. */
  snapshot: Snapshot;
  /** Cancels this request alone. */
  signal?: AbortSignal;
  image: Image;
  imageName: string;
  imageNeeds: ImageNeeds;
  isolation: Isolation;
  options: CommonOptions;
  limits: JobLimits;
  provides: Provides;
  corner?: string;
  conditions: AttemptRecord['conditions'];
  views?: AttemptRecord['views'];
}
