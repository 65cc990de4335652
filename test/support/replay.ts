import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { StageFailure, type Reading, type Returned, type Tool } from '../../tools/tool.js';
import { corpus } from './system.js';

export function corpusText(path: string) {
  return readFileSync(join(corpus, path), 'utf8');
}

/** What an attempt that left these files would have returned. */
export function returned(files: Record<string, string>, log = '', exitCode = 0): Returned {
  const text = (path: string) => {
    if (files[path] === undefined) throw new StageFailure('incomplete', `${path} is missing`);
    return files[path];
  };
  return { exitCode, log, paths: Object.keys(files), text };
}

/** A reading, or the outcome and reason of a failure. */
export function attempt(read: () => Reading): Reading & { outcome?: string; reason?: string } {
  try {
    return read();
  } catch (error) {
    if (error instanceof StageFailure) return { outcome: error.outcome, reason: error.message };
    throw error;
  }
}

/** What a stage that borrows this tool's parser makes of these files. */
export function borrow(tool: Pick<Tool, 'parseFiles'>, files: Record<string, string>, log = '') {
  return attempt(() => tool.parseFiles!(returned(files, log), Object.keys(files)));
}

export function failure(outcome: string, reason: string) {
  return { outcome, reason: expect.stringContaining(reason) };
}
