import { removeFolder } from '../harness/collect.js';
import { Evaluation, OPEN } from '../harness/evaluation.js';
import { openSharing } from '../harness/open-sharing.js';
import { Planner } from '../harness/plan.js';
import { newId } from '../store/store.js';
import type { Base } from './base.js';
import { baselineOn, validateAll, type Valid } from './intake.js';
import { requestsOf } from './results.js';
import { Sight } from './sight.js';
import type { Cost, Proposal } from './types.js';

/** What proposals would run, from the store as it is. */
export async function costOf(base: Base, proposals: readonly Proposal[]): Promise<Cost> {
  const { dossier } = base;
  const validated = validateAll(base, proposals);
  const distinct = new Map<string, Valid>();
  const answers = validated.map((valid) => {
    if ('refused' in valid) return valid;
    const { id } = valid.candidate;
    const twin = distinct.get(id);
    distinct.set(id, { ...valid, stages: [...valid.stages, ...(twin?.stages ?? [])] });
    return { id, duplicate: twin !== undefined || dossier.rows.state(id) !== undefined };
  });
  const stages = [...new Set([...distinct.values()].flatMap((valid) => valid.stages))];
  const reference = baselineOn(base, stages);
  if (reference) distinct.delete(reference.candidate.id);

  const run = base.session(true);
  const sight = new Sight(base, run);
  const sharing = await openSharing(run);
  const planner = new Planner(run, { stages: base.stages(stages), rerun: new Set() }, sharing);
  const folder = dossier.folder(`draft-${newId()}`);
  let baseline: Evaluation | undefined;
  try {
    for (const valid of [...(reference ? [reference] : []), ...distinct.values()]) {
      const [files, overlay] = [Object.keys(valid.changes), `${folder}/${valid.candidate.id}`];
      base.writeOverlay(overlay, valid.changes);
      const session = files.length > 0 ? sight.patched(overlay, files) : sight.unpatched;
      const course = { session, resolver: planner, stages: base.stages(valid.stages) };
      const evaluation = new Evaluation(course, valid.candidate, 0, baseline);
      if (valid === reference) baseline = evaluation;
      await evaluation.start();
      for (const [stage, { outcome, reason }] of requestsOf(evaluation)) {
        const plan = planner.stages[stage];
        if (plan && reason === OPEN.reason) plan.later++;
        else if (plan && outcome === 'gated') plan.gated++;
      }
    }
  } finally {
    removeFolder(folder);
    await sharing?.close();
    await run.close();
  }

  const attempts = { least: 0, most: 0 };
  let wallMs = 0;
  for (const { run: now, later, wallMsEach } of Object.values(planner.stages)) {
    attempts.least += now;
    attempts.most += now + later;
    if (now + later > 0) wallMs += (now + later) * Number(wallMsEach);
  }
  const time = Number.isNaN(wallMs) ? 'unreported' : wallMs;
  return { ...dossier.reply(), proposals: answers, stages: planner.stages, attempts, wallMs: time };
}
