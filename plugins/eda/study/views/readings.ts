import { readLef, type Macro } from '../../../../tools/formats/lef.js';
import { readLiberty, type Liberty } from '../../../../tools/formats/liberty.js';
import type { ViewFile, ViewFiles } from './files.js';

export function libertyOf(file: ViewFile, reader: ViewFiles): Promise<Liberty> {
  return reader.remember(['liberty', file.digest], () => reader.read(file, readLiberty));
}

export function lefOf(file: ViewFile, reader: ViewFiles): Promise<Macro[]> {
  return reader.remember(['lef', file.digest], () => reader.read(file, readLef));
}
