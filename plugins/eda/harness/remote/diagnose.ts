import type { Blobs } from '../../../../cache/blobs.js';
import type { Surroundings } from '../session.js';
import { connect, readSettings } from './settings.js';

/** Asks the remote cache for one entry, and writes nothing. `problem` says why a run would do without it. */
export async function probeRemote(
  surroundings: Surroundings,
  blobs: Blobs,
): Promise<{ use: string; problem?: string; isAbsent?: boolean }> {
  const settings = readSettings(surroundings);
  const { name, location, scope, signer, readOnly } = settings;
  const { signers } = surroundings.site;
  const reads = signers.length > 0 ? 'reads signed entries only' : 'reads unsigned entries';
  const writes = readOnly ? 'uploads nothing' : signer ? `uploads as ${signer.name}` : 'uploads unsigned';
  const use = `${name}, scope ${scope}: ${reads}, ${writes}`;
  if (typeof location === 'string') return { use, problem: location };
  const remote = await connect(location, settings, blobs);
  await remote.find('probe', () => true);
  remote.close();
  return { use, problem: remote.failure ?? [...remote.refused.values()][0], isAbsent: remote.absence !== undefined };
}
