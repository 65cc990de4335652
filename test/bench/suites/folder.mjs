// An unchanged folder of 20,000 files and 5 GB, as an input and as an image.
import { mkdirSync, truncateSync } from 'node:fs';
import { Eda, letFilesSettle } from '../eda.mjs';
import { Folder } from '../measure.mjs';

export default async function (table, runs) {
  const library = new Folder();
  for (let index = 0; index < 20_000; index++) {
    const name = `lib/${index % 200}/cell${index}.lib`;
    library.write({ [name]: name });
    truncateSync(library.path(name), 250_000);
  }
  mkdirSync(library.path('bin'));
  await letFilesSettle();

  const site = { images: { kit: { folders: [library.root] } } };
  const uses = {
    'without it': '',
    'as an input': `inputs: [{ from: ${library.root}, as: kit }]`,
    'as an image': 'image: kit',
  };
  for (const [who, use] of Object.entries(uses)) {
    const eda = new Eda(`stages: { one: { tool: command, run: echo > out, outputs: [out], ${use} } }`, {}, site);
    table.add('A 5 GB folder, first run', who, await eda.screen('nx-eda', 1));
    for (let run = 0; run < 3 * runs; run++) table.add('Unchanged', who, await eda.screen('nx-eda', 0));
  }
}
