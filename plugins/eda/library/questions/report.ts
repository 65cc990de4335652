import { existsSync, mkdirSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { EXPORTED } from '../../report/folder.js';
import { replaceFile, writePieces } from '../../report/replace.js';
import { REPORTS } from '../../report/results.js';
import { UserError } from '../../study/errors.js';
import type { WorkspaceOptions } from '../workspace.js';
import { fileNamed, openFindings, withStoreFor } from './findings.js';

export interface ReportOptions extends WorkspaceOptions {
  /** Default: the exported folder itself. */
  out?: string;
}

export interface Rebuilt {
  format: 1;
  folder: string;
  files: string[];
}

/** Makes every table and the page again, from an exported study or a stored experiment. Runs no tool. */
export async function report(experiment: string, options: ReportOptions = {}): Promise<Rebuilt> {
  const file = fileNamed(experiment, options);
  if (file && !existsSync(join(dirname(file), EXPORTED.records)))
    throw new UserError(`there is no ${EXPORTED.records} beside ${file}`);
  return withStoreFor([experiment], options, async (store) => {
    const source = openFindings(experiment, options, store);
    // A run's own results have no logs, so a page made from them must not replace the run's.
    const own = file && existsSync(join(dirname(file), EXPORTED.manifests)) ? dirname(file) : undefined;
    const folder = options.out === undefined ? own : resolve(options.cwd ?? '', options.out);
    if (folder === undefined)
      throw new UserError(`${experiment} is no exported folder. Say where to write, with --out.`);
    mkdirSync(folder, { recursive: true });
    for (const [name, make] of Object.entries(REPORTS)) {
      const pieces = await make(source);
      replaceFile(join(folder, name), folder, (draft) => writePieces(draft, pieces));
    }
    return { format: 1, folder, files: Object.keys(REPORTS) };
  });
}
