import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { loadStudy } from '../dist/plugins/eda/study/study.js';
import { blocksOf, pages, pageText } from './support/docs.js';
import { repository, temporaryFolder } from './support/system.js';
import { workspace } from './support/workspace.js';

const STUDY_KEYS = /^(parameters|stages|views|corners|budget|objectives)$/;

/** Gives an excerpt whatever the loader says that it lacks, and returns the first complaint of another kind. */
async function complaintAbout(excerpt) {
  const study = { ...excerpt, stages: { ...excerpt.stages, rest: { tool: 'command', run: 'true', params: [] } } };
  const mends = {
    'unknown (?:parameter|name) "(\\w+)"': (name) =>
      (study.parameters = { ...study.parameters, [name]: [{ period: '5ns', isa: 'rv32im' }[name] ?? 4] }),
    'nothing uses (\\w+)': (name) => study.stages.rest.params.push(name),
    '(?:unknown|no) stage "([\\w-]+)"': (name) => (study.stages[name] = { tool: 'command', run: 'true' }),
    'unknown view set "(\\w+)"': (name) => (study.views = { ...study.views, [name]: { lef: 'a.lef' } }),
  };
  for (let round = 0; ; round++) {
    const folder = temporaryFolder({ 's/study.yaml': stringify(study) });
    const message = await loadStudy(`${folder}/s/study.yaml`, folder, new Proxy({}, { get: () => '/somewhere' })).then(
      () => undefined,
      (error) => error.message,
    );
    const [pattern, mend] = Object.entries(mends).find(([source]) => new RegExp(source).test(message)) ?? [];
    if (!mend || round > 20) return message;
    mend(new RegExp(pattern).exec(message)[1]);
  }
}

test.for(pages)('the study files in %s are valid, and its links lead somewhere', async (page) => {
  const complaints = [];
  for (const { language, title, text } of blocksOf(page)) {
    const value = language === 'yaml' && !title ? parse(text, { intAsBigInt: true }) : {};
    const areStages = Object.values(value).some((stage) => stage?.tool);
    if (areStages || Object.keys(value).some((key) => STUDY_KEYS.test(key))) {
      complaints.push(await complaintAbout(areStages ? { stages: value } : value));
    }
  }
  for (const [, path, anchor] of pageText(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)) {
    const target = path ? join(dirname(page), path) : page;
    const slug = (heading) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .trim()
        .replaceAll(' ', '-');
    const found =
      existsSync(join(repository, target)) &&
      (!anchor ||
        pageText(target)
          .match(/^#+ .*/gm)
          .map(slug)
          .includes(anchor));
    if (!found) complaints.push(`no ${target}#${anchor ?? ''}`);
  }
  expect(complaints.filter(Boolean)).toEqual([]);
});

test('every command and flag that the docs give exists', async () => {
  const ws = workspace();
  const lines = pages.flatMap((page) =>
    [...pageText(page).matchAll(/(?:^|`|npx )nx-eda ([a-z-]+[^`\n|#]*)/gm)].map((match) => match[1]),
  );
  const commands = (await ws.cli('--help')).stdout.match(/(?<=^ {2})[a-z][a-z-]*|(?<=^ {2}-\w, )--[a-z-]+/gm);
  const helps = new Map();
  const unknown = [];
  for (const line of lines) {
    const [name, sub] = line.split(' ');
    const flags = line.split(' -- ')[0].match(/(?<= )--[a-z-]+/g) ?? [];
    const path = name === 'experiment' || name === 'evaluation' ? `${name} ${sub}` : name;
    if (flags.length > 0 && !helps.has(path)) helps.set(path, (await ws.cli(...path.split(' '), '--help')).stdout);
    const isProse = !commands.includes(name) && /^(is|sends|runs|has|keeps|reads|never|does|can)\b/.test(line);
    if (!isProse && (!commands.includes(name) || flags.some((flag) => !helps.get(path).includes(flag))))
      unknown.push(line);
  }
  expect(lines.length).toBeGreaterThan(20);
  expect(unknown).toEqual([]);
});
