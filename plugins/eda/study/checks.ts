import { z } from 'zod';
import { listOf } from '../../../tools/options.js';

const pattern = z.string().superRefine((source, context) => {
  try {
    new RegExp(source, 'm');
  } catch (error) {
    context.addIssue({ code: 'custom', message: (error as Error).message });
  }
});

export const better = z.enum(['lower', 'higher']);

const metricSource = z.strictObject({
  file: z.string().min(1).optional().describe('A JSON, CSV or text file that the tool writes. Default: the log.'),
  key: z.string().optional().describe("The JSON key or dotted path. Default: the metric's name."),
  column: z.string().optional().describe("The CSV column. Default: the metric's name."),
  regex: pattern.optional().describe('A regular expression whose first group is the number.'),
  take: z
    .enum(['first', 'last', 'min', 'max', 'sum', 'mean'])
    .optional()
    .describe('What to do with several differing values, which are otherwise refused.'),
  unit: z.string().min(1).optional(),
  better: better.optional(),
  optional: z.boolean().optional().describe('A complete return may leave it unreported.'),
});

export type MetricSource = z.infer<typeof metricSource>;

const borrowed = z.strictObject({ tool: z.string(), files: listOf(z.string().min(1)).optional() });
type Borrowed = z.infer<typeof borrowed>;

/** What any stage can say about reading its return. None of it is part of the request. */
export const checksShape = {
  expect: listOf(z.string().min(1)).optional().describe('Text without which in the log the return is incomplete.'),
  exit: z
    .record(
      z.string().regex(/^\d{1,3}$/, 'an exit code is a number from 0 to 255'),
      z.enum(['complete', 'violation', 'setup-failure', 'infrastructure-failure', 'tool-failure', 'incomplete']),
    )
    .optional()
    .describe('What exit codes mean.'),
  denied: listOf(pattern).optional().describe('Regular expressions for log lines that mean a licence was denied.'),
  metrics: z.record(z.string(), metricSource).optional(),
  parse: listOf(z.union([z.string().transform((tool): Borrowed => ({ tool })), borrowed]))
    .optional()
    .describe("Borrows a wrapper's parser for files of this stage, or without `files` for its log."),
};

export type Checks = z.infer<z.ZodObject<typeof checksShape>>;
