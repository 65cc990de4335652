import { cached } from '../../../cache/cached.js';
import { namesInRequests } from '../study/link.js';
import type { Candidate } from '../study/space.js';
import type { Stage } from '../study/stage.js';
import { identity, type Point } from '../study/values.js';
import type { Prepared, Provided } from './prepared.js';
import type { Session } from './session.js';
import { originOf, translate } from './translate.js';

/** So many distinct requests of a stage are remembered at once. */
const KEPT = 2_000;

interface Translations {
  names: string[];
  /** By all that a translation reads of a candidate. Undefined after the first asking, since most have no second. */
  known: Map<string, Promise<Prepared> | undefined>;
}

const sessions = new WeakMap<Session, Map<Stage, Translations>>();

/** `translate`, for a request that many candidates may make. A session sees each file once, so they would all agree. */
export function translateShared(
  session: Session,
  stage: Stage,
  candidate: Candidate,
  member: Point,
  upstream: readonly Provided[],
): Promise<Prepared> {
  const stages = cached(sessions, session, () => new Map<Stage, Translations>());
  const { names, known } = cached(stages, stage, () => ({ names: namesInRequests(stage), known: new Map() }));
  let key = '';
  for (const name of names) key += `${identity(member[name] ?? candidate.values[name])},`;
  for (const { attempt, folder, corner, provides, redacted } of upstream)
    key += JSON.stringify([attempt, folder, corner, provides, redacted]);

  const earlier = known.get(key);
  if (earlier)
    return earlier.then((prepared) => ({ ...prepared, origin: originOf(session, stage, candidate, member) }));
  const prepared = translate(session, stage, candidate, member, upstream);
  if (known.size >= KEPT) known.clear();
  known.set(key, known.has(key) ? prepared : undefined);
  return prepared;
}
