import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { hashFile } from '../../cache/hash.js';
import { cornerSchema, viewSetSchema } from '../../plugins/eda/study/views/schema.js';
import { Views, type ViewsOptions } from '../../plugins/eda/study/views/views.js';
import { repository } from './system.js';

const fixture = (name: string) => readFileSync(join(repository, 'fixtures/views', name), 'utf8');

/** The consistent views of one macro. */
export const SRAM = {
  'sram.v': fixture('sram.v'),
  'typ.lib': fixture('typ.lib'),
  'slow.lib': fixture('typ.lib').replace('1.2;', '1.08;').replace('25;', '125;'),
  'sram.lef': fixture('sram.lef'),
  'sram.upf': fixture('sram.upf'),
};
export const SRAM_SET = {
  verilog: 'sram.v',
  liberty: { typ: 'typ.lib', slow: 'slow.lib' },
  lef: 'sram.lef',
  upf: 'sram.upf',
};
export const CORNERS = {
  typ: { voltage: '1.2V', temperature: '25C' },
  slow: { voltage: '1080mV', temperature: '125C' },
};

/** The view sets of a study in `folder`, from their options as a study file has them. */
export function viewsIn(folder: string, sets: object, corners: object = CORNERS, options: Partial<ViewsOptions> = {}) {
  return new Views({
    study: 's',
    folder,
    sets: Object.fromEntries(Object.entries(sets).map(([name, set]) => [name, viewSetSchema.parse(set)])),
    corners: Object.fromEntries(Object.entries(corners).map(([name, corner]) => [name, cornerSchema.parse(corner)])),
    digestOf: (path) => hashFile(path).digest,
    memo: new Map(),
    lock: 'write',
    ...options,
  });
}
