import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { httpServer, overHttp, overStdio, servedStudy } from './support/agents.js';
import { repository, requires } from './support/system.js';
import { cleanEnv, type Workspace } from './support/workspace.js';

// Every way creates an experiment, has a proposal refused, submits one twice, waits, selects and commits.

const STUDY = `
parameters: { n: { range: [1, 4] } }
baseline: { n: 1 }
stages:
  cost:
    tool: command
    run: echo "area $(( $(head -n 1 price.txt) * n ))"
    inputs: [price.txt]
    metrics: { area: { regex: 'area (\\d+)', unit: um2 } }
objectives: { minimize: [cost.area] }
`;
/** Text that a careless client would take for code, or encode wrongly. */
const PRICE = '2\n"é" {$x} [exit] \\n\t😀\n';
const MESSAGE = 'Lower the "price" {é';
const SPEC = { capabilities: { files: ['price.txt'] }, budget: { attempts: 10 } };
const ILLEGAL = { parameters: { n: 99 } };
const PROPOSAL = { parameters: { n: 3 }, patch: { 'price.txt': PRICE } };

/** For the ways whose replies are the library's own. */
async function throughLibrary(experiment) {
  const submit = async (proposal) => (await experiment.submit(proposal)).candidates[0];
  const { refused } = await submit(ILLEGAL);
  const ids = [(await submit(PROPOSAL)).id, (await submit(PROPOSAL)).id];
  const { candidates, budget } = await experiment.wait({ candidates: [ids[0]] });
  const [{ state, metrics }] = candidates;
  const outcomes = [(await experiment.select()).outcome, (await experiment.commit({ message: MESSAGE })).outcome];
  return { accepted: refused.accepted, ids, state, area: metrics['cost.area'], left: budget[0].left, outcomes };
}

async function throughMcp({ call, settle }) {
  const { experiment } = await call('create', { study: 's', ...SPEC });
  const submit = (proposal) => call('submit', { experiment, proposals: [proposal] });
  const [{ accepted }] = (await submit(ILLEGAL)).refusals;
  const ids = [...(await submit(PROPOSAL)).ids, ...(await submit(PROPOSAL)).ids];
  const { candidates, budget } = await settle({ experiment, candidates: [ids[0]] });
  const [{ state, metrics }] = candidates;
  const selected = await call('select', { experiment });
  const outcomes = [selected.outcome, (await call('commit', { experiment, message: MESSAGE })).outcome];
  return { accepted, ids, state, area: metrics['cost.area'], left: budget[0].left, outcomes };
}

const PYTHON = `
import json, os
from nx_eda import AgentRuntime, Refused

with AgentRuntime() as runtime:
    experiment = runtime.create_experiment("s", capabilities={"files": ["price.txt"]}, budget={"attempts": 10})
    try:
        experiment.submit({"n": 99})
    except Refused as refusal:
        accepted = refusal.accepted
    candidates = [experiment.submit({"n": 3}, patch={"price.txt": os.environ["PRICE"]}) for _ in range(2)]
    result = candidates[0].wait()
    print(json.dumps({
        "accepted": accepted,
        "ids": [candidate.id for candidate in candidates],
        "state": result.state,
        "area": result.metrics["cost.area"],
        "left": experiment.call("describe")["budget"][0]["left"],
        "outcomes": [experiment.select()["outcome"], experiment.commit(message=os.environ["MESSAGE"])["outcome"]],
    }))
`;

