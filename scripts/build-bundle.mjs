// Joins dist/ and the libraries that every run loads into a few files: Node takes longer to find a module than to run it.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { build } from 'rolldown';

const FOLDER = 'dist/bundle';
const BUNDLED =
  /^(zod|yaml|jsep|fraction\.js|fastest-levenshtein|commander|unbash|jsonc-parser|es-module-lexer|fast-(string|wrap)-[a-z-]+)(\/|$)/;

const wrappers = readdirSync('dist/tools/wrappers').filter((name) => name.endsWith('.js'));
const { output } = await build({
  input: {
    index: 'dist/plugins/eda/index.js',
    cli: 'dist/plugins/eda/cli/main.js',
    plugin: 'dist/plugins/eda/nx/plugin.js',
    executors: 'dist/plugins/eda/nx/executors.js',
    generators: 'dist/plugins/eda/nx/generators.js',
    ...Object.fromEntries(wrappers.map((name) => [`wrappers/${basename(name, '.js')}`, `dist/tools/wrappers/${name}`])),
  },
  platform: 'node',
  tsconfig: false,
  resolve: { mainFields: ['module', 'main'] },
  external: (id) => !/^(\.|\/|dist\/)/.test(id) && !BUNDLED.test(id),
  plugins: [
    {
      // Child scripts and the sources that parsers' keys cover are found from a module's own place in dist/.
      name: 'keep-module-urls',
      transform: (code, id) =>
        id.includes('/node_modules/')
          ? undefined
          : code.replaceAll('import.meta.url', `import.meta.resolve(${JSON.stringify(`./${relative(FOLDER, id)}`)})`),
    },
  ],
  output: { dir: FOLDER, format: 'esm', comments: false, chunkFileNames: '[name]-[hash].js' },
});

const current = new Set(output.map(({ fileName }) => fileName));
for (const name of readdirSync(FOLDER, { recursive: true })) {
  if (name.endsWith('.js') && !current.has(name)) rmSync(join(FOLDER, name));
}

const packages = output.flatMap(({ moduleIds = [] }) =>
  moduleIds.flatMap((id) => /^.*node_modules\/[^/]+/.exec(id) ?? []),
);
const licences = [...new Set(packages)].sort().map((folder) => {
  const file = readdirSync(folder).find((name) => /^licen[sc]e/i.test(name));
  return `${basename(folder)}\n\n${readFileSync(join(folder, file), 'utf8')}`;
});
writeFileSync(join(FOLDER, 'LICENSES.txt'), licences.join('\n\n'));
