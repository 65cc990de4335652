import { z } from 'zod';
import { listOf, positiveQuantity, quantity } from '../../../../tools/options.js';

export const cornerSchema = z.strictObject({
  voltage: positiveQuantity('V').optional().describe('Such as 1.2V. Liberty files of this corner must state it.'),
  temperature: quantity('C').optional().describe('Such as 25C. Liberty files of this corner must state it.'),
});

const name = z.string().min(1);
const files = listOf(name).refine((paths) => paths.length > 0, 'expected at least one file');

export const viewSetSchema = z
  .strictObject({
    verilog: files.optional().describe('Verilog or SystemVerilog models: a file, a glob or a list.'),
    liberty: z
      .union([files, z.record(name, files)])
      .optional()
      .describe('Liberty files, plain or gzipped: a file, a glob or a list, or any of these for each corner.'),
    lef: files.optional().describe('Technology and macro LEF files: a file, a glob or a list.'),
    upf: files.optional().describe("A macro's power intent: a file, a glob or a list."),
    defines: z
      .record(name, z.union([z.string(), z.number(), z.bigint(), z.boolean()]))
      .optional()
      .describe('Macros that are defined while the ports of the Verilog view are read. `true` defines one as 1.'),
    parameters: z
      .record(name, z.union([z.int(), z.bigint()]))
      .optional()
      .describe('The parameter values of the Verilog view that the other views describe, if not its defaults.'),
    dont_use: listOf(name).optional().describe('Patterns of cells that synthesis must not use, such as *_dly*.'),
    driver: name.optional().describe("The cell that drives the design's inputs."),
    load: quantity('fF')
      .refine((load) => load >= 0, 'must not be negative')
      .optional()
      .describe("The load on the design's outputs, such as 10fF."),
    confidential: z
      .boolean()
      .optional()
      .describe('Nothing derived from this set goes to a remote cache that is not authorised.'),
    waive: z
      .record(name, z.string().min(1, 'expected the reason for the waiver'))
      .optional()
      .describe('Accepted inconsistencies: the name that `bind` gives each, and why. `*` matches any text.'),
  })
  .refine((spec) => viewSources(spec).length > 0, 'a view set needs verilog, liberty, lef or upf');

export type CornerSpec = z.output<typeof cornerSchema>;
export type ViewSetSpec = z.output<typeof viewSetSchema>;
export type ViewKind = 'verilog' | 'liberty' | 'lef' | 'upf';

export interface ViewSource {
  kind: ViewKind;
  corner?: string;
  /** As the study wrote it. */
  path: string;
}

export function viewSources(spec: Partial<Record<ViewKind, string[] | Record<string, string[]>>>): ViewSource[] {
  return (['verilog', 'liberty', 'lef', 'upf'] as const).flatMap((kind): ViewSource[] => {
    const given = spec[kind] ?? [];
    if (Array.isArray(given)) return given.map((path) => ({ kind, path }));
    return Object.entries(given).flatMap(([corner, paths]) => paths.map((path) => ({ kind, corner, path })));
  });
}

/** Every file and glob of a set, as written. */
export function viewPaths(spec: ViewSetSpec): string[] {
  return viewSources(spec).map(({ path }) => path);
}
