import type { PathOption } from '../options.js';
import { StageFailure, type Files } from '../tool.js';

/** Declares the one file that an option names. */
export function oneFile(files: Files, source: PathOption, option: string): string {
  const [path, ...others] = files.add(source);
  if (path !== undefined && others.length === 0) return path;
  throw new StageFailure('invalid-request', `\`${option}\` must name one file`);
}

/** Declares a file or a folder that a tool gets as an argument. */
export function onePath(source: PathOption, files: Files): string {
  const [path, ...others] = files.add(source);
  if (path !== undefined && others.length === 0) return path;
  if (files.kind(source) === 'folder') return files.place(source);
  throw new StageFailure('invalid-request', `"${files.place(source)}" must name one file`);
}
