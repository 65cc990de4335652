import { Blobs } from '../../../../cache/blobs.js';
import type { FileEntry, Manifest } from '../../../../cache/digests.js';
import { inputAt } from '../../harness/lineage.js';
import { CONFIDENTIAL, type Withheld } from '../../harness/withheld.js';
import { EXPORTED, type Findings } from '../../report/folder.js';
import { writePieces } from '../../report/replace.js';
import { summaryJson } from '../../report/results.js';
import type { AttemptRecord } from '../../store/record.js';
import type { Store } from '../../store/store.js';
import { NOT_STORED, type ExportFolder } from './export-folder.js';

/** Writes an experiment's summary and records, with the files that they cite. */
export function exportStudy(
  folder: ExportFolder,
  { blobs, digests }: Store,
  findings: Findings,
  withheld: Withheld,
): void {
  const exported = new Blobs(EXPORTED.blobs, digests);
  const manifests: Record<string, Manifest> = {};
  const addManifests = (entries: readonly string[]): void => {
    for (const { digest } of entries.filter((entry) => entry.startsWith('tree:')).map((entry) => inputAt('', entry))) {
      const manifest = manifests[digest] ? undefined : findings.manifest(digest);
      if (!manifest) continue;
      manifests[digest] = manifest;
      addManifests(Object.values(manifest));
    }
  };
  const addFiles = (
    { id }: AttemptRecord,
    files: Record<string, FileEntry | undefined>,
    ground: string | undefined,
  ): void => {
    for (const [name, entry] of Object.entries(files)) {
      if (!entry) continue;
      const path = exported.path(entry.digest);
      if (ground || !blobs.has(entry.digest)) folder.leave(`${id}/${name}`, ground ?? NOT_STORED);
      else if (!folder.written.has(path)) folder.copy(path, blobs.path(entry.digest));
    }
  };
  const all = [...findings.records()];
  const stages = withheld.stages(findings.summary, all);
  for (const stage of stages) folder.leave(`the stage ${stage}`, CONFIDENTIAL);
  const records = all.filter((record) => !stages.has(record.stage) && withheld.texts(record) !== CONFIDENTIAL);
  function* lines(): Generator<string> {
    for (const record of records) {
      const { request, outputs, reports, log } = record;
      addFiles(record, outputs, withheld.outputs(record));
      addFiles(record, { ...reports, 'tool.log': log }, withheld.texts(record));
      if (request) addManifests([`tree:${request.image}`, ...Object.values(request.inputs)]);
      yield `${JSON.stringify(withheld.record(record))}\n`;
    }
  }
  writePieces(folder.place(EXPORTED.records), lines());
  writePieces(folder.place(EXPORTED.summary), summaryJson(withheld.summary(findings.summary, stages, records)));
  folder.write(EXPORTED.manifests, JSON.stringify(manifests));
}
