import { createHash } from 'node:crypto';
import { closeSync, lstatSync, mkdirSync, openSync, readSync } from 'node:fs';
import { join } from 'node:path';
import type { Blobs } from '../../../cache/blobs.js';
import { fileStamp } from '../../../cache/digests.js';
import { sha256, type Digest } from '../../../cache/hash.js';
import type { Run } from '../harness/run.js';
import type { Summary } from '../harness/summary.js';
import { VERSION } from '../harness/version.js';
import type { AttemptRecord } from '../store/record.js';
import type { Store } from '../store/store.js';
import { syncArtifacts } from './artifacts.js';
import { inChunks, replaceIfChanged } from './replace.js';
import type { ReportSource } from './source.js';

/** The summary as JSON, one candidate a line, in pieces. */
export function* summaryJson({ candidates, ...head }: Summary): Generator<string> {
  yield `${JSON.stringify(head, undefined, 1).slice(0, -2)},\n "candidates": [`;
  for (const [index, candidate] of candidates.entries())
    yield `${index > 0 ? ',' : ''}\n  ${JSON.stringify(candidate)}`;
  yield '\n ]\n}\n';
}

export function storeSource(summary: Summary, cited: ReadonlySet<string>, { records, blobs }: Store): ReportSource {
  return {
    summary,
    *records() {
      for (const body of records.bodies(cited)) yield JSON.parse(body) as AttemptRecord;
    },
    record: (id) => records.get(id),
    logTail: (record, bytes) => logTail(blobs, record, bytes),
  };
}

export function logTail(blobs: Blobs, { log }: AttemptRecord, bytes: number): string | undefined {
  if (!log || !blobs.has(log.digest, log.size)) return undefined;
  if (log.size === 0) return '';
  const tail = Buffer.alloc(Math.min(bytes, log.size));
  const descriptor = openSync(blobs.path(log.digest), 'r');
  try {
    readSync(descriptor, tail, 0, tail.length, log.size - tail.length);
  } finally {
    closeSync(descriptor);
  }
  return tail.toString();
}

/** The files that are made from a `ReportSource` alone. */
export const REPORTS: Record<string, (source: ReportSource) => Promise<Iterable<string>>> = {
  'results.csv': async ({ summary }) => [(await import('./csv.js')).resultsCsv(summary)],
  'junit.xml': async ({ summary }) => [(await import('./junit.js')).junitXml(summary)],
  'summary.md': async ({ summary }) => [(await import('./markdown.js')).markdownSummary(summary)],
  'report.html': async (source) => [(await import('./html.js')).reportHtml(source)],
};

/** Text as it is written, in pieces that are each worth a write. */
export interface Bytes {
  chunks: Buffer[];
  digest: Digest;
}

function bytesOf(pieces: Iterable<string>): Bytes {
  const chunks = [...inChunks(pieces)];
  return {
    chunks,
    digest: chunks.reduce((running, chunk) => running.update(chunk), createHash('sha256')).digest('hex'),
  };
}

/** Writes a run's build outputs. A file that would not change is neither made again nor touched. */
export async function writeResults(
  folder: string,
  { summary, artifacts }: Run,
  cited: ReadonlySet<string>,
  store: Store,
  whole: boolean,
): Promise<{ json: Bytes; ofCited: Digest }> {
  mkdirSync(folder, { recursive: true });
  const part = `${summary.study}:${summary.search ? 'explore' : whole}`;
  syncArtifacts(folder, artifacts, store, { whole, name: `artifacts:${part}` });

  const stampOf = (path: string): string | undefined => {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    return stats?.isFile() ? fileStamp(stats) : undefined;
  };
  const write = async (name: string, madeFrom: string, make: () => Promise<Iterable<Buffer>>): Promise<void> => {
    const [path, memo] = [join(folder, name), `result:${part}:${name}`];
    const stamp = stampOf(path);
    if (stamp && store.memo.get(memo) === `${VERSION} ${madeFrom} ${stamp}`) return;
    replaceIfChanged(path, folder, await make());
    store.memo.set(memo, `${VERSION} ${madeFrom} ${stampOf(path)}`);
  };

  const [json, ofCited] = [bytesOf(summaryJson(summary)), sha256([...cited].sort().join(''))];
  const source = storeSource(summary, cited, store);
  await write('records.jsonl', ofCited, async () => inChunks(linesOf(store.records.bodies(cited))));
  for (const [name, make] of Object.entries(REPORTS))
    await write(name, json.digest + ofCited, async () => inChunks(await make(source)));
  await write('summary.json', json.digest, async () => json.chunks);
  return { json, ofCited };
}

function* linesOf(texts: Iterable<string>): Generator<string> {
  for (const text of texts) yield `${text}\n`;
}
