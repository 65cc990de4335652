import { FormatError, type Cell } from '../../../../tools/formats/cells.js';
import { readLef } from '../../../../tools/formats/lef.js';
import { readLiberty, type Liberty } from '../../../../tools/formats/liberty.js';
import { readVerilog } from '../../../../tools/formats/verilog-ports.js';
import type { SourceText } from '../../../../tools/formats/verilog-tokens.js';
import { ViewError, type ViewFile, type ViewFiles } from './files.js';
import { includePlaces } from './includes.js';
import type { ViewSetSpec } from './schema.js';

export function libertyOf(file: ViewFile, reader: ViewFiles): Promise<Liberty> {
  return reader.remember(['liberty', file.digest], () => reader.read(file, readLiberty));
}

export function lefOf(file: ViewFile, reader: ViewFiles): Promise<Cell[]> {
  return reader.remember(['lef', file.digest], () => reader.read(file, readLef));
}

export async function textsOf(files: readonly ViewFile[], reader: ViewFiles): Promise<SourceText[]> {
  const texts = [];
  for (const file of files) {
    const text = await reader.text(file);
    if (!file.included && !text.trim()) throw new ViewError(`${file.path} is empty`);
    texts.push({ path: file.path, text });
  }
  return texts;
}

export async function verilogOf(
  files: readonly ViewFile[],
  { defines = {}, parameters = {} }: ViewSetSpec,
  reader: ViewFiles,
): Promise<ReturnType<typeof readVerilog>> {
  const texts = await textsOf(files, reader);
  const byPlace = new Map(texts.map((text) => [reader.absolute(text.path), text]));
  const defined = Object.entries(defines).filter(([, value]) => value !== false);
  try {
    return readVerilog(
      texts.filter((_, index) => !files[index]?.included),
      {
        defines: Object.fromEntries(defined.map(([name, value]) => [name, value === true ? '1' : String(value)])),
        parameters: new Map(Object.entries(parameters).map(([name, value]) => [name, BigInt(value)])),
        include: (from, name) =>
          includePlaces(from, name)
            .map((place) => byPlace.get(reader.absolute(place)))
            .find(Boolean) ?? texts.find(({ path }) => path.endsWith(`/${name}`)),
      },
    );
  } catch (error) {
    if (error instanceof FormatError)
      throw new ViewError(`${error.path ?? files[0]?.path}:${error.line}: ${error.message}`);
    throw error;
  }
}
