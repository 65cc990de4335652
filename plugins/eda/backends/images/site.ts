import { z } from 'zod';
import { licenseServer } from '../../study/schema.js';

/** One named image of the plugin option `images`. */
export const siteImage = z.strictObject({
  folders: z
    .union([z.literal('system'), z.array(z.string().min(1))], { error: 'expected a list of folders, or "system"' })
    .optional()
    .describe('Folders of an install, absolute or relative to the workspace. "system" stands for /usr and /lib.'),
  env: z
    .record(z.string().regex(/^[A-Za-z_]\w*$/), z.string())
    .optional()
    .describe('Environment values. PATH goes in front of the usual one.'),
  setup: z.string().min(1).optional().describe('A bash line that sets the environment, such as "module load vcs".'),
  licenseServers: z
    .array(licenseServer)
    .optional()
    .describe('The only addresses that the tool can reach. They are no part of a key.'),
});

export type SiteImage = z.infer<typeof siteImage>;
