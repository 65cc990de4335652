import { ResourceNotFoundError, ResourceTemplate, UriTemplate, type McpServer } from '@modelcontextprotocol/server';
import { Refusal } from '../experiment/refusal.js';
import { log } from '../library/questions/log.js';
import { plainLines } from '../report/text.js';
import { UserError } from '../study/errors.js';
import type { Desk } from './desk.js';
import { largestPage, REPLY_BYTES } from './fit.js';
import type { Observer } from './surface.js';

const LOG_URI = new UriTemplate('nx-eda://logs/{experiment}/{candidate}/{record}/{offset}');
const TAIL_BYTES = 600;

export function logUri(experiment: string, candidate: string, record: string): string {
  return LOG_URI.expand({ experiment, candidate, record, offset: '0' });
}

/** The last whole lines of a log of this size. */
export async function tailOf(desk: Desk, record: string, size: number): Promise<string> {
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
