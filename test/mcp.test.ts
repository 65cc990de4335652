import { once } from 'node:events';
import { request } from 'node:http';
import { expect, test } from 'vitest';
import { httpServer, overHttp, overStdio, servedStudy, untilIdle } from './support/agents.js';
import { requires } from './support/system.js';

const bytes = (reply: object) => Buffer.byteLength(JSON.stringify(reply));

const SMALL = `
parameters: { n: { range: [1, 4] } }
baseline: { n: 1 }
stages:
  guess: { tool: formula, fidelity: F0, metrics: { size: { value: n, unit: mm2 } } }
  sim:
    tool: command
    run: |
      if [ "$n" = 2 ]; then seq -f 'é "%g" 😀' 2000; echo 'Error: the bus hung'; exit 1; fi
      if [ "$n" = 3 ]; then sleep 3; fi
      if [ "$n" = 4 ]; then sleep 600; fi
      echo "cycles $n"
    metrics: { cycles: { regex: 'cycles (\\d+)' } }
budget: { attempts: 20 }
objectives: { maximize: [sim.cycles] }
`;
const NOTES = 'a "line" 😀\n'.repeat(700);
const point = (n: number) => ({ parameters: { n } });
const attemptsLeft = (left: number) => [{ resource: 'attempts', quota: 20, left }];

test('an agent learns what is legal, what it costs and why a candidate failed', async (context) => {
  requires(context, 'bwrap');
  const { client, call, settle } = await overStdio(servedStudy(SMALL, { 'notes.txt': NOTES }));
  const { tools } = await client.listTools();
  expect(
    tools
      .map(({ name }) => name)
      .toSorted()
      .join(' '),
  ).toBe('cancel commit create describe explain plan query read resubmit select submit wait');
  expect(tools.find(({ name }) => name === 'submit').inputSchema.required).toEqual(['proposals']);
  expect(await call('describe')).toEqual({ studies: ['s'], experiments: [] });
  expect(await call('describe', { study: 's' })).toMatchObject({ parameters: { n: { count: 4 } } });

  const { experiment, ...described } = await call('create', { study: 's', capabilities: { files: ['notes.txt'] } });
  expect(described.stages.guess.metrics.size.unit).toBe('mm2');
  expect((await call('plan', { experiment, proposals: [point(2)] })).stages.sim.run).toBeGreaterThanOrEqual(1);

  const { ids } = await call('submit', { experiment, proposals: [{ ...point(2), fidelity: 'F0' }] });
  expect((await settle({ experiment, candidates: [null, ...ids] })).candidates).toMatchObject([{ feasible: true }]);
  await call('resubmit', { experiment, candidates: ids, stage: 'sim' });
  expect(await settle({ experiment })).toMatchObject({ budget: attemptsLeft(18) });

  const why = await call('explain', { experiment, candidate: ids[0] });
  expect(bytes(why)).toBeLessThan(4096);
  expect(why.failures).toMatchObject([
    { stage: 'sim', outcome: 'tool-failure', tail: expect.stringContaining('bus hung') },
  ]);
  let log = '';
  for (let uri = why.failures[0].log; uri;) {
    const page = JSON.parse((await client.readResource({ uri })).contents[0].text);
    expect(bytes(page)).toBeLessThan(4096);
    [log, uri] = [log + page.text, page.next];
  }
  expect(log).toBe(
    `${Array.from({ length: 2000 }, (_, line) => `é "${line + 1}" 😀\n`).join('')}Error: the bus hung\n`,
  );
  expect((await call('read', { experiment, log: why.failures[0].log })).text).toMatch(/^é "1"/);

  let notes = '';
  for (let offset = 0; offset !== undefined;) {
    const page = await call('read', { experiment, path: 'notes.txt', offset });
    [notes, offset] = [notes + page.text, page.next];
  }
  expect(notes).toBe(NOTES);

  for (const [name, given, message] of [
    ['wait', { timeout_s: 600 }, '50'],
    ['query', { sorts: 'n' }, 'Did you mean "sort"'],
    ['query', { where: ['sim.cycle > 1'] }, 'cycles'],
    ['read', { path: 'study.yaml' }, 'study.yaml'],
    ['submit', { proposals: [{ parameters: { n: 2 ** 60 } }] }, 'as a string'],
    ['explain', { candidate: 'x'.repeat(50_000) }, 'x'],
  ]) {
    const { isError, structuredContent: reply } = await client.callTool({ name, arguments: { experiment, ...given } });
    expect({ isError, ...reply }).toMatchObject({
      isError: true,
      budget: attemptsLeft(18),
      refused: { message: expect.stringContaining(message), accepted: expect.any(String) },
    });
    expect(bytes(reply)).toBeLessThan(4096);
  }

  const { ids: slow } = await call('submit', { experiment, proposals: [point(4)] });
  expect(await call('wait', { experiment, timeout_s: 0.1 })).toMatchObject({ done: false });
  expect(await call('cancel', { experiment })).toMatchObject({ cancelled: slow });
  expect(await settle({ experiment, candidates: slow })).toMatchObject({ candidates: [{ feasible: false }] });
});

