import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { quantity } from '../../../tools/options.js';
import { collectGarbage, type Collection } from '../harness/upkeep/gc.js';
import { statusOf, type Status } from '../harness/upkeep/status.js';
import { verifyStore, type Verification } from '../harness/upkeep/verify.js';
import { isDiskFull, SPARE_ROOM } from '../store/store.js';
import { UserError } from '../study/errors.js';
import { withStore } from './with-store.js';
import { openWorkspace, type WorkspaceOptions } from './workspace.js';

export interface GcOptions extends WorkspaceOptions {
  /** Such as `20GiB`. */
  maxSize?: string;
  /** Such as `30d`. */
  maxAge?: string;
}

/** Looks for altered or removed records and corrupt blobs. */
export async function verify(options: WorkspaceOptions = {}): Promise<Verification> {
  return withStore(openWorkspace(options), verifyStore);
}

/** The attempts that are running in the workspace, and the seats that they hold. */
export async function status(options: WorkspaceOptions = {}): Promise<Status> {
  const workspace = openWorkspace(options);
  return withStore(workspace, (store) => statusOf(store, workspace.site));
}

/** Frees blobs until the limits hold, and removes what dead runs left. Records stay. */
export async function gc({ maxSize, maxAge, ...options }: GcOptions = {}): Promise<Collection> {
  const limits = { maxBytes: amountOf('--max-size', maxSize, 'B'), maxAgeMs: amountOf('--max-age', maxAge, 'ms') };
  const workspace = openWorkspace(options);
  const collect = (): Promise<Collection> => withStore(workspace, (store) => collectGarbage(store, limits));
  return collect().catch((error: Error) => {
    if (!isDiskFull(error.cause ?? error)) throw error;
    rmSync(join(workspace.state, SPARE_ROOM), { force: true });
    return collect();
  });
}

function amountOf(flag: string, text: string | undefined, unit: string): number | undefined {
  if (text === undefined) return undefined;
  const { data, error } = quantity(unit).safeParse(text);
  if (data === undefined || data < 0)
    throw new UserError(`${flag}: ${error?.issues[0]?.message ?? 'must not be negative'}`);
  return data;
}
