// The remote cache, through `nx-eda serve-cache` on loopback. The large artifact takes 14 GB in the temporary folder.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { COMMAND, Eda } from '../eda.mjs';
import { Folder } from '../measure.mjs';

const TASKS = 3_000;

const many = (run) => `parameters: { n: { range: [1, ${TASKS}] } }
stages: { write: { tool: command, run: echo ${run} $n > out, outputs: [out] } }`;
const large = 'stages: { write: { tool: command, run: head -c 2GB /dev/urandom > out, outputs: [out] } }';

export default async function (table, runs) {
  const server = spawn(COMMAND, ['serve-cache', new Folder().root, '--port=0', '--json'], {
    env: { ...process.env, NX_EDA_CACHE_WRITE_TOKEN: 'bench' },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  try {
    const { url } = JSON.parse((await once(server.stdout, 'data'))[0]);
    const clone = (yaml) => {
      const eda = new Eda(yaml);
      Object.assign(eda.env, { NX_EDA_REMOTE: url, NX_EDA_REMOTE_TOKEN: 'bench' });
      return eda;
    };
    for (let run = 0; run < runs; run++) {
      table.add('3,000 tasks', 'executed without a remote', await new Eda(many(run)).screen('nx-eda', TASKS));
      table.add('3,000 tasks', 'executed and uploaded', await clone(many(run)).screen('nx-eda', TASKS));
      const reader = clone(many(run));
      table.add('3,000 tasks', 'remote hits', await reader.screen('nx-eda', 0));
      table.add('3,000 tasks', 'nothing to do', await reader.screen('nx-eda', 0));
    }
    for (const [who, executed] of Object.entries({ 'executed and uploaded': 1, downloaded: 0 })) {
      const result = await clone(large).screen('nx-eda', executed, { watchMemory: true });
      table.add('A 2 GB artifact', who, result);
      table.add('The same, MB', who, result.megabytes);
    }
  } finally {
    server.kill();
  }
}
