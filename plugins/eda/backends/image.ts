import type { Listing } from '../../../cache/digests.js';
import type { Digest } from '../../../cache/hash.js';

/** What a request asks of its image. */
export interface ImageNeeds {
  /** Names to find on the image's PATH, or absolute paths such as a script's interpreter. */
  programs: readonly string[];
  optionalPrograms: readonly string[];
  /** Absolute paths of files and folders. */
  data: readonly string[];
}

/** The files that make up a tool. */
export interface Image {
  /** Of a saved manifest that covers every file and environment value that the tool can see of its image. */
  readonly digest: Digest;
  readonly embedded: boolean;
  /** `port@host` of the site's licence servers, which are not keyed. */
  readonly licenseServers: readonly string[];
  /** Lays the image out for a sandbox. Only the first call does work. */
  layout(): Promise<ImageLayout>;
  /** PATH and the image's other variables, for a tool that runs without a sandbox. */
  readonly hostEnv: Readonly<Record<string, string>>;
  /**
   * Says which file differs from `digest`, among those that a tool saw live: the live mounts in a sandbox, and every
   * file without one.
   */
  changed(sandboxed: boolean): Promise<string | undefined>;
  /** What `changed` looks at, for another host to compare with its own. */
  live(sandboxed: boolean): LivePart[];
}

/** Something of the host that a tool sees itself, and not as a copy. */
export interface LivePart {
  /** An `install` is a folder of an image, an `input` one of a request. */
  kind: 'file' | 'link' | 'install' | 'input';
  path: string;
  /** The digest, or a link's target. */
  content: string;
  /** The files as they were when `content` was read. A file lists itself, without a name. */
  listing: Listing;
  /** Subfolders of an install that do not count. */
  hidden?: readonly string[];
}

export interface ImageLayout {
  /** A private snapshot to bind read-only at `/`. It has empty /work, /tmp, /proc and /dev, and every mount point. */
  root: string;
  /** Folders too large to copy, to bind read-only in this order. */
  mounts: ReadonlyArray<{ host: string; at: string }>;
  /** PATH and the image's other variables, as they are inside the sandbox. */
  env: Readonly<Record<string, string>>;
}
