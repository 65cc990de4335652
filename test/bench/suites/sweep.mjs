// Native Yosys and OpenSTA on the example's RTL. The peers run the very commands that nx-eda recorded, each once.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Eda, exampleFiles } from '../eda.mjs';
import { Folder } from '../measure.mjs';
import { Ninja, Snakemake } from '../peers.mjs';

export const needs = ['yosys', 'sta', 'snakemake', 'ninja'];

const FIFO = 'studies/study/rtl/fifo.v';

/** Rows and columns. The small arrays take a third of a second to synthesise, and the large ones some seconds. */
const SIZES = { small: [1, 2, 3, 4], large: [5, 6, 7, 8] };

const points = (sizes, periods) =>
  sizes.flatMap((rows) => sizes.flatMap((cols) => periods.map((period) => ({ rows, cols, period }))));

const study = (candidates, gate = []) => `parameters: { period: { unit: ns } }
candidates: ${JSON.stringify(candidates)}
views: { cells: { liberty: lib/teaching.lib, lef: lib/teaching.lef } }
stages:
  synth: { tool: yosys, image: path, top: npu, sources: [rtl/npu.f], set: { ROWS: $rows, COLS: $cols }, views: [cells] }
  sta: { tool: opensta, needs: [synth], when: ${JSON.stringify(gate)}, clock: { port: clk, period: $period } }
objectives: { minimize: [synth.area], maximize: [sta.fmax] }
`;

/** Gives each recorded request a folder, with its generated files and links to its inputs. */
function jobsOf(records, peer) {
  const jobs = new Map();
  for (const { id, request, upstream, outputs, reports } of records) {
    const before = upstream.map((attempt) => jobs.get(attempt));
    // Named by what it does and not by what it reads, as a user's rule would be.
    const what = JSON.stringify([request.command, request.files, before.map(({ name }) => name)]);
    const name = `job_${createHash('sha256').update(what).digest('hex').slice(0, 12)}`;
    const inputs = Object.keys(request.inputs).map((path) => {
      const source = path.startsWith('synth/') ? join(before[0].name, path.slice(6)) : join('studies/study', path);
      const link = peer.path(join(name, path));
      mkdirSync(dirname(link), { recursive: true });
      if (!existsSync(peer.path(join(name, 'linked')))) symlinkSync(peer.path(source), link);
      return source;
    });
    const generated = Object.entries({ ...request.files, linked: '' }).map(([path, text]) => [join(name, path), text]);
    peer.write(Object.fromEntries(generated));
    const command = `cd ${name} && ${request.command.map((word) => `'${word}'`).join(' ')} > log 2>&1`;
    const made = Object.keys({ ...outputs, ...reports }).map((path) => join(name, path));
    jobs.set(id, { name, command: `${command} && echo >> ../runs`, inputs, made });
  }
  return [...new Map([...jobs.values()].map((job) => [job.name, job])).values()];
}

function ninjaFile(jobs) {
  const edge = ({ command, inputs, made }) => `build ${made.join(' ')}: run ${inputs.join(' ')}\n  line = ${command}\n`;
  return { 'build.ninja': `rule run\n  command = $line\n${jobs.map(edge).join('')}` };
}

function snakefile(jobs) {
  const json = JSON.stringify;
  const rule = ({ name, command, inputs, made }) =>
    `rule ${name}:\n    input: ${json(inputs)}\n    output: ${json(made)}\n    shell: ${json(command)}\n`;
  return { Snakefile: `rule all:\n    input: ${json(jobs.flatMap(({ made }) => made))}\n${jobs.map(rule).join('')}` };
}

/** The records of a run's requests. One that it reused may name an earlier attempt of its synthesis. */
function currentRecords(eda) {
  const records = new Map(eda.records().map((record) => [record.id, record]));
  return eda.summary().candidates.flatMap(({ stages: { synth, sta } }) => {
    const timed = sta.attempt ? [{ ...records.get(sta.attempt), upstream: [synth.attempt] }] : [];
    return [records.get(synth.attempt), ...timed];
  });
}

async function sweep(table, runs, name, sizes) {
  const files = exampleFiles();
  const [three, four, gate] = [
    points(sizes, [6, 8, 10]),
    points(sizes, [6, 8, 10, 12]),
    [`rows * cols < ${sizes.at(-1) ** 2}`],
  ];
  const steps = {
    'all run': { 'studies/study/study.yaml': study(three) },
    'after an RTL comment': { [FIFO]: `// A remark.\n${files[FIFO]}` },
    'after a new clock period': { 'studies/study/study.yaml': study(four) },
    'after a new gate': { 'studies/study/study.yaml': study(four, gate) },
    'after one more candidate': {
      'studies/study/study.yaml': study([...four, { rows: 9, cols: sizes[0], period: 8 }], gate),
    },
  };
  for (let run = 0; run < runs; run++) {
    const eda = new Eda('', files);
    const peers = [
      ['Ninja', new Folder(files), Ninja.command, ninjaFile],
      ['Snakemake', new Folder(files), Snakemake.command, snakefile],
    ];
    const totals = {};
    for (const [step, edit] of Object.entries(steps)) {
      const note = (who, { seconds, executed }) => {
        table.add(`48 ${name} arrays, ${step}`, `${who} (${executed} tool runs)`, seconds);
        if (step !== 'all run') totals[who] = (totals[who] ?? 0) + seconds;
      };
      eda.write(edit);
      note('nx-eda screen', await eda.screen('nx-eda'));
      for (const [who, peer, command, describe] of peers) {
        peer.write({ ...edit, runs: '', ...describe(jobsOf(currentRecords(eda), peer)) });
        note(who, { ...(await peer.run(command)), executed: peer.read('runs').length });
      }
    }
    for (const [who, seconds] of Object.entries(totals))
      table.add(`48 ${name} arrays, the four edits together`, who, seconds);
  }
}

export default async function (table, runs) {
  for (const [name, sizes] of Object.entries(SIZES)) await sweep(table, runs, name, sizes);
}
