import { availableParallelism } from 'node:os';
import { z } from 'zod';
import { listOf, positiveQuantity } from '../../../tools/options.js';
import { siteImage } from '../backends/images/site.js';
import { slurmSite } from '../backends/site.js';

const remoteShape = z
  .strictObject({
    url: z.string().min(1).optional(),
    endpoint: z.string().optional(),
    region: z.string().min(1).default('us-east-1'),
    readOnly: z.boolean().default(false),
    confidential: z.boolean().default(false),
    maxSize: positiveQuantity('B').default(8 * 2 ** 30),
    patience: positiveQuantity('ms').default(3_000),
  })
  .refine(({ url, confidential }) => url || !confidential, '`confidential` needs the `url` that it authorises');

export type RemoteSite = z.output<typeof remoteShape>;

/** The plugin's options in nx.json: what belongs to a site and not to a study. */
export const siteSchema = z.strictObject({
  studies: listOf(z.string().min(1)).default(['studies']),
  jobs: z.int().positive().default(availableParallelism()),
  isolation: z
    .union([z.enum(['auto', 'bubblewrap', 'none']), z.strictObject({ container: z.string().min(1) })])
    .default('auto'),
  backend: z.enum(['local', 'slurm']).default('local'),
  slurm: slurmSite.prefault({}),
  images: z
    .record(
      z.string().refine((name) => name !== 'path' && name !== 'embedded', 'this image is built in'),
      siteImage,
    )
    .default({}),
  seats: z.record(z.string(), z.int().nonnegative()).default({}),
  remote: z.union([z.string().min(1), remoteShape, z.literal(false)]).optional(),
  reupload: z.boolean().default(false),
  scope: z.union([z.string().min(1), z.int().transform(String)]).default('default'),
  signers: listOf(z.string().regex(/^ed25519:[\w-]{43}$/, 'expected a public key from `nx-eda keygen`')).default([]),
});

export type Site = z.output<typeof siteSchema>;
export type SiteOptions = z.input<typeof siteSchema>;

export function backendOf({ backend, slurm }: Site, stage: string): Site['backend'] {
  return slurm.local.includes(stage) ? 'local' : backend;
}

export const NX_SERVER = 'NX_SELF_HOSTED_REMOTE_CACHE_SERVER';

/** The site's remote cache, unless it has none or Nx's variables say to skip it. Without a `url` it is Nx's server. */
export function remoteOf({ remote = remoteShape.parse({}) }: Site, env: NodeJS.ProcessEnv): RemoteSite | undefined {
  if (!remote || env.NX_SKIP_REMOTE_CACHE === 'true' || env.NX_DISABLE_REMOTE_CACHE === 'true') return undefined;
  if (typeof remote === 'string') return remoteShape.parse({ url: remote });
  return remote.url || env[NX_SERVER] ? remote : undefined;
}

/** An option as a flag or an environment variable gives it: a word, a number, `container:DIGEST` or JSON. */
export function optionFromText(text: string): unknown {
  if (text.startsWith('container:')) return { container: text.slice('container:'.length) };
  return /^(\d+|[[{].*|true|false)$/s.test(text) ? JSON.parse(text) : text;
}

export function variableFor(option: string): string {
  return `NX_EDA_${option.replace(/[A-Z]/g, '_$&').toUpperCase()}`;
}
