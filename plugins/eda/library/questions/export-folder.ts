import { chmodSync, constants, copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isWithin } from '../../../../cache/paths.js';
import { UserError } from '../../study/errors.js';

export interface LeftOut {
  /** Its path in the export or, in a study's, a stage, or the attempt and the file's name. */
  name: string;
  reason: string;
}

export const NOT_STORED = 'no longer stored';

/** An export that is being written. */
export class ExportFolder {
  readonly leftOut: LeftOut[] = [];
  readonly written = new Set<string>();

  constructor(readonly path: string) {}

  /** Makes room for a file, and returns its path. */
  place(name: string): string {
    const path = join(this.path, name);
    if (!isWithin(path, this.path)) throw new UserError(`${name} would lie outside the export`);
    mkdirSync(dirname(path), { recursive: true });
    this.written.add(name);
    return path;
  }

  write(name: string, text: string): void {
    writeFileSync(this.place(name), text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
  }

  copy(name: string, source: string, executable = false): void {
    const path = this.place(name);
    copyFileSync(source, path, constants.COPYFILE_FICLONE);
    chmodSync(path, executable ? 0o755 : 0o644);
  }

  leave(name: string, reason: string): void {
    this.leftOut.push({ name, reason });
  }
}
