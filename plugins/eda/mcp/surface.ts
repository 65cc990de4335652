import { McpServer, type CallToolResult } from '@modelcontextprotocol/server';
import type { z } from 'zod';
import { Refusal } from '../experiment/refusal.js';
import { VERSION } from '../harness/version.js';
import { keysOf, validate } from '../study/validate.js';

export interface Tool<Arguments = never> {
  description: string;
  input: z.ZodType<Arguments>;
  /** It changes nothing, so a client need not ask before calling it. */
  readOnly?: true;
  /** `signal` aborts when the caller has left. */
  run(given: Arguments, signal: AbortSignal): Promise<object> | object;
}

/** What a server offers, whatever the transport. It outlives connections. */
export interface Surface {
  instructions: string;
  tools: Record<string, Tool<unknown>>;
  /** Has the last word on every reply, refusals too. `given` is unchecked. */
  finish?(reply: object, given: Record<string, unknown>): Promise<object>;
  addResources?(server: McpServer, observe: Observer): void;
}

/** Hears of each call, and of the text that its caller is given. */
export type Observer = (name: string, text: string) => void;

export const defineTool = <Arguments>(tool: Tool<Arguments>): Tool<unknown> => tool as Tool<unknown>;

export function createServer(surface: Surface, observe: Observer = () => {}): McpServer {
  const server = new McpServer({ name: 'nx-eda', version: VERSION }, { instructions: surface.instructions });
  for (const [name, tool] of Object.entries(surface.tools)) {
    // The SDK lists this schema but does not apply it: its own refusal would be unstructured, and of any size.
    const inputSchema = { '~standard': { ...tool.input['~standard'], validate: (value: unknown) => ({ value }) } };
    const config = {
      description: tool.description,
      inputSchema,
      annotations: { readOnlyHint: tool.readOnly ?? false },
    };
    server.registerTool(name, config, async (given, context): Promise<CallToolResult> => {
      const { reply, isError } = await call(tool, given, context.mcpReq.signal);
      const finished = (await surface.finish?.(reply, given as Record<string, unknown>)) ?? reply;
      const text = JSON.stringify(finished);
      observe(name, text);
      return { content: [{ type: 'text', text }], structuredContent: { ...finished }, ...(isError && { isError }) };
    });
  }
  surface.addResources?.(server, observe);
  return server;
}

async function call(
  tool: Tool<unknown>,
  given: unknown,
  signal: AbortSignal,
): Promise<{ reply: object; isError?: true }> {
  const accepted = `the arguments ${keysOf(tool.input).join(', ')}, as the tool's schema has them`;
  try {
    const checked = validate(tool.input, given);
    if ('problem' in checked) throw new Refusal('invalid', checked.problem.message, accepted);
    return { reply: await tool.run(checked.data, signal) };
  } catch (error) {
    if (error instanceof Refusal) return { reply: { ...error.reply, refused: error.refused }, isError: true };
    const { name, message } = error as Error;
    if (name !== 'UserError' && name !== 'StageFailure') throw error;
    return {
      reply: { refused: { code: 'invalid', message, accepted: 'the same call, once that is put right' } },
      isError: true,
    };
  }
}
