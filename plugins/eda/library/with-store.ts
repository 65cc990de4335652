import { isDiskFull, Store } from '../store/store.js';
import { UserError } from '../study/errors.js';
import type { Workspace } from './workspace.js';

/** Opens the store for the length of `use`. `usedBy` names the study whose blobs `gc` should free last. */
export async function withStore<Result>(
  workspace: Workspace,
  use: (store: Store) => Promise<Result> | Result,
  usedBy?: string,
): Promise<Result> {
  try {
    const store = new Store(workspace.state, usedBy);
    try {
      return await use(store);
    } finally {
      store.close(usedBy);
    }
  } catch (error) {
    if (!isDiskFull(error)) throw error;
    throw new UserError(
      `the disk that holds ${workspace.root} is full. Free some space, for example with \`nx-eda gc\`, and run again: recorded returns are kept.`,
      { cause: error },
    );
  }
}
