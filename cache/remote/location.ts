import type { Credentials } from 'aws4';
import type { RemoteStore } from './store.js';

export type Location =
  | { kind: 'folder'; path: string }
  | { kind: 'nx'; url: URL; token?: string }
  | { kind: 's3'; endpoint: URL; region: string; path: string; credentials: Credentials };

/** Tells one store from another, without its secrets. */
export function describeLocation(location: Location): string {
  if (location.kind === 'folder') return location.path;
  const { origin, pathname } = location.kind === 'nx' ? location.url : location.endpoint;
  return origin + pathname.replace(/\/+$/, '') + (location.kind === 's3' ? `/${location.path}` : '');
}

export async function openStore(location: Location): Promise<RemoteStore> {
  if (location.kind === 'folder') return new (await import('./folder.js')).FolderStore(location.path);
  const { HttpStore, nxProtocol } = await import('./http.js');
  if (location.kind === 'nx') return new HttpStore(nxProtocol(location.url, location.token));
  return new HttpStore((await import('./s3.js')).s3Protocol(location));
}
