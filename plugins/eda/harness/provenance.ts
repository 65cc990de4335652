import type { AttemptRecord } from '../store/record.js';
import { SharedAttempts } from '../store/shared.js';
import type { Store } from '../store/store.js';
import { inputsOf, type RecordedInput } from './lineage.js';
import { Past, type Why } from './past.js';

/** A record, with what other records say about it. */
export interface Provenance {
  record: AttemptRecord;
  /** Absent where the run that made it is elsewhere, has not ended, or died. */
  experiment?: string;
  why: Why;
  inputs: RecordedInput[];
}

/** A record does not say how many members its stage has. This many are looked through for its forerunner. */
const MOST_MEMBERS = 100;

export function provenanceOf(store: Store, record: AttemptRecord): Provenance {
  return {
    record,
    experiment: store.history.ofRun(record.run)?.id,
    why: whyOf(store, record),
    inputs: inputsOf(record, store.records),
  };
}

function whyOf(store: Store, record: AttemptRecord): Why {
  const { kind, parent, key, request, miss } = record;
  const resumed = record.resumedFrom ? `, and it resumed from the checkpoint of ${record.resumedFrom}` : '';
  const because = (reason: string, since = parent): Why => ({ reason: reason + resumed, since, differences: [] });
  const shared = new SharedAttempts(store.database).get(record.id);
  if (shared?.imported)
    return because(
      `it ran elsewhere, and came from ${shared.remote}${shared.signer && `, signed by ${shared.signer}`}`,
    );
  if (kind === 'reparse') return because('its parser changed, so the kept files were read again and no tool ran');
  if (kind === 'replay') return because('it is a replay');
  if (kind === 'repeat') return because('it is a planned repeat');
  if (kind === 'retry')
    return because(`it retries an attempt that ended as ${store.records.get(parent ?? '')?.outcome}`);
  if (!key || !request) return because('it was refused before a request could be made');
  const seq = store.records.seqOf(record.id);
  const why = new Past(store, record.study, seq).why(key, request, record, record.member ? MOST_MEMBERS : 1);
  return { ...why, reason: (miss ?? why.reason) + resumed };
}
