// How near a search comes to a full sweep's front: node test/bench/explore.mjs [--workspace=DIR] [STUDY...]
// It needs native Yosys and OpenSTA. The sweeps take minutes; a kept workspace serves them, and every search, from its store.
import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { paretoFront } from '../../dist/plugins/eda/experiment/front.js';
import { explore, screen } from '../../dist/plugins/eda/index.js';

const SEEDS = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10];
/** Shares of the sweep's hypervolume to reach, and the share of its syntheses that a search is first given. */
const [GOALS, SHARE] = [[0.95, 0.99], 0.2];
/** The reference point lies this far from the front's best value, where its worst value is 1. */
const REFERENCE = 1.1;

/** Of the region that the points dominate, up to the reference point. Exact, slice by slice. */
function hypervolume(points) {
  const inside = points.filter((point) => point.every((value) => value < REFERENCE)).sort((a, b) => a[0] - b[0]);
  if (inside.length === 0) return 0;
  if (inside[0].length === 1) return REFERENCE - inside[0][0];
  const slice = (point, index) =>
    ((inside[index + 1]?.[0] ?? REFERENCE) - point[0]) *
    hypervolume(inside.slice(0, index + 1).map((other) => other.slice(1)));
  return inside.map(slice).reduce((a, b) => a + b);
}

/** Gives the share of the sweep's hypervolume that some candidates reach. */
function yardstick(sweep) {
  const { minimize, maximize } = sweep.objectives;
  const raw = ({ objectives }) => [
    ...minimize.map((name) => objectives[name].value),
    ...maximize.map((name) => -objectives[name].value),
  ];
  const front = paretoFront(sweep).map(raw);
  const [best, worst] = [Math.min, Math.max].map((pick) =>
    front[0].map((_, axis) => pick(...front.map((p) => p[axis]))),
  );
  const volume = (candidates) =>
    hypervolume(
      paretoFront({ ...sweep, candidates }).map((candidate) =>
        raw(candidate).map((value, axis) => (value - best[axis]) / (worst[axis] - best[axis])),
      ),
    );
  const whole = volume(sweep.candidates);
  return (candidates) => volume(candidates) / whole;
}

const syntheses = (candidates) => new Set(candidates.map(({ stages }) => stages.synth.key)).size;
const median = (values) => ((sorted) => (sorted[4] + sorted[5]) / 2)(values.toSorted((a, b) => a - b));
const spread = (values, format) =>
  `${format(median(values))} (${format(Math.min(...values))} to ${format(Math.max(...values))})`;
const percent = (share) => `${(100 * share).toFixed(1)}%`;

async function measure(study, cwd) {
  const sweep = await screen(study, { cwd });
  if (!sweep.passed) throw new Error(`the sweep of ${study} failed: ${sweep.reason}`);
  const [all, shareOf] = [syntheses(sweep.candidates), yardstick(sweep)];
  const allowed = Math.floor(SHARE * all);
  console.log(
    `${study}: ${all} syntheses, ${new Set(paretoFront(sweep).map(({ objectives }) => JSON.stringify(objectives))).size} distinct points on the front`,
  );
  for (const strategy of ['guided', 'random']) {
    const [shares, needs] = [[], GOALS.map(() => [])];
    for (const seed of SEEDS) {
      const search = async (budget) => {
        const { candidates, counts } = await explore(study, { cwd, strategy, seed, budget });
        if (counts.executed > 0) throw new Error('a search ran a tool that the sweep should have served');
        return candidates;
      };
      let candidates = await search(allowed);
      shares.push(shareOf(candidates));
      // A larger budget continues the same sequence, so a prefix is what a smaller one would have found.
      for (let budget = allowed; budget < all && shareOf(candidates) < Math.max(...GOALS);) {
        candidates = await search((budget *= 2.5) < all ? Math.floor(budget) : all);
      }
      for (const [index, goal] of GOALS.entries()) {
        const last = candidates.findIndex((_, end) => shareOf(candidates.slice(0, end + 1)) >= goal);
        needs[index].push(last < 0 ? Infinity : syntheses(candidates.slice(0, last + 1)));
      }
    }
    const takes = GOALS.map((goal, index) => `${percent(goal)} takes ${spread(needs[index], String)}`);
    console.log(`  ${strategy}: ${allowed} syntheses reach ${spread(shares, percent)}; ${takes.join('; ')}`);
  }
}

const { values, positionals } = parseArgs({ options: { workspace: { type: 'string' } }, allowPositionals: true });
const root = values.workspace ?? mkdtempSync(join(tmpdir(), 'nx-eda-explore-'));
const here = (path) => fileURLToPath(new URL(path, import.meta.url));
try {
  cpSync(here('explore'), join(root, 'studies'), { recursive: true });
  cpSync(here('../../studies/study/lib'), join(root, 'studies/lib'), { recursive: true });
  writeFileSync(join(root, 'nx.json'), '{}');
  for (const study of positionals.length > 0 ? positionals : ['multiplier', 'merge']) await measure(study, root);
} finally {
  if (!values.workspace) rmSync(root, { recursive: true, force: true });
}