const TCL = `
package require agent_runtime
agent_runtime start -study s -budget_time 1h
set exp [agent_runtime start -study s -files price.txt -budget_steps 10 -budget_time 3600]
try {agent_runtime submit -exp $exp -parameters {n 99}} trap NX_EDA {_ options} {
    set accepted [lindex [dict get $options -errorcode] 2]
}
set ids [lmap _ {1 2} {agent_runtime submit -exp $exp -parameters {n 3} -files [dict create price.txt $env(PRICE)]}]
agent_runtime disconnect
agent_runtime wait -exp $exp
set status [agent_runtime status -exp $exp -candidate [lindex $ids 0]]
set row [lindex [dict get $status candidates] 0]
set outcomes [list [agent_runtime select -exp $exp] [agent_runtime commit -exp $exp -message $env(MESSAGE)]]
dict with row metrics cost.area {}
puts [json::write object \\
    accepted [json::write string $accepted] \\
    ids [json::write array-strings {*}$ids] \\
    state [json::write string [dict get $row state]] \\
    area [json::write object value $value unit [json::write string $unit] change $change] \\
    left [dict get [lindex [dict get $status budget] 0] left] \\
    outcomes [json::write array-strings {*}[lmap reply $outcomes {dict get $reply outcome}]]]
`;

async function interpret(ws: Workspace, program: string, script: string) {
  const paths = { PYTHONPATH: join(repository, 'plugins/python'), TCLLIBPATH: `{${join(repository, 'plugins/tcl')}}` };
  const env = cleanEnv({ ...paths, PRICE, MESSAGE, LC_ALL: 'C.UTF-8', PYTHONDONTWRITEBYTECODE: '1' });
  ws.write({ '../script': script });
  return JSON.parse((await execa(program, ['../script'], { cwd: ws.root, env, extendEnv: false })).stdout);
}

const WAYS = {
  async TypeScript(ws: Workspace) {
    const { createExperiment } = await import(join(repository, 'dist/plugins/eda/index.js'));
    const experiment = await createExperiment('s', SPEC, { cwd: ws.root, env: cleanEnv() });
    onTestFinished(() => experiment.close());
    return throughLibrary(experiment);
  },
  async 'the command'(ws: Workspace) {
    const run = async (...words: string[]) => JSON.parse((await ws.cli('experiment', ...words, '--json')).stdout);
    const { experiment } = await run('create', 's', '--file=price.txt', '--attempts=10');
    return throughLibrary({
      submit(proposal) {
        ws.write({ '../proposal.json': JSON.stringify(proposal) });
        return run('submit', experiment, '--proposals=../proposal.json');
      },
      wait: ({ candidates }) => run('wait', experiment, ...candidates),
      select: () => run('select', experiment),
      commit: ({ message }) => run('commit', experiment, '--message', message),
    });
  },
  'MCP over stdio': async (ws: Workspace) => throughMcp(await overStdio(ws)),
  'MCP over HTTP': async (ws: Workspace) => throughMcp(await overHttp(await httpServer(ws))),
  Python: (ws: Workspace) => interpret(ws, '/usr/bin/python3', PYTHON),
  Tcl: (ws: Workspace) => interpret(ws, 'tclsh', TCL),
};
const NEEDS = { Python: ['/usr/bin/python3'], Tcl: ['tclsh', '/usr/share/doc/tcllib'] };

test.for(Object.keys(WAYS))('a proposal is evaluated, selected and committed through %s', async (way, context) => {
  requires(context, 'bwrap', 'git', ...(NEEDS[way] ?? []));
  const ws = servedStudy(STUDY, { 'price.txt': '10\n' });
  ws.write({ '.gitignore': 'node_modules\n.nx-eda\nresults\n' });
  const git = execa({ cwd: ws.root, stripFinalNewline: false });
  await git`git init -q`;
  await git`git config user.name test`;
  await git`git config user.email test@example.invalid`;
  await git`git add -A`;
  await git`git commit -qm start`;

  const { ids, ...seen } = await WAYS[way](ws);
  expect(ids).toEqual([expect.stringMatching(/^\w+$/), ids[0]]);
  expect(seen).toEqual({
    accepted: expect.stringMatching(/1.*4/),
    state: 'evaluated',
    area: { value: 6, unit: 'um2', change: -4 },
    left: 8,
    outcomes: ['selected', 'committed'],
  });
  expect((await git`git show HEAD:studies/s/price.txt`).stdout).toBe(PRICE);
  expect((await git`git log --format=%s`).stdout).toBe(`${MESSAGE}\nstart\n`);
  expect((await git`git status --porcelain`).stdout).toBe('');
});
