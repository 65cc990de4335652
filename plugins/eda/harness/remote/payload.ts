import { posix } from 'node:path';
import { z } from 'zod';
import { digestOf, type Digest } from '../../../../cache/hash.js';
import { blobSchema, type Entry } from '../../../../cache/remote/entry.js';
import { BadEntry } from '../../../../cache/remote/store.js';
import { RECORD_FORMAT, type AttemptRecord } from '../../store/record.js';
import { isReparsable } from '../conclude.js';
import { matcher } from '../patterns.js';
import { filesOf } from '../reuse.js';

/** An attempt's record, and then those that it retried, repeated, superseded or resumed. */
export type History = [AttemptRecord, ...AttemptRecord[]];

/** What an entry must be the return of. */
export interface Wanted {
  key: Digest;
  repeat: number;
  /** The attempt that it repeats or supersedes. */
  follows?: string;
}

const { digest } = blobSchema.shape;
const id = z.string().regex(/^[\da-f]{16}$/);
const text = z.string();
const texts = z.array(text);
const values = z.record(text, z.union([z.number(), text, z.boolean()]));
const observed = z.union([z.number().nonnegative(), z.enum(['unreported', 'not-applicable'])]);
const time = z.iso.datetime();
const files = z.record(text, blobSchema.extend({ executable: z.literal(true).optional() }));
const metricValue = z.union([z.number(), z.literal('unreported'), text.regex(/^-?\d{1,400}$/)]);

/** Every field that a run, a report or `gc` relies on. Others may be there too. */
const recordSchema = z.object({
  format: z.literal(RECORD_FORMAT),
  id,
  attempt: id,
  kind: z.enum(['initial', 'retry', 'repeat', 'rerun']),
  parent: id.optional(),
  miss: text.optional(),
  remoteMiss: text.optional(),
  confidential: texts.optional(),
  repeat: z.int().positive().optional(),
  resumedFrom: id.optional(),
  run: id,
  study: text,
  stage: text,
  candidate: z.object({ id: text, name: text, parameters: values }),
  member: values.optional(),
  key: digest,
  request: z.object({}),
  parser: z.object({
    tool: text,
    code: digest,
    exits: z.array(z.number()),
    metrics: z.record(text, z.object({ unit: text.optional() })),
    checks: z.object({}),
  }),
  setup: z
    .object({
      image: text,
      needs: z.record(z.enum(['programs', 'optionalPrograms', 'data']), texts),
      folders: z.record(text, text).optional(),
      threads: z.int().positive().optional(),
      licenses: z.record(text, z.int()).optional(),
      licenseServers: texts.optional(),
    })
    .optional(),
  upstream: texts,
  versions: z.object({ nxEda: text, tool: text, wrapper: text, parser: digest }),
  conditions: values,
  views: z.record(text, z.object({ digest, waived: texts })).optional(),
  limits: z.record(text, z.number()),
  backend: text,
  outcome: text.regex(/^[a-z-]+$/),
  reason: text.optional(),
  status: z.object({
    scheduling: z.enum(['refused', 'queued', 'launched']),
    cause: text,
    exitCode: z.int().optional(),
    signal: text.optional(),
    limit: text.optional(),
    artifacts: text,
    parser: z.enum(['parsed', 'failed', 'not-run']),
    cancellation: text,
  }),
  metrics: z.record(text, z.object({ value: metricValue, unit: text.optional() })),
  violations: texts,
  formal: z
    .object({ result: z.enum(['proof', 'counterexample', 'bounded', 'unknown']), bound: z.number().optional() })
    .optional(),
  warnings: texts,
  outputs: files,
  reports: files,
  checkpoint: files.optional(),
  log: blobSchema.optional(),
  times: z.object({ queued: time, started: time.optional(), ended: time }),
  cost: z.record(z.enum(['queueMs', 'wallMs', 'cpuMs', 'peakMemoryBytes', 'storageBytes', 'seatMs']), observed),
});

/** Throws a `BadEntry` unless the entry is a return of the wanted request that is safe to keep and to lay out. */
export function historyOf({ payload, blobs }: Entry, { key, repeat, follows }: Wanted): History {
  // The schema passes over a key of this name.
  const isValid = Array.isArray(payload) && !JSON.stringify(payload).includes('"__proto__":');
  if (!isValid || payload.length === 0 || !payload.every((record) => recordSchema.safeParse(record).success))
    throw new BadEntry('its records are malformed');
  const history = payload as History;
  const [own] = history;
  if (history.some((record) => record.key !== key || digestOf(record.request) !== key))
    throw new BadEntry('its request does not hash to the key');
  const linked = new Set<string | undefined>([own.id]);
  for (const record of history) {
    if (record.attempt !== record.id || !linked.has(record.id) || record.parent === record.id)
      throw new BadEntry('its records are not linked');
    linked.add(record.parent).add(record.resumedFrom);
    checkPaths(record);
  }
  if (new Set(history.map((record) => record.id)).size < history.length) throw new BadEntry('it has a record twice');
  if ((own.repeat ?? 0) !== repeat || (follows !== undefined && (follows === own.id || !linked.has(follows))))
    throw new BadEntry('it follows another attempt');
  if (!isReparsable(own) || own.status.cause !== 'exited' || own.status.scheduling !== 'launched')
    throw new BadEntry('its attempt has no return');
  const sizes = new Map(blobs.map((blob) => [blob.digest, blob.size]));
  if (filesOf(own).some((file) => sizes.get(file.digest) !== file.size))
    throw new BadEntry('it lacks a file of its record');
  const named = new Set(history.flatMap(filesOf).map((file) => file.digest));
  if (blobs.some((blob) => !named.delete(blob.digest))) throw new BadEntry('it has a file that no record names');
  return history;
}

const LONGEST_NAME_BYTES = 255;
const LONGEST_PATH_BYTES = 3_000;

/** Each name becomes a path in `results/` and in later work folders. */
function checkPaths({ outputs, reports, checkpoint = {}, request }: AttemptRecord): void {
  const paths = new Set([outputs, reports, checkpoint].flatMap(Object.keys));
  for (const path of paths) {
    const isOdd = (name: string): boolean => /^\.{0,2}$|\0/.test(name) || Buffer.byteLength(name) > LONGEST_NAME_BYTES;
    if (path.split('/').some(isOdd) || Buffer.byteLength(path) > LONGEST_PATH_BYTES)
      throw new BadEntry('a path in it leaves its folder or is no file name');
    for (let folder = posix.dirname(path); folder !== '.'; folder = posix.dirname(folder)) {
      if (paths.has(folder)) throw new BadEntry('a path in it is both a file and a folder');
    }
  }
  const isAsked = (kept: object, patterns: readonly string[] = []): boolean =>
    Object.keys(kept).every((path) => patterns.some((pattern) => matcher(pattern)(path)));
  if (
    !isAsked(outputs, request?.outputs) ||
    !isAsked(reports, request?.reports) ||
    !isAsked(checkpoint, request?.checkpoint)
  )
    throw new BadEntry('it has a file that its request does not ask for');
}
