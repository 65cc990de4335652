import type { CandidateResult } from '../../harness/summary.js';
import { CHUNK, type Attempt, type PageData, type PageRecord } from '../data.js';

async function unpack<Content>(id: string): Promise<Content> {
  const bytes = Uint8Array.from(atob(document.getElementById(id)!.textContent), (byte) => byte.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream('gzip'))).json();
}

async function item<Item>(kind: string, index: number): Promise<Item> {
  return (await unpack<Item[]>(`${kind}-${Math.floor(index / CHUNK)}`))[index % CHUNK]!;
}

export function loadIndex(): Promise<PageData> {
  return unpack('index');
}

export function loadCandidate(row: number): Promise<CandidateResult> {
  return item('candidates', row);
}

let attempts: Promise<Attempt[]> | undefined;

export function loadAttempts(): Promise<Attempt[]> {
  return (attempts ??= unpack('attempts'));
}

/** Undefined for a record that the page left out. */
export async function loadRecord(id: string): Promise<PageRecord | undefined> {
  const index = (await loadAttempts()).findIndex((attempt) => attempt.id === id);
  return index < 0 ? undefined : item('records', index);
}
