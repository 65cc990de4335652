import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { Blobs } from '../../../cache/blobs.js';
import { Digests, type Manifest } from '../../../cache/digests.js';
import type { Manifests } from '../harness/difference.js';
import type { Summary } from '../harness/summary.js';
import type { AttemptRecord } from '../store/record.js';
import { UserError } from '../study/errors.js';
import { logTail } from './results.js';
import type { ReportSource } from './source.js';

/** A past experiment, from the store or from files. */
export interface Findings extends ReportSource, Manifests {}

/** The parts of an exported study. A run's own results have the first two. */
export const EXPORTED = {
  summary: 'summary.json',
  records: 'records.jsonl',
  manifests: 'manifests.json',
  blobs: 'blobs',
} as const;

const LARGEST_JSON_BYTES = 500 << 20;
const LARGEST_LINES_BYTES = 2000 << 20;

const texts = z.record(z.string(), z.string());
const objects = z.record(z.string(), z.looseObject({}));
const value = z.union([z.number(), z.string().regex(/^(unreported|-?\d+)$/)]);
const metrics = z.record(z.string(), z.looseObject({ value }));
const result = z.looseObject({ outcome: z.string(), metrics });
const summaryShape = z.looseObject({
  format: z.literal(1),
  study: z.string(),
  experiment: z.string(),
  counts: z.looseObject({}),
  parameters: objects,
  stages: z.record(z.string(), z.looseObject({ axes: z.array(z.string()), metrics: objects })),
  objectives: z.object({ minimize: z.array(z.string()), maximize: z.array(z.string()) }),
  budget: z.array(z.looseObject({})),
  warnings: z.array(z.string()),
  tolerances: texts.optional(),
  frozen: z.object({ settings: texts, inputs: texts }),
  candidates: z.array(
    z.looseObject({
      id: z.string(),
      name: z.string(),
      parameters: z.looseObject({}),
      stages: z.record(z.string(), result.extend({ members: z.array(result).optional() })),
      objectives: metrics.optional(),
    }),
  ),
});
const recordShape = result.extend({
  format: z.literal(1),
  id: z.string(),
  candidate: z.looseObject({}),
  times: z.looseObject({}),
  cost: z.looseObject({}),
});

/** The summary that a path names: the file itself, or the one in a folder. */
export function summaryFileAt(path: string): string | undefined {
  return [join(path, EXPORTED.summary), path].find((file) => existsSync(file) && statSync(file).isFile());
}

function read(path: string, mostBytes: number): Buffer {
  if (statSync(path).size > mostBytes)
    throw new UserError(`${path} is larger than the limit of ${mostBytes >> 20} MiB`);
  return readFileSync(path);
}

function parse<Value>(bytes: Uint8Array, shape: z.ZodType, place: string): Value {
  let json: unknown;
  try {
    json = JSON.parse(new TextDecoder().decode(bytes));
  } catch (error) {
    throw new UserError(`${place} is not JSON in UTF-8, or is cut short: ${(error as Error).message}`);
  }
  const [issue] = shape.safeParse(json).error?.issues ?? [];
  if (issue)
    throw new UserError(`${place} is not as this nx-eda writes it: ${[...issue.path, ''].join('/')} ${issue.message}`);
  return json as Value;
}

/** Without `checked`, the file is taken to be a summary. */
export function readSummary(path: string, checked: boolean): Summary {
  return parse(read(path, LARGEST_JSON_BYTES), checked ? summaryShape : z.unknown(), path);
}

function readRecords(path: string): Map<string, AttemptRecord> {
  const records = new Map<string, AttemptRecord>();
  const bytes = existsSync(path) ? read(path, LARGEST_LINES_BYTES) : Buffer.alloc(0);
  for (let [start, line] = [0, 1]; start < bytes.length; line++) {
    const end = bytes.indexOf('\n', start) + 1 || bytes.length;
    const text = bytes.subarray(start, end);
    if (text.toString().trim()) {
      const record = parse<AttemptRecord>(text, recordShape, `${path}:${line}`);
      records.set(record.id, record);
    }
    start = end;
  }
  return records;
}

/** A summary file, with whatever records, logs and manifests lie beside it. Each is read when first needed. */
export function folderFindings(summaryFile: string): Findings {
  const beside = (name: string): string => join(dirname(summaryFile), name);
  const blobs = new Blobs(beside(EXPORTED.blobs), new Digests(new Map()));
  let records: Map<string, AttemptRecord> | undefined;
  let manifests: Record<string, Manifest> | undefined;
  const all = (): Map<string, AttemptRecord> => (records ??= readRecords(beside(EXPORTED.records)));
  return {
    summary: readSummary(summaryFile, true),
    records: () => all().values(),
    record: (id) => all().get(id),
    logTail: (record, bytes) => logTail(blobs, record, bytes),
    manifest(digest) {
      const path = beside(EXPORTED.manifests);
      manifests ??= existsSync(path) ? parse(read(path, LARGEST_JSON_BYTES), z.record(z.string(), texts), path) : {};
      return manifests?.[digest];
    },
  };
}
