import { z } from 'zod';
import { listOf, positiveQuantity } from '../../../tools/options.js';

const word = z.string().regex(/^\S+$/, 'expected a name without spaces');

/** Each would make something else than one job on this cluster. `sbatch` takes a long option's prefix for it. */
const UNTRACKABLE = /^--(ar(r|ra|ray)?|clusters|wait|wr(a|ap)?|te[a-z-]*)(=|$)/;

const resources = z.strictObject({
  partition: word.optional(),
  account: word.optional(),
  qos: word.optional(),
  constraint: word.optional(),
  time: positiveQuantity('ms').optional().describe('For a stage without a `timeout`.'),
  memory: positiveQuantity('B').optional().describe('For a stage without a `memory` limit.'),
  args: listOf(
    z
      .string()
      .regex(/^--[a-z-]+(=|$)/, 'expected a long option of sbatch, such as --gres=gpu:1')
      .refine((option) => !UNTRACKABLE.test(option), 'an attempt must be one job, which sbatch does not wait for'),
  ).optional(),
});

/** The plugin option `slurm`. */
export const slurmSite = resources.extend({
  stages: z.record(z.string(), resources).default({}).describe('What differs for a stage.'),
  local: listOf(z.string()).default([]).describe('Stages that run on this host.'),
  jobs: z.int().positive().default(100).describe('The most jobs that a run has queued or running.'),
  licenses: z.record(z.string(), word).default({}).describe("Slurm's name for each feature that it counts."),
  node: z.string().min(1).optional().describe('Node.js on the nodes. Default: the path that it has here.'),
  poll: positiveQuantity('ms').default(5_000).describe('The time between two calls of squeue.'),
  patience: positiveQuantity('ms').default(90_000).describe('The longest wait for a reply, a file or a cancellation.'),
});

export type SlurmSite = z.output<typeof slurmSite>;
