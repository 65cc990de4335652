import type { Amount, Collection } from '../harness/upkeep/gc.js';
import type { Status } from '../harness/upkeep/status.js';
import type { Verification } from '../harness/upkeep/verify.js';
import { counted, formatBytes, formatDuration, formatValues, plain } from './text.js';

const MOST_FINDINGS = 50;

export function formatVerification({ passed, records, blobs, freed, head, findings }: Verification): string {
  return [
    ...findings.slice(0, MOST_FINDINGS).map(({ message }) => plain(message)),
    ...(findings.length > MOST_FINDINGS ? ['… (--json lists all)'] : []),
    `${passed ? 'No' : findings.length} fault${findings.length === 1 ? '' : 's'}. Intact: ${counted(records, 'record')} and ${counted(blobs, 'blob')}.`,
    ...(freed > 0 ? [`The files of ${counted(freed, 'record')} are no longer all stored.`] : []),
    ...(head ? [`Head of the chain: ${plain(head)}`] : []),
  ].join('\n');
}

export function formatCollection({ freed, kept, inUse, leftovers }: Collection): string {
  const text = ({ blobs, images, bytes }: Amount): string =>
    `${formatBytes(bytes)} in ${counted(blobs, 'blob')} and ${counted(images, 'image')}`;
  return [
    `Freed ${text(freed)}${leftovers > 0 ? `, and removed ${counted(leftovers, 'leftover')}` : ''}.`,
    `Kept ${text(kept)}, and every record.`,
    ...(inUse.blobs + inUse.images > 0 ? [`Unfinished runs still need ${text(inUse)} past the limits.`] : []),
  ].join('\n');
}

export function formatStatus({ attempts, seats }: Status): string {
  const ago = (time: string): string => `${formatDuration(Math.max(0, Date.now() - Date.parse(time)))} ago`;
  const lines = attempts.map(({ attempt, state, study, stage, candidate, member, started, lastOutput }) => {
    const name = `${study}:${stage} ${candidate}${member ? ` ${formatValues(member)}` : ''}`;
    return `${attempt}  ${state}  ${name}: started ${ago(started)}, ${lastOutput ? `last output ${ago(lastOutput)}` : 'no output yet'}`;
  });
  return [
    ...(lines.length > 0 ? lines : ['No attempt is running.']),
    ...(attempts.some(({ state, backend }) => state === 'orphaned' && backend === 'slurm')
      ? ['An orphaned Slurm job goes on without its run, and the next run adopts it.']
      : []),
    ...Object.entries(seats).map(
      ([feature, { held, total }]) => `Seats of ${feature}: ${held}${total === undefined ? '' : ` of ${total}`} held`,
    ),
  ]
    .map(plain)
    .join('\n');
}
