// Measures the remote cache through `nx-eda serve-cache` on loopback. Build first.
// usage: node test/bench/remote.mjs [ARTIFACT_MB=2048] [TASKS=3000]. A size of 0 leaves that part out.
// The artifact takes seven times its size in the temporary folder.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const [megabytes = 2048, tasks = 3000] = process.argv.slice(2).map(Number);
const command = fileURLToPath(new URL('../../plugins/eda/cli/nx-eda.js', import.meta.url));
const folder = mkdtempSync(join(tmpdir(), 'nx-eda-bench-'));
const reportUsage = `data:text/javascript,process.on('exit', () => console.error(JSON.stringify(process.resourceUsage())))`;

const server = spawn(process.execPath, [command, 'serve-cache', join(folder, 'cache'), '--port=0', '--json'], {
  env: { ...process.env, NX_EDA_CACHE_WRITE_TOKEN: 'bench' },
  stdio: ['ignore', 'pipe', 'inherit'],
});
const { url } = JSON.parse((await once(server.stdout, 'data'))[0]);

/** Runs the study in a workspace, which is made if it is new, and checks how many requests it executed. */
function screen(name, yaml, executed, ...flags) {
  const cwd = join(folder, name);
  mkdirSync(join(cwd, 'studies/s'), { recursive: true });
  writeFileSync(join(cwd, 'nx.json'), '{}');
  writeFileSync(join(cwd, 'studies/s/study.yaml'), yaml);
  const env = { ...process.env, NX_EDA_REMOTE: url, NX_EDA_REMOTE_TOKEN: 'bench', NX_EDA_ISOLATION: 'bubblewrap' };
  const start = performance.now();
  const run = spawnSync(process.execPath, ['--import', reportUsage, command, 'screen', 's', ...flags], { cwd, env });
  const seconds = (performance.now() - start) / 1000;
  if (run.status !== 0) throw new Error(`${name} failed:\n${run.stdout}${run.stderr}`);
  const { counts, warnings } = JSON.parse(readFileSync(join(cwd, 'results/s/summary.json'), 'utf8'));
  if (counts.executed !== executed || warnings.length > 0)
    throw new Error(`${name} executed ${counts.executed}, not ${executed}. ${warnings.join(' ')}`);
  const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(String(run.stderr).trim().split('\n').at(-1));
  return { seconds, ownCpuSeconds: (userCPUTime + systemCPUTime) / 1e6, peakMB: maxRSS / 1024 };
}

function show(rows) {
  const rounded = (row) => Object.fromEntries(Object.entries(row).map(([name, value]) => [name, +value.toFixed(2)]));
  console.table(Object.fromEntries(Object.entries(rows).map(([name, row]) => [name, rounded(row)])));
}

try {
  if (tasks > 0) {
    const yaml = `parameters: { n: { range: [1, ${tasks}] } }
stages: { write: { tool: command, run: echo $n > out, outputs: [out] } }`;
    const executing = screen('alone', yaml, tasks, '--skip-remote-cache');
    const uploading = screen('writer', yaml, tasks);
    const hits = screen('reader', yaml, 0);
    show({
      [`${tasks} tasks, executed without a remote`]: executing,
      'executed and uploaded': uploading,
      'remote hits': hits,
      'nothing to do, with a remote': screen('writer', yaml, 0),
      'nothing to do, without': screen('writer', yaml, 0, '--skip-remote-cache'),
    });
    console.log(`Remote hits take ${(hits.seconds / executing.seconds).toFixed(2)} of the time of executing.`);
  }
  if (megabytes > 0) {
    const yaml = `stages: { write: { tool: command, run: head -c ${megabytes}M /dev/urandom > out, outputs: [out] } }`;
    show({
      [`${megabytes} MiB of random bytes, executed and uploaded`]: screen('large-writer', yaml, 1),
      downloaded: screen('large-reader', yaml, 0),
    });
    const peak = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${server.pid}/status`, 'utf8'))[1];
    console.log(`The server's peak memory was ${Math.round(peak / 1024)} MB.`);
  }
} finally {
  server.kill();
  rmSync(folder, { recursive: true, force: true });
}
