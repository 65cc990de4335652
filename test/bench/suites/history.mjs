// Questions to a store of 30 records, and to one of a million.
import { randomBytes } from 'node:crypto';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { Store } from '../../../dist/plugins/eda/store/store.js';
import { chains, chainStudy, COMMAND } from '../eda.mjs';
import { timed } from '../measure.mjs';

/** Appends copies of a run's records under new keys, as earlier runs of the study would have left. */
function fill(eda, count) {
  const models = eda.records();
  const store = new Store(eda.path('.nx-eda'));
  for (let done = 0; done < count; done += 10_000) {
    store.database.transaction(() => {
      for (let index = 0; index < 10_000; index++) {
        const [model, key] = [models[index % models.length], randomBytes(32).toString('hex')];
        const id = key.slice(0, 16);
        const record = { ...model, id, attempt: id, key, candidate: { ...model.candidate, id } };
        store.records.index(record, store.records.append(record));
      }
    });
  }
  store.close();
}

export default async function (table, runs) {
  for (const count of [0, 1_000_000]) {
    const eda = chains(10);
    await eda.screen('nx-eda', 30);
    fill(eda, count);
    eda.write({ 'studies/study/study.yaml': chainStudy(2, 11) });
    await eda.screen('nx-eda', 3);
    const { attempt } = eda.summary().candidates.at(-1).stages.one;
    eda.write({ 'studies/study/study.yaml': chainStudy(3, 12) });

    const client = new Client({ name: 'bench', version: '1' });
    await client.connect(new StdioClientTransport({ command: COMMAND, args: ['mcp'], cwd: eda.root, env: eda.env }));
    const call = async (name, given) => {
      const { isError, structuredContent } = await client.callTool({ name, arguments: given });
      if (isError) throw new Error(JSON.stringify(structuredContent));
      return structuredContent;
    };
    const who = count ? 'a million records' : '33 records';
    try {
      const { experiment } = await call('create', { study: 'study' });
      await call('submit', { experiment, proposals: [3, 4, 5].map((i) => ({ parameters: { i } })) });
      await call('wait', { experiment });
      for (let run = 0; run < 3 * runs; run++) {
        table.add('Start-up: nx-eda --version', who, await eda.command('--version'));
        table.add('plan', who, await eda.command('plan', 'study'));
        table.add('explain', who, await eda.command('explain', attempt));
        table.add('log', who, await eda.command('log', attempt));
        table.add('An MCP query', who, await timed(() => call('query', { experiment })));
      }
    } finally {
      await client.close();
    }
  }
}
