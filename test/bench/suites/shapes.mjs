// Every command on studies of several shapes, at one size and at ten times that. No ratio should be far above 10.
import { screen } from '../../../dist/bundle/index.js';
import { Eda, letFilesSettle } from '../eda.mjs';
import { timed } from '../measure.mjs';

const stage = (name, run, rest = '') => `  ${name}: { tool: command, run: '${run}', outputs: [out], ${rest} }\n`;
const link = (index) => stage(`s${index + 1}`, `(cat s${index}/out; echo) > out`, `needs: [s${index}]`);

/** By name: the smaller size, and the study of a size. */
const SHAPES = {
  'stages in a chain': [
    50,
    (size) =>
      `parameters: { i: [1, 2] }\nstages:\n${stage('s0', 'echo $i > out')}` +
      Array.from({ length: size - 1 }, (_, index) => link(index)).join(''),
  ],
  'members into one stage': [
    300,
    (size) =>
      `stages:\n${stage('s0', 'echo $n > out', `each: { n: { range: [1, ${size}] } }`)}` +
      stage('join', 'cat s0/*/out > out', 'needs: [s0]'),
  ],
  'members paired with members': [
    200,
    (size) => {
      const each = `each: { n: { range: [1, ${size}] } }`;
      return `stages:\n${stage('s0', 'echo $n > out', each)}${stage('s1', 'cat s0/out > out', `needs: [s0], ${each}`)}`;
    },
  ],
  'files in one return': [
    1_000,
    (size) =>
      `stages:\n${stage('s0', `mkdir out; for n in $(seq ${size}); do echo $n > out/$n; done`)}` +
      stage('count', 'ls s0/out > out', 'needs: [s0]'),
  ],
  'MB in one file': [
    100,
    (size) =>
      `stages:\n${stage('s0', `head -c ${size}MB /dev/urandom > out`)}${stage('sum', 'cksum s0/out > out', 'needs: [s0]')}`,
  ],
  'candidates under a budget': [
    300,
    (size) =>
      `parameters: { i: { range: [1, ${size}] } }\nbudget: { attempts: ${size}, wall: 1h }\nstages:\n` +
      stage('s0', 'echo $i > out'),
  ],
};

export default async function (table) {
  for (const [shape, [small, study]] of Object.entries(SHAPES)) {
    for (const size of [small, 10 * small]) {
      const eda = new Eda(study(size));
      const note = (work, result) => table.add(`${shape}: ${work}`, size.toLocaleString('en'), result);
      note('all run', await eda.screen('nx-eda'));
      await letFilesSettle();
      await eda.screen('nx-eda', 0);
      note('nothing to do', await eda.screen('nx-eda', 0));
      note('nothing to do, nx run', await eda.screen('nx run', 0));
      note('nothing to do, library', await timed(() => screen('study', { cwd: eda.root })));
      for (const words of ['plan study', 'explain study', 'diff results/study results/study', 'export study --out=x'])
        note(words.split(' ')[0], await eda.command(...words.split(' ')));
      note('report', await eda.command('report', 'x', '--out=y'));
      for (const command of ['verify', 'gc']) note(command, await eda.command(command));
      await eda.close();
    }
  }
}
