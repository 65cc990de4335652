import { createPrivateKey, createPublicKey, generateKeyPairSync, sign, verify, type KeyObject } from 'node:crypto';

const PUBLIC = 'ed25519:';
const PRIVATE = 'ed25519-private:';

export interface Signer {
  /** The public key, as readers list it. */
  name: string;
  sign(bytes: Buffer): Buffer;
}

/** One line of text, so that it fits an environment variable. */
export function newPrivateKey(): string {
  const { privateKey } = generateKeyPairSync('ed25519');
  return PRIVATE + privateKey.export({ type: 'pkcs8', format: 'der' }).toString('base64url');
}

/** Undefined if the text is no private key. */
export function signerOf(privateKey: string): Signer | undefined {
  const text = privateKey.trim();
  if (!text.startsWith(PRIVATE)) return undefined;
  let key: KeyObject;
  try {
    key = createPrivateKey({ key: Buffer.from(text.slice(PRIVATE.length), 'base64url'), type: 'pkcs8', format: 'der' });
  } catch {
    return undefined;
  }
  return { name: PUBLIC + createPublicKey(key).export({ format: 'jwk' }).x, sign: (bytes) => sign(null, bytes, key) };
}

const publicKeys = new Map<string, KeyObject>();

export function isSignedBy(signer: string, bytes: Buffer, signature: Buffer): boolean {
  const key =
    publicKeys.get(signer) ??
    createPublicKey({ key: { kty: 'OKP', crv: 'Ed25519', x: signer.slice(PUBLIC.length) }, format: 'jwk' });
  publicKeys.set(signer, key);
  return verify(null, bytes, key, signature);
}
