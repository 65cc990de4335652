import { availableParallelism } from 'node:os';
import { z } from 'zod';
import { listOf } from '../../../tools/options.js';
import { siteImage } from '../backends/images/site.js';
import { slurmSite } from '../backends/site.js';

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
});

export type Site = z.output<typeof siteSchema>;
export type SiteOptions = z.input<typeof siteSchema>;

export function backendOf({ backend, slurm }: Site, stage: string): Site['backend'] {
  return slurm.local.includes(stage) ? 'local' : backend;
}

/** An option as a flag or an environment variable gives it: a word, a number, `container:DIGEST` or JSON. */
export function optionFromText(text: string): unknown {
  if (text.startsWith('container:')) return { container: text.slice('container:'.length) };
  return /^(\d+|[[{].*|true|false)$/s.test(text) ? JSON.parse(text) : text;
}

export function variableFor(option: string): string {
  return `NX_EDA_${option.replace(/[A-Z]/g, '_$&').toUpperCase()}`;
}
