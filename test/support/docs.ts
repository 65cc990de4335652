import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import glob from 'fast-glob';
import { repository } from './system.js';

export const pages = glob.sync(['README.md', 'docs/**/*.md'], { cwd: repository }).sort();

export const pageText = (page: string) => readFileSync(join(repository, page), 'utf8');

/** A page's fenced blocks. One that is a whole file names it in `title`. */
export function blocksOf(page: string) {
  const blocks = pageText(page).matchAll(/^```(\w*)(?: title="(.*)")?\n([^]*?)^```$/gm);
  return [...blocks].map(([, language, title, text]) => ({ language, title, text }));
}
