import { z } from 'zod';
import { sourceOptions, verilogName } from '../formats/sources.js';
import { listOf, pathOption, positiveQuantity } from '../options.js';

const MODES = ['synth', 'ice40', 'prove', 'equiv'] as const;
export type Mode = (typeof MODES)[number];

/** The options that only some modes have. */
const MODES_OF = {
  period: ['synth'],
  techmap: ['synth'],
  upf: ['synth'],
  depth: ['prove', 'equiv'],
  multiclock: ['prove', 'equiv'],
  solver_timeout: ['prove', 'equiv'],
  against: ['equiv'],
} satisfies Record<string, Mode[]>;

/** The options of every prover. */
export const solverOptions = {
  depth: z.int().min(1).max(100_000).optional(),
  multiclock: z.boolean().optional(),
  solver_timeout: positiveQuantity('s').refine(Number.isInteger, 'must be a whole number of seconds').optional(),
};

export const yosysOptions = z
  .strictObject({
    ...sourceOptions,
    mode: z.enum(MODES).default('synth'),
    period: positiveQuantity('ps').refine(Number.isInteger, 'must be a whole number of ps').optional(),
    techmap: listOf(pathOption).optional(),
    upf: pathOption.optional(),
    ...solverOptions,
    against: z.strictObject({ ...sourceOptions, top: verilogName.optional() }).optional(),
  })
  .superRefine((options, context) => {
    for (const [name, modes] of Object.entries<Mode[]>(MODES_OF)) {
      if (options[name as keyof typeof MODES_OF] === undefined || modes.includes(options.mode)) continue;
      context.addIssue({ code: 'custom', path: [name], message: `is an option of mode ${modes.join(' and ')} only` });
    }
  });

export type YosysOptions = z.output<typeof yosysOptions>;
