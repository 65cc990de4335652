import { createRequire } from 'node:module';

export const VERSION = (createRequire(import.meta.url)('nx-eda/package.json') as { version: string }).version;
