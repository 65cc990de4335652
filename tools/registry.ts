import { readdirSync } from 'node:fs';
import type { Tool } from './tool.js';

const folder = new URL('./wrappers/', import.meta.url);

/** Every file in `wrappers/` is one built-in tool. None is loaded until a study names it. */
export function builtInTools(): string[] {
  return readdirSync(folder)
    .filter((name) => name.endsWith('.js'))
    .map((name) => name.slice(0, -'.js'.length));
}

export function builtInUrl(name: string): URL {
  return new URL(`${name}.js`, folder);
}

export async function importBuiltIn(name: string): Promise<Tool> {
  return ((await import(`./wrappers/${name}.js`)) as { default: Tool }).default;
}
