import type { JSX } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { CandidateResult, RequestResult } from '../../harness/summary.js';
import { slotsOf, type Slot } from '../columns.js';
import type { Attempt, PageRecord } from '../data.js';
import { standingOf } from '../standing.js';
import { plain } from '../text.js';
import { loadAttempts, loadCandidate, loadRecord } from './load.js';
import { Facts, metricFacts, RecordView } from './record.js';
import type { Focus, View } from './view.js';

interface Loaded {
  candidate?: CandidateResult;
  slots: Slot[];
  slot?: Slot;
  result?: RequestResult;
  id?: string;
  record?: PageRecord;
  attempts: Attempt[];
}

const SOURCES = { executed: 'executed in this run', local: 'reused', remote: 'reused from the remote cache' };

async function load({ data }: View, focus: Focus): Promise<Loaded> {
  const attempts = await loadAttempts();
  if (focus.row === undefined)
    return { slots: [], id: focus.record, record: await loadRecord(focus.record!), attempts };
  const candidate = await loadCandidate(focus.row);
  const all = slotsOf({ ...data.study, candidates: [candidate] });
  // A stage with `each` has no record of its own: its members stand for it, a troubled one first.
  const slots = all.filter(
    (slot) => slot.result(candidate) && !candidate.stages[slot.stage]!.members?.length !== slot.isMember,
  );
  const ofStage = slots.filter(({ stage }) => focus.slot === stage || focus.slot?.startsWith(`${stage}[`));
  const slot =
    slots.find(({ label }) => label === focus.slot) ??
    ofStage.find((one) => standingOf(one.result(candidate)!) !== 'clean') ??
    ofStage[0] ??
    slots.at(-1);
  const result = slot?.result(candidate);
  const id = focus.record ?? result?.record ?? result?.attempt;
  const record = id === undefined ? undefined : await loadRecord(id);
  return { candidate, slots, slot, result: focus.record ? undefined : result, id, record, attempts };
}

function Result({ view, slot, result }: { view: View; slot: Slot; result: RequestResult }): JSX.Element {
  const { tool, after } = view.data.study.stages[slot.stage]!;
  const { outcome, reason, source, formal, repeats = [], attempt } = result;
  return (
    <Facts
      title={`${slot.label}: ${outcome}`}
      facts={[
        ['reason', reason],
        ...metricFacts(result.metrics),
        ['formal', formal && `${formal.result}${formal.bound === undefined ? '' : `, ${formal.bound} steps`}`],
        ['tool', attempt ? tool : `${tool}, with no attempt and so no record`],
        ['source', source && SOURCES[source]],
        ['after', after.join(', ')],
        ...repeats.map(({ outcome: end, differs }, index): [string, string] => [
          `repeat ${index + 1}`,
          differs?.length ? `${end}, differs in ${differs.join(', ')}` : end,
        ]),
      ]}
    />
  );
}

export function Details({ view, focus, close }: { view: View; focus: Focus; close(): void }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const [loaded, setLoaded] = useState<Loaded>();
  useEffect(() => {
    let isCurrent = true;
    void load(view, focus).then((next) => isCurrent && setLoaded(next));
    return () => (isCurrent = false);
  }, [focus]);
  useLayoutEffect(() => {
    if (loaded && !dialog.current!.open) dialog.current!.showModal();
    // A link to another record is gone once it is followed, and the keyboard's place with it.
    if (!dialog.current!.contains(document.activeElement)) dialog.current!.querySelector('button')?.focus();
  }, [loaded]);

  const { candidate, slots = [], slot, result, id, record, attempts = [] } = loaded ?? {};
  const { name = '', parameters = {} } = candidate ?? record?.origin.candidate ?? {};
  const units = view.data.study.parameters;
  return (
    <dialog
      ref={dialog}
      aria-label="Details"
      onClose={close}
      onClick={({ target }) => target === dialog.current && dialog.current!.close()}
    >
      <div>
        <div class="bar">
          <h2 class="grow">{plain(name)}</h2>
          <button onClick={() => dialog.current!.close()}>Close</button>
        </div>
        <p class="muted">
          {Object.entries(parameters)
            .map(([key, value]) => plain(`${key} = ${value} ${units[key]?.unit ?? ''}`))
            .join(' · ')}
        </p>
        {candidate?.objectives && <Facts title="Objectives" facts={metricFacts(candidate.objectives)} />}
        <nav class="bar" aria-label="Stages">
          {slots.map((one) => (
            <button
              key={one.label}
              class={`key ${standingOf(one.result(candidate!)!)}`}
              aria-current={result && one === slot}
              onClick={() => view.open({ row: focus.row, slot: one.label })}
            >
              {plain(one.label)}
            </button>
          ))}
        </nav>
        {slot && result && <Result view={view} slot={slot} result={result} />}
        {record && (
          <RecordView
            record={record}
            withMetrics={!result}
            follow={(next) => view.open({ ...focus, record: next })}
            attempts={attempts}
          />
        )}
        {id && !record && (
          <p class="note violation">
            This record is not in the page. See <code>nx-eda explain {plain(id)}</code>.
          </p>
        )}
      </div>
    </dialog>
  );
}
