import { existsSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { digestOf } from '../../../cache/hash.js';
import type { OpenAttempt } from '../store/open-attempts.js';
import type { AttemptRecord, Parser } from '../store/record.js';
import type { Store } from '../store/store.js';
import { UserError } from '../study/errors.js';
import { loadTool } from '../study/tools.js';
import { removeFolder } from './collect.js';
import { conclude, type Conclusion } from './conclude.js';
import type { Draft } from './draft.js';
import { checkLive } from './launch.js';
import type { Wrappers } from './read.js';
import { harnessParserCode, type Session } from './session.js';
import { parserCode } from './translate.js';

export const ORPHANED = 'the run that started it died';

/** Takes over the attempts of runs that died, on the back ends that `wanted` accepts. */
export function takeOrphans(
  { open, owners, owner }: Store,
  wanted: (backend: string) => boolean,
): Array<{ attempt: OpenAttempt; draft: Draft }> {
  return open
    .list()
    .filter((attempt) => attempt.owner !== owner && !owners.isAlive(attempt.owner))
    .map((attempt) => ({ attempt, draft: JSON.parse(attempt.body) as Draft }))
    .filter(({ attempt, draft }) => wanted(draft.asked.backend) && open.takeOver(attempt, owner));
}

/** Closes the local attempts of runs that died. A tool that had finished keeps its return. */
export async function recoverAttempts(session: Session): Promise<void> {
  const closing = takeOrphans(session.store, (backend) => backend === 'local').map(
    async ({ attempt: { id }, draft }) => {
      const ending = await (await session.backend('local')).recover({ id, folder: session.store.attemptFolder(id) });
      if (ending.cause.kind === 'cancelled') ending.cause.detail = ORPHANED;
      await closeOrphan(session, draft, ending);
    },
  );
  await Promise.all(closing);
}

/** A run can die between an attempt's record and the removal of its folder. Returns how many such folders there were. */
export function removeLeftovers(store: Store): number {
  // Listed first: an attempt is open before it has a folder.
  const folders = existsSync(store.attemptFolder()) ? readdirSync(store.attemptFolder()) : [];
  const open = new Set(store.open.list().map(({ id }) => id));
  const left = folders.filter((id) => {
    if (open.has(id)) return false;
    const run = store.records.get(id)?.run;
    return run === undefined || !store.owners.isAlive(run);
  });
  for (const id of left) removeFolder(store.attemptFolder(id));
  return left.length;
}

export async function closeOrphan(session: Session, draft: Draft, ending: Conclusion): Promise<AttemptRecord> {
  const folder = session.store.attemptFolder(draft.asked.id);
  const giveUp = (detail: string): Conclusion => ({ ...ending, cause: { kind: 'cancelled', detail } });
  let wrappers: Wrappers = new Map();
  if (draft.asked.redacted) {
    // This run may have other values for them, and could not strike them out.
    rmSync(join(folder, 'log'), { force: true });
    removeFolder(join(folder, 'work'));
    ending = giveUp(`${ORPHANED}, and what it left may hold secrets`);
  }
  if (ending.cause.kind === 'exited') {
    try {
      wrappers = await currentParser(session, draft);
      if (draft.asked.backend === 'local')
        ending = await checkLive(
          session,
          draft,
          await session.images.resolve(draft.live.image, draft.live.needs),
          ending,
        );
    } catch (error) {
      ending = giveUp(`${ORPHANED}, and its return cannot be checked: ${(error as Error).message}`);
    }
  }
  const record = await conclude(session, draft, ending, wrappers);
  if (record.study === session.study.name) session.cited.add(record.id);
  return record;
}

/** Loads the draft's wrappers as they are now, and makes the draft say so. */
async function currentParser(session: Session, { asked }: Draft): Promise<Wrappers> {
  const { parser, wrappers } = await parserNow(session, asked.parser);
  asked.parser = parser;
  asked.versions.parser = digestOf(parser);
  return wrappers;
}

/** A recorded parser with its wrappers' code as it is now. */
export async function parserNow(
  { surroundings: { root } }: Session,
  recorded: Parser,
): Promise<{ parser: Parser; wrappers: Wrappers }> {
  const ids = [recorded.tool, ...new Set(recorded.checks.parse?.map(({ tool }) => tool))];
  const loaded = await Promise.all(ids.map((id) => loadTool(id, root, root, (message) => new UserError(message))));
  const parser = { ...recorded, code: parserCode(await harnessParserCode(), loaded) };
  return { parser, wrappers: new Map(loaded.map(({ id, tool }) => [id, tool])) };
}