test('work survives a killed server, and a repeated submission spends nothing', async (context) => {
  requires(context, 'bwrap');
  const ws = servedStudy(SMALL);
  const first = await httpServer(ws);
  const before = await overHttp(first);
  const { experiment } = await before.call('create', { study: 's' });
  const submission = { experiment, proposals: [point(3)], idempotency_key: 'k' };
  const { ids } = await before.call('submit', submission);
  first.server.kill('SIGKILL');
  await first.server;
  await untilIdle(ws);

  const { client, call } = await overStdio(ws, '--experiment', experiment);
  expect(await call('wait', { timeout_s: 0 })).toMatchObject({ done: true, counts: { evaluated: 2 } });
  expect(await call('submit', submission)).toMatchObject({ ids });
  expect(await call('submit', { ...submission, proposals: [point(2)] })).toMatchObject({
    refused: { code: 'idempotency' },
  });
  expect(await call('describe')).toMatchObject({ counts: { evaluated: 2 }, budget: attemptsLeft(18) });
  expect((await client.listTools()).tools.map(({ name }) => name)).not.toContain('create');
  expect(await call('describe', { experiment: 'another' })).toMatchObject({ refused: { code: 'capability' } });
});

test('HTTP listens on loopback, and needs its token, a known Host and a known Origin', async () => {
  const { url, token } = await httpServer(servedStudy(SMALL), '--allow-host', 'eda.test');
  expect(new URL(url).hostname).toBe('127.0.0.1');
  const status = async (extra: object) => {
    const headers = { 'Content-Type': 'application/json', Accept: 'application/json, text/event-stream', ...extra };
    const sent = request(url, { method: 'POST', headers }).end('{"jsonrpc":"2.0","id":1,"method":"tools/list"}');
    const [response] = await once(sent, 'response');
    return response.resume().statusCode;
  };
  const Authorization = `Bearer ${token}`;
  expect(await status({ Authorization })).toBe(200);
  expect(await status({ Authorization, Host: 'eda.test' })).toBe(200);
  expect(await status({})).toBe(401);
  expect(await status({ Authorization: `${Authorization}x` })).toBe(401);
  expect(await status({ Authorization, Host: 'other.test' })).toBe(403);
  expect(await status({ Authorization, Origin: 'http://other.test' })).toBe(403);
});

test('replies stay under 4 KB at 10,000 candidates', { timeout: 600_000 }, async () => {
  const { call, settle } = await overStdio(
    servedStudy(`
parameters: { n: { range: [1, 10000] } }
baseline: { n: 1 }
stages:
  guess: { tool: formula, metrics: { area: { value: n, unit: mm2 }, speed: n * n } }
objectives: { minimize: [guess.area], maximize: [guess.speed] }
`),
  );
  const replies = [await call('create', { study: 's' })];
  const { experiment } = replies[0];
  for (let start = 1; start <= 10_000; start += 100) {
    const proposals = Array.from({ length: 100 }, (_, index) => point(start + index));
    replies.push(await call('submit', { experiment, proposals }));
    expect(replies.at(-1).ids).toHaveLength(100);
  }
  replies.push(await settle({ experiment }), await call('describe', { experiment }));
  const front = await call('query', { experiment, front: true });
  const choice = await call('select', { experiment });
  const top = await call('query', { experiment, sort: 'guess.speed', descending: true, limit: 1000 });
  const after = await call('query', { experiment, sort: 'guess.speed', descending: true, offset: top.next });
  expect([front.total, choice.total, choice.outcome]).toEqual([10_000, 10_000, 'front']);
  expect(after.candidates[0].parameters.n).toBe(top.candidates.at(-1).parameters.n - 1);
  expect(Math.max(...[...replies, front, choice, top].map(bytes))).toBeLessThan(4096);
});
