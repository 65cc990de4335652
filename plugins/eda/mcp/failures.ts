import { ResourceNotFoundError, ResourceTemplate, UriTemplate, type McpServer } from '@modelcontextprotocol/server';
import { Refusal } from '../experiment/refusal.js';
import type { Experiment } from '../experiment/types.js';
import { explain as explainAttempt } from '../library/questions/explain.js';
import { log } from '../library/questions/log.js';
import { plainLines } from '../report/text.js';
import type { AttemptRecord } from '../store/record.js';
import { UserError } from '../study/errors.js';
import type { Desk } from './desk.js';
import { largestPage, REPLY_BYTES } from './fit.js';
import type { Observer } from './surface.js';

const LOG_URI = new UriTemplate('nx-eda://logs/{experiment}/{candidate}/{record}/{offset}');
const TAIL_BYTES = 600;
const MOST_FAILURES = 3;
const MOST_VIOLATIONS = 3;

const isClean = (outcome: string): boolean => outcome === 'complete' || outcome === 'formal';

/** Of each stage that has no clean return, the first member that has none. */
export async function explain(desk: Desk, opened: Experiment, id: string): Promise<object> {
  const { candidate, history, ...reply } = await opened.candidate(id);
  const failed = Object.entries(candidate.stages).filter(([, { outcome, reason }]) => !isClean(outcome) || reason);
  const failures = [];
  for (const [index, [stage, { outcome, reason, formal, records }]] of failed.entries()) {
    const record = index < MOST_FAILURES ? await firstFailed(desk, records) : undefined;
    const others = record?.violations.filter((text) => !reason?.includes(text)).slice(0, MOST_VIOLATIONS);
    failures.push({
      stage,
      member: record?.member,
      outcome,
      reason,
      formal,
      violations: others?.length ? others : undefined,
      ...(record?.log?.size && {
        log: LOG_URI.expand({ experiment: opened.id, candidate: candidate.id, record: record.id, offset: '0' }),
        tail: await tailOf(desk, record.id, record.log.size),
      }),
    });
  }
  const { state, feasible, reason } = candidate;
  const [last] = history.slice(-1);
  return {
    ...reply,
    candidate: { id: candidate.id, state, since: last?.at, feasible, reason: failed.length > 0 ? undefined : reason },
    failures,
  };
}

/** A broken limit is in no record, so the first one stands in. */
async function firstFailed(desk: Desk, ids: readonly string[]): Promise<AttemptRecord | undefined> {
  let first: AttemptRecord | undefined;
  for (const id of ids) {
    const record = (await explainAttempt(id, desk.options)).attempts[0]?.record;
    if (record && (!isClean(record.outcome) || record.violations.length > 0)) return record;
    first ??= record;
  }
  return ids.length === 1 ? first : undefined;
}

async function tailOf(desk: Desk, record: string, size: number): Promise<string> {
  const start = Math.max(0, size - TAIL_BYTES);
  try {
    const lines = plainLines((await bytesOf(desk, record, start, TAIL_BYTES)).toString().trimEnd());
    return lines.slice(start > 0 && lines.length > 1 ? 1 : 0).join('\n');
  } catch (error) {
    if (error instanceof UserError) return error.message;
    throw error;
  }
}

async function bytesOf(desk: Desk, record: string, start: number, length: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  await log(record, { ...desk.options, range: { start, length }, onData: (bytes) => void chunks.push(bytes) });
  return Buffer.concat(chunks);
}

/** The page at a log's URI. Offsets count bytes. */
export async function readLog(desk: Desk, uri: string, most: number): Promise<object> {
  const place = (LOG_URI.match(uri) ?? {}) as Record<string, string | undefined>;
  const { experiment, candidate: id = '', record = '', offset = '' } = place;
  const unknown = new Refusal('not-found', 'there is no such log', 'a URI from `explain`, or the `next` of a page');
  if (!/^\d{1,15}$/.test(offset)) throw unknown;
  const { candidate, history: _, ...reply } = await (await desk.get(experiment)).candidate(id);
  if (!Object.values(candidate.stages).some(({ records }) => records.includes(record))) throw unknown;
  const bytes = await bytesOf(desk, record, Number(offset), most + 1);
  return largestPage(bytes.length, most, (count) => {
    let end = count;
    // A byte of the form 10xxxxxx continues a character.
    while (end > Math.max(1, count - 3) && (bytes[end] ?? 0) >> 6 === 2) end--;
    const next = end < bytes.length ? LOG_URI.expand({ ...place, offset: String(Number(offset) + end) }) : undefined;
    return { ...reply, text: bytes.toString('utf8', 0, end), next };
  });
}

export function addLogResource(server: McpServer, desk: Desk, observe: Observer): void {
  const mimeType = 'application/json';
  const description = "A page of a tool's log: its `text`, and the URI of the `next`. `explain` gives the first.";
  server.registerResource(
    'log',
    new ResourceTemplate(LOG_URI, { list: undefined }),
    { description, mimeType },
    async ({ href }) => {
      let text = '';
      try {
        text = JSON.stringify(await readLog(desk, href, REPLY_BYTES));
        return { contents: [{ uri: href, mimeType, text }] };
      } catch (error) {
        throw error instanceof UserError ? new ResourceNotFoundError(href, error.message) : error;
      } finally {
        observe('resources/read', text);
      }
    },
  );
}
