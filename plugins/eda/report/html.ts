import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { embed, PAGE_LIMITS, type PageLimits } from './embed.js';
import type { ReportSource } from './source.js';

/** One file that opens offline. No text of the study is in its markup, and only its own script may run. */
export function reportHtml(source: ReportSource, limits: Partial<PageLimits> = {}): string {
  const script = readFileSync(createRequire(import.meta.url).resolve('#report-page'), 'utf8');
  const hash = createHash('sha256').update(script).digest('base64');
  const { index, attempts, candidates, records } = embed(source, { ...PAGE_LIMITS, ...limits });
  const part = (id: string, packed: string): string => `<script type="text/plain" id="${id}">${packed}</script>`;
  return [
    '<!doctype html>',
    '<html lang="en">',
    '<meta charset="utf-8">',
    `<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-${hash}'">`,
    '<meta name="viewport" content="width=device-width, initial-scale=1">',
    '<meta name="color-scheme" content="light dark">',
    '<title>nx-eda report</title>',
    '<body>',
    '<p id="fallback">This report needs JavaScript. If your CI blocks scripts, download the file and open it.</p>',
    part('index', index),
    part('attempts', attempts),
    ...candidates.map((packed, at) => part(`candidates-${at}`, packed)),
    ...records.map((packed, at) => part(`records-${at}`, packed)),
    `<script>${script}</script>`,
    '</html>\n',
  ].join('\n');
}
