import { z } from 'zod';
import { listOf, pathOption, positiveQuantity, quantity, scalar } from '../../../tools/options.js';
import { better, checksShape } from './checks.js';
import { cornerSchema, viewSetSchema } from './views/schema.js';

export const identifier = z
  .string()
  .regex(/^[A-Za-z_]\w{0,63}$/, 'a name has letters, digits and _, and does not start with a digit');
const stageName = z.string().regex(/^[A-Za-z_][\w-]{0,63}$/, "a stage's name has letters, digits, _ and -");
export const STUDY_NAME = /^[\p{L}\d_][\p{L}\d_.-]{0,99}$/u;
/** `27000@licences.example.com`, as FlexNet writes it. */
export const licenseServer = z.string().regex(/^\d{1,5}@[\w.-]+$/, 'expected port@host');

const expression = z.union([z.string(), z.number(), z.bigint(), z.boolean()]).transform(String);
const conditions = listOf(expression);
const unit = z.string().min(1);
const wholeNumber = z.int().nonnegative();

const sweep = z.union([
  z.array(scalar).min(1),
  z.strictObject({
    values: z.array(scalar).min(1).optional(),
    range: z.tuple([scalar, scalar]).optional().describe('First and last value, both included.'),
    step: scalar.optional().describe('Default: 1.'),
    unit: unit.optional().describe('Tools receive the number in this unit.'),
  }),
  scalar,
]);

export type Sweep = z.infer<typeof sweep>;

const computed = z.union([
  expression,
  z.strictObject({ value: expression, unit: unit.optional(), better: better.optional() }),
]);

export type Computed = z.infer<typeof computed>;

/** What places a stage in the study. `$name` is not expanded here. */
export const structureShape = {
  tool: z.string().min(1).describe('A built-in tool, or the path of a wrapper of your own, such as ./tool.mjs.'),
  needs: listOf(z.string()).optional().describe('Stages whose outputs this one takes.'),
  when: conditions.optional().describe('Gates: all must hold. No part of a key.'),
  each: z.record(identifier, sweep).optional().describe('Several requests for one candidate.'),
  limits: conditions.optional().describe('A broken limit is a violation. No part of a key.'),
  fidelity: z.string().optional().describe('A label by which agents ask for this stage.'),
};

export const formulaShape = { metrics: z.record(identifier, computed) };

/** What every stage that runs a tool has, and that is the same for all its requests. */
export const fixedShape = {
  params: listOf(z.string()).optional().describe('Parameters to pass as environment variables.'),
  views: listOf(z.string()).optional().describe('The view sets that the stage uses.'),
  repeats: z
    .union([wholeNumber.max(100), z.strictObject({ count: wholeNumber.max(100), when: conditions.optional() })])
    .optional()
    .describe('Planned attempts beyond the first, for every candidate or those for which `when` holds.'),
};

const retryable = z.enum([
  'setup-failure',
  'infrastructure-failure',
  'tool-failure',
  'incomplete',
  'timed-out',
  'cancelled',
  'unconfirmed',
]);

const ownPath = z
  .string()
  .min(1)
  .refine((path) => !/^\/|(^|\/)\.\.(\/|$)/.test(path), 'must lie in the folder in which the tool starts');

