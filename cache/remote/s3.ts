import aws4, { type Credentials } from 'aws4';
import { sha256 } from '../hash.js';
import type { Headers, Protocol } from './http.js';

export interface Bucket {
  endpoint: URL;
  region: string;
  /** The bucket's name, and any prefix after it. */
  path: string;
  credentials: Credentials;
}

const NO_BODY = sha256('');

/** S3 with path-style addresses. It has the credentials that it is given, and looks for no others. */
export function s3Protocol({ endpoint, region, path: bucket, credentials }: Bucket): Protocol {
  const prefix = bucket.split('/').filter(Boolean).map(encodeURIComponent).join('/');
  const base = `${endpoint.pathname.replace(/\/+$/, '')}/${prefix}`;
  return {
    origin: endpoint,
    path: (address) => `${base}/${address.slice(0, 2)}/${address}`,
    headers(path, upload) {
      const headers = { 'X-Amz-Content-Sha256': upload?.digest ?? NO_BODY, ...(upload && { 'If-None-Match': '*' }) };
      const request = { service: 's3', region, host: endpoint.host, method: upload ? 'PUT' : 'GET', path, headers };
      return aws4.sign(request, credentials).headers as Headers;
    },
    // S3's 409 means that another write is under way, and asks for a retry.
    taken: 412,
    largestBytes: 5 * 2 ** 30,
    advice: 'check the credentials, and that they have s3:ListBucket, without which S3 answers a miss with 403',
  };
}
