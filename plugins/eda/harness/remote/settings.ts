import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Blobs } from '../../../../cache/blobs.js';
import { describeLocation, openStore, type Location } from '../../../../cache/remote/location.js';
import type { Remote } from '../../../../cache/remote/remote.js';
import { signerOf, type Signer } from '../../../../cache/remote/signing.js';
import { UserError } from '../../study/errors.js';
import type { Surroundings } from '../session.js';
import { NX_SERVER, remoteOf, type RemoteSite } from '../site.js';

export const SIGNING_KEY = 'NX_EDA_SIGNING_KEY';
const NX_TOKEN = 'NX_SELF_HOSTED_REMOTE_CACHE_ACCESS_TOKEN';

export interface RemoteSettings extends RemoteSite {
  /** For messages: it holds no secret. */
  name: string;
  /** Text says why the store cannot be asked from this machine. */
  location: Location | string;
  scope: string;
  signer?: Signer;
  /** The empty name stands for unsigned entries. */
  trusted: string[];
  /** It is read-only for want of a key, and not by the user's choice. */
  lacksKey: boolean;
}

/** Throws a `UserError` for a setting that is wrong on every machine, or a key that is none. */
export function readSettings({ root, site, env }: Surroundings): RemoteSettings {
  const remote = remoteOf(site, env) as RemoteSite;
  const signer = env[SIGNING_KEY] ? signerOf(env[SIGNING_KEY]) : undefined;
  if (env[SIGNING_KEY] && !signer)
    throw new UserError(`${SIGNING_KEY} is no private key. Give it the text of the file that \`nx-eda keygen\` wrote.`);
  const location = locate(remote, root, env);
  const others = site.signers.length > 0 ? site.signers : [''];
  // Nobody with these settings would read an unsigned entry.
  const lacksKey = !remote.readOnly && site.signers.length > 0 && !signer;
  return {
    ...remote,
    name: typeof location === 'string' ? String(remote.url) : describeLocation(location),
    location,
    scope: site.scope,
    signer,
    trusted: [...new Set([...others, ...(signer ? [signer.name] : [])])],
    readOnly: remote.readOnly || lacksKey,
    lacksKey,
  };
}

export async function connect(location: Location, settings: RemoteSettings, blobs: Blobs): Promise<Remote> {
  const { scope, trusted, signer, maxSize: mostBytes, patience: patienceMs } = settings;
  const [{ Remote }, store] = await Promise.all([import('../../../../cache/remote/remote.js'), openStore(location)]);
  return new Remote(store, { blobs, scope, trusted, signer, mostBytes, patienceMs });
}

function locate({ url, endpoint, region }: RemoteSite, root: string, env: NodeJS.ProcessEnv): Location | string {
  const server = env[NX_SERVER]?.trim();
  if (url?.startsWith('s3://')) return bucket(url, webAddress(endpoint, "An S3 remote's `endpoint`"), region, env);
  if (url?.startsWith('file:///')) return { kind: 'folder', path: resolve(fileURLToPath(url)) };
  if (url !== undefined && /^\.{0,2}\//.test(url)) return { kind: 'folder', path: resolve(root, url) };
  const what = url === undefined ? NX_SERVER : '`remote`, unless it begins with s3://, / or ./,';
  const address = webAddress(url ?? server, what);
  // Nx's token goes to Nx's server alone.
  const isNxServer = !server || (URL.canParse(server) && new URL(server).origin === address.origin);
  const token = env.NX_EDA_REMOTE_TOKEN || (isNxServer ? env[NX_TOKEN] : undefined);
  return { kind: 'nx', url: address, token: token?.trim() };
}

function bucket(url: string, endpoint: URL, region: string, env: NodeJS.ProcessEnv): Location | string {
  const [accessKeyId, secretAccessKey, sessionToken] = ['ACCESS_KEY_ID', 'SECRET_ACCESS_KEY', 'SESSION_TOKEN'].map(
    (name) => env[`NX_EDA_S3_${name}`]?.trim(),
  );
  if (!accessKeyId || !secretAccessKey) return 'set NX_EDA_S3_ACCESS_KEY_ID and NX_EDA_S3_SECRET_ACCESS_KEY';
  const credentials = { accessKeyId, secretAccessKey, sessionToken };
  return { kind: 's3', endpoint, region, path: url.slice('s3://'.length), credentials };
}

/** The message leaves the text out, since it may hold a password. */
function webAddress(text: string | undefined, what: string): URL {
  if (text && /^https?:\/\//i.test(text) && URL.canParse(text)) return new URL(text);
  throw new UserError(`${what} must be an address that begins with https:// or http://.`);
}