/** What every stage that runs a tool has. `$name` is expanded. */
export const commonShape = {
  inputs: listOf(pathOption).optional().describe('Files, folders or globs that the tool reads.'),
  outputs: listOf(ownPath).optional().describe('Files, folders or globs that the tool writes.'),
  uses: listOf(z.string().min(1)).optional().describe('Programs that the tool starts.'),
  image: z.string().optional().describe('embedded, path, or an image that the site defines.'),
  corner: z.string().optional(),
  env: z
    .union([z.record(identifier, scalar), listOf(identifier)])
    .optional()
    .describe("Variables to set, or the names of the caller's to pass. Part of the key."),
  secrets: listOf(identifier)
    .optional()
    .describe("The caller's variables to pass, kept out of keys, records and logs."),
  threads: z.int().positive().optional().describe('How many of the jobs an attempt takes.'),
  licenses: z.record(z.string(), z.int().positive()).optional().describe('Seats that an attempt holds, by feature.'),
  licenseServers: listOf(licenseServer).optional(),
  timeout: positiveQuantity('ms').optional().describe('The longest run time of an attempt.'),
  queue: positiveQuantity('ms').optional().describe('The longest wait for a job slot, a seat or a scheduler.'),
  deadline: z
    .union([
      positiveQuantity('ms'),
      z.iso.datetime({
        offset: true,
        error: 'expected a duration such as 8h, or a time such as 2027-03-01T06:00:00+01:00',
      }),
    ])
    .optional()
    .describe('A time with its zone, or a duration from the start of the run.'),
  memory: positiveQuantity('B').optional(),
  disk: positiveQuantity('B').optional(),
  log: positiveQuantity('B')
    .refine((bytes) => bytes <= 500 << 20, 'must be at most 500MiB')
    .optional()
    .describe('The largest log. Default: 256MiB.'),
  retries: z
    .union([
      wholeNumber.max(100),
      z.strictObject({
        max: wholeNumber.max(100).optional(),
        on: listOf(retryable).optional(),
        backoff: quantity('ms').optional(),
      }),
    ])
    .optional()
    .describe('Default: 2, of infrastructure failures, after 1s and then twice as long.'),
  checkpoint: listOf(ownPath).optional().describe('Files from which a later attempt at the same request resumes.'),
  ...checksShape,
};

export const commonSchema = z.strictObject(commonShape);
export type CommonOptions = z.infer<typeof commonSchema>;

const quotas = {
  attempts: wholeNumber.optional(),
  wall: quantity('ms').optional().describe('Summed tool time.'),
  cpu: quantity('ms').optional(),
  storage: quantity('B').optional().describe('Summed size of what attempts keep.'),
  seats: quantity('ms').optional().describe('Summed time for which licence seats are held.'),
};

export const budgetSchema = z.strictObject({
  ...quotas,
  ledger: z.string().min(1).optional().describe('A name under which the budget lasts across runs and edits.'),
  stages: z.record(z.string(), z.strictObject(quotas)).optional(),
});

export type Budget = z.infer<typeof budgetSchema>;

const point = z.record(z.string(), scalar);

export const studyShape = {
  name: z.string().regex(STUDY_NAME, 'a name has letters, digits, _, . and -').optional(),
  description: z.string().optional(),
  parameters: z.record(identifier, sweep).optional().describe('Candidates are the cross product.'),
  exclude: conditions.optional().describe('A point for which one of these holds is no candidate.'),
  derived: z.record(identifier, computed).optional(),
  candidates: z
    .union([z.string(), z.array(point).min(1)])
    .optional()
    .describe('These points only: a CSV file or a list.'),
  baseline: point.optional().describe('The candidate that is admitted first, and that `baseline.` reads.'),
  corners: z.record(z.string(), cornerSchema).optional(),
  views: z.record(stageName, viewSetSchema).optional(),
  confidential: listOf(z.string().min(1))
    .optional()
    .describe('Files, folders or globs. Nothing derived from them goes to a remote cache that is not authorised.'),
  stages: z.record(stageName, z.looseObject(structureShape)),
  budget: budgetSchema.optional(),
  objectives: z.strictObject({ minimize: conditions.optional(), maximize: conditions.optional() }).optional(),
  tolerances: z
    .record(z.string(), expression)
    .optional()
    .describe('By metric or objective, how much worse it may get before `nx-eda diff` fails, such as 2% or 10ps.'),
  pass: z.enum(['all', 'any']).optional().describe('all: no violation anywhere. any: none in the baseline.'),
};

export const studySchema = z.strictObject(studyShape);
export type StudySpec = z.infer<typeof studySchema>;
