import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { repository } from './system.js';
import { study } from './workspace.js';

export const teachingLibrary = readFileSync(join(repository, 'studies/study/lib/teaching.lib'), 'utf8');

/** A study whose view set `cells` is the teaching library. JSON is YAML. */
export function yosysStudy({ views = {}, ...rest }, files = {}, site = {}) {
  const text = JSON.stringify({ views: { cells: { liberty: 'teaching.lib' }, ...views }, ...rest }, null, 1);
  return study(text, { 'teaching.lib': teachingLibrary, ...files }, site);
}
