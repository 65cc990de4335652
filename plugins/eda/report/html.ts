import { markdownSummary } from './markdown.js';
import type { ReportSource } from './source.js';

export function reportHtml(source: ReportSource): string {
  const text = markdownSummary(source.summary).replaceAll('&', '&amp;').replaceAll('<', '&lt;');
  return `<!doctype html><meta charset="utf-8"><title>nx-eda report</title><pre>${text}</pre>\n`;
}
