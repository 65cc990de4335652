import type { Sharing } from './remote/sharing.js';
import { remoteOf } from './site.js';

/** Undefined without a remote cache, and then none of its code is loaded. Whoever opens it closes it. */
export async function openSharing(...given: ConstructorParameters<typeof Sharing>): Promise<Sharing | undefined> {
  const [{ site, env }] = given;
  return remoteOf(site, env) && new (await import('./remote/sharing.js')).Sharing(...given);
}
