import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, relative } from 'node:path';
import { logger, readNxJson, updateNxJson, type Tree } from '@nx/devkit';
import { findStudies, outline, STUDY_FILE } from '../library/studies.js';
import { PLUGIN, readSite } from '../library/workspace.js';
import { STUDY_NAME } from '../study/schema.js';

const PACKAGE = dirname(createRequire(import.meta.url).resolve('nx-eda/package.json'));
const TEMPLATE = { '.': 'plugins/eda/nx/template', lib: 'studies/study/lib' };
const IGNORED = ['/.nx-eda/', '/results/'];

function pluginOptions(tree: Tree): object | undefined {
  const entry = readNxJson(tree)?.plugins?.find(
    (plugin) => (typeof plugin === 'string' ? plugin : plugin.plugin) === PLUGIN,
  );
  return typeof entry === 'object' ? (entry.options ?? {}) : entry === undefined ? undefined : {};
}

/** Registers the plugin, and has git ignore its state and results. */
export function init(tree: Tree): void {
  if (!tree.exists('nx.json')) tree.write('nx.json', '{ "analytics": false }\n');
  if (!pluginOptions(tree)) {
    const nxJson = readNxJson(tree) ?? {};
    updateNxJson(tree, { ...nxJson, plugins: [...(nxJson.plugins ?? []), { plugin: PLUGIN, options: {} }] });
  }
  const ignoring = tree.read('.gitignore', 'utf8');
  const bare = (line: string): string => line.trim().replace(/^\/|\/$/g, '');
  const present = ignoring?.split('\n').map(bare) ?? [];
  const wanted = ignoring === null ? ['node_modules/', '.nx/', ...IGNORED] : IGNORED;
  const missing = wanted.filter((line) => !present.includes(bare(line)));
  if (missing.length > 0)
    tree.write('.gitignore', `${ignoring?.replace(/(?<=[^\n])$/, '\n') ?? ''}${missing.join('\n')}\n`);
}

/** Writes a study that runs as it is, on embedded tools. */
export function study(tree: Tree, { name }: { name: string }): () => void {
  if (!STUDY_NAME.test(name))
    throw new Error(`"${name}" cannot be a study's name, which has letters, digits, _, . and -.`);
  init(tree);
  const { studies } = readSite(pluginOptions(tree) ?? {}, process.env);
  const folder = join(studies[0] ?? 'studies', name);
  if (tree.children(folder).length > 0) throw new Error(`${folder} exists already.`);
  const twin = findStudies(tree.root, studies).find((file) => outline(file).name === name);
  if (twin) throw new Error(`${relative(tree.root, twin)} is named "${name}" already.`);

  for (const [to, from] of Object.entries(TEMPLATE)) {
    for (const file of readdirSync(join(PACKAGE, from)))
      tree.write(join(folder, to, file), readFileSync(join(PACKAGE, from, file)));
  }
  const schema = relative(folder, 'node_modules/nx-eda/dist/study.schema.json');
  const file = join(folder, STUDY_FILE);
  tree.write(file, `# yaml-language-server: $schema=${schema}\n${tree.read(file, 'utf8')}`);
  return () => logger.info(`Run it with: npx nx run ${name}:screen`);
}
