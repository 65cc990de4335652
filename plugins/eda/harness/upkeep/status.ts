import { statSync } from 'node:fs';
import { join } from 'node:path';
import type { Origin } from '../../store/record.js';
import type { Store } from '../../store/store.js';
import type { Draft } from '../draft.js';
import type { Site } from '../site.js';

export interface AttemptStatus extends Pick<Origin, 'study' | 'stage' | 'member'> {
  attempt: string;
  /** `orphaned`: its run died, and the next one will close it, or adopt it if it is a cluster's job. */
  state: 'running' | 'orphaned';
  backend: string;
  candidate: string;
  /** ISO 8601. */
  started: string;
  /** When the tool last printed. Absent if it has not. */
  lastOutput?: string;
  seats: Record<string, number>;
}

export interface Status {
  format: 1;
  attempts: AttemptStatus[];
  /** By feature. `total` is absent where the site gives no count. */
  seats: Record<string, { held: number; total?: number }>;
}

/** The open attempts of every run in the workspace, oldest first. */
export function statusOf(store: Store, site: Pick<Site, 'seats'>): Status {
  const { open, owners, database } = store;
  const rows = database.snapshot(() => open.list().map((row) => ({ ...row, seats: open.seatsOf(row.id) })));
  const attempts = rows.map(({ id, owner, body, seats }): AttemptStatus => {
    const { asked, started } = JSON.parse(body) as Draft;
    const log = statSync(join(store.attemptFolder(id), 'log'), { throwIfNoEntry: false });
    return {
      attempt: id,
      state: owners.isAlive(owner) ? 'running' : 'orphaned',
      backend: asked.backend,
      study: asked.study,
      stage: asked.stage,
      candidate: asked.candidate.name,
      member: asked.member,
      started,
      lastOutput: log?.size ? log.mtime.toISOString() : undefined,
      seats,
    };
  });
  const seats = new Map<string, Status['seats'][string]>();
  for (const [feature, total] of Object.entries(site.seats)) seats.set(feature, { held: 0, total });
  // An orphan's seats go to the first run that asks for them.
  for (const attempt of attempts.filter(({ state }) => state === 'running')) {
    for (const [feature, count] of Object.entries(attempt.seats)) {
      const seat = seats.get(feature) ?? { held: 0 };
      seats.set(feature, { ...seat, held: seat.held + count });
    }
  }
  attempts.sort((a, b) => Date.parse(a.started) - Date.parse(b.started));
  return { format: 1, attempts, seats: Object.fromEntries(seats) };
}
