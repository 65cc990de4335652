import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { FileEntry } from '../../../../cache/digests.js';
import { gunzipped } from '../../harness/launch.js';
import { hostOf, inputAt, inputsOf, storedInput, type RecordedInput, type Requested } from '../../harness/lineage.js';
import type { Withheld } from '../../harness/withheld.js';
import { REPRODUCTION, reproductionScript } from '../../report/reproduction.js';
import type { Store } from '../../store/store.js';
import { NOT_STORED, type ExportFolder } from './export-folder.js';

/** Writes what a tool saw and gave, and a script that runs it again. Names of the study and the candidate stay behind. */
export async function exportAttempt(
  folder: ExportFolder,
  store: Store,
  root: string,
  record: Requested,
  withheld: Withheld,
): Promise<void> {
  const { request } = record;
  const { blobs } = store;
  const given = (path: string): string => join(REPRODUCTION.inputs, request.cwd, path);
  const keep = (name: string, { digest, executable }: FileEntry, ground: string | undefined): void => {
    if (ground || !blobs.has(digest)) folder.leave(name, ground ?? NOT_STORED);
    else folder.copy(name, blobs.path(digest), executable);
  };

  for (const input of inputsOf(record, store.records)) {
    const [name, host, ground] = [given(input.path), hostOf(record, input, root), withheld.input(record, input)];
    if (ground) folder.leave(name, ground);
    else if (input.kind === 'folder') copyLive(folder, store, name, input, host);
    else {
      const entry = await storedInput(store, input, host);
      if (!entry) folder.leave(name, NOT_STORED);
      else if (input.kind === 'gunzip')
        folder.copy(name, blobs.path(await gunzipped({ blobs, store }, input.path, entry.digest)));
      else keep(name, entry, undefined);
    }
  }
  const [ofTexts, ofOutputs] = [withheld.texts(record), withheld.outputs(record)];
  for (const [path, text] of Object.entries(request.files)) {
    if (ofTexts) folder.leave(given(path), ofTexts);
    else folder.write(given(path), text);
  }
  const resumed = record.resumedFrom === undefined ? undefined : store.records.get(record.resumedFrom);
  for (const [path, entry] of Object.entries(resumed?.checkpoint ?? {})) keep(given(path), entry, ofOutputs);

  const absent = folder.leftOut.map(({ name }) => name);
  const borrowed = Object.keys(store.digests.manifest(request.image) ?? {}).flatMap((name) =>
    name.startsWith('$') ? name.slice(1) : [],
  );
  folder.write(REPRODUCTION.script, reproductionScript(request, absent, [...borrowed, 'LM_LICENSE_FILE']));
  for (const [path, entry] of Object.entries(record.reports)) keep(join(REPRODUCTION.returned, path), entry, ofTexts);
  for (const [path, entry] of Object.entries(record.outputs)) keep(join(REPRODUCTION.returned, path), entry, ofOutputs);
  if (record.log) keep(REPRODUCTION.log, record.log, ofTexts);

  const { id, outcome, status, versions, setup, reason } = record;
  const about = {
    attempt: id,
    tool: record.parser.tool,
    version: versions.tool,
    embedded: setup?.image === 'embedded',
    programs: [...new Set(setup?.needs.programs)],
    ...(!ofTexts && { outcome, exitCode: status.exitCode, signal: status.signal, reason }),
    leftOut: folder.leftOut,
  };
  folder.write(REPRODUCTION.about, `${JSON.stringify(about, undefined, 1)}\n`);
}

/** A folder that was bound live has no blobs. Of its files, those are copied that still are as the tool saw them. */
function copyLive(
  folder: ExportFolder,
  { digests }: Store,
  name: string,
  { digest }: RecordedInput,
  host: string,
): void {
  const manifest = digests.manifest(digest);
  if (!manifest) return folder.leave(name, NOT_STORED);
  for (const [path, described] of Object.entries(manifest)) {
    const [file, source] = [inputAt(path, described), join(host, path)];
    if (existsSync(source) && digests.file(source).digest === file.digest)
      folder.copy(join(name, path), source, file.kind === 'executable');
    else folder.leave(join(name, path), 'changed since the attempt');
  }
}
