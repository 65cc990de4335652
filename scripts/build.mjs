// Strips the types from each source file into dist/. `npm run typecheck` checks them, and `prepare` adds declarations.
import { existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import glob from 'fast-glob';

const PAGE = 'plugins/eda/report/page';
const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const isOutdated = (target, sources) => sources.some((source) => changedAt(source) >= changedAt(target));

const sources = glob.sync('{cache,tools,plugins}/**/*.ts', { ignore: ['**/*.test.ts', '**/*.d.ts', `${PAGE}/**`] });
const targetOf = (source) => `dist/${source.replace(/\.ts$/, '.js')}`;

for (const source of sources.filter((path) => isOutdated(targetOf(path), [path, 'package-lock.json']))) {
  const { transformSync } = await import('rolldown/utils');
  const options = { tsconfig: false, typescript: { onlyRemoveTypeImports: true } };
  const { code, errors } = transformSync(source, readFileSync(source, 'utf8'), options);
  if (errors.length > 0) throw new Error(errors.map(({ message }) => message).join('\n'));
  mkdirSync(dirname(targetOf(source)), { recursive: true });
  writeFileSync(targetOf(source), code);
}

// Every file in dist/tools/wrappers is a tool, so one whose source is gone must go too.
for (const target of glob.sync('dist/{cache,tools,plugins}/**/*.js')) {
  if (!existsSync(target.replace(/^dist\/(.*)\.js$/, '$1.ts'))) rmSync(target);
}

if (isOutdated('dist/bundle/LICENSES.txt', [...sources, 'package-lock.json', 'scripts/build-bundle.mjs']))
  await import('./build-bundle.mjs');

if (isOutdated('dist/report-page.js', [...glob.sync('plugins/eda/{report,experiment}/**'), 'package-lock.json'])) {
  await import('./build-page.mjs');
}

const describesStudies = sources.filter((source) => /^(tools|plugins\/eda\/study)\//.test(source));
if (isOutdated('dist/study.schema.json', describesStudies)) {
  const { studyJsonSchema } = await import('../dist/plugins/eda/study/json-schema.js');
  writeFileSync('dist/study.schema.json', JSON.stringify(await studyJsonSchema()));
}
