// Joins dist/ and the libraries that every run loads into a few files: Node takes longer to find a module than to run it.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { build } from 'rolldown';

const FOLDER = 'dist/bundle';
const BUNDLED =
  /^(zod|yaml|jsep|fraction\.js|fastest-levenshtein|commander|unbash|jsonc-parser|es-module-lexer|pure-rand|fast-(string|wrap)-[a-z-]+)(\/|$)/;

/** Each joins the chunks that hold these modules with all that they import, less what an earlier one has. */
const JOINED = {
  text: /(report\/text|harness\/version)\.js$/,
  study: /(library\/studies|harness\/declared|harness\/selection|formats\/shebang|shared\/script)\.js$/,
  screen: /eda\/(library\/screen|report\/(shortlist|causes))\.js$/,
};

const wrappers = readdirSync('dist/tools/wrappers').filter((name) => name.endsWith('.js'));
const options = {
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
};
const format = { dir: FOLDER, format: 'esm', comments: false, chunkFileNames: '[name]-[hash].js' };

// Left alone, the bundler makes a chunk for each set of entry points that share a module: sixty for one command.
const { output: apart } = await build({ ...options, output: format, write: false });
const groups = Object.entries(JOINED).map(([name, pattern], index) => {
  const chunks = new Set(apart.filter(({ moduleIds }) => moduleIds.some((id) => pattern.test(id))));
  for (const { imports } of chunks) for (const chunk of apart) if (imports.includes(chunk.fileName)) chunks.add(chunk);
  const modules = new Set([...chunks].flatMap(({ moduleIds }) => moduleIds));
  return { name, test: (id) => modules.has(id), priority: -index };
});
const codeSplitting = { groups, includeDependenciesRecursively: false };
const { output } = await build({
  ...options,
  preserveEntrySignatures: 'allow-extension',
  output: { ...format, codeSplitting },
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
