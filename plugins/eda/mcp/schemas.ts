import { z } from 'zod';
import { CANDIDATE_STATES } from '../experiment/types.js';
import { REPLY_BYTES } from './fit.js';

/** So many ids fit in one reply. */
const MOST_PROPOSALS = 100;
/** Clients give up on a request after 60 s. */
const LONGEST_WAIT_S = 50;

const names = z.array(z.string());
const exactNumber = z
  .number()
  .refine((n) => Number.isSafeInteger(n) || !Number.isInteger(n), 'give a whole number beyond 2^53 as a string');
const value = z.union([exactNumber, z.string(), z.boolean()]);
const values = z.record(z.string(), value);
const amount = z.union([z.number(), z.string()]).optional();
const quotas = { attempts: z.int().optional(), wall: amount, cpu: amount, storage: amount, seats: amount };
const reach = {
  stage: z.string().optional().describe('The stage to reach. Default: all that are permitted.'),
  fidelity: z.string().optional().describe("A stage's label, in place of `stage`."),
};

export const maxBytes = z.int().min(1000).max(1_000_000).default(REPLY_BYTES);

const experiment = z.string().optional();
const sized = { experiment, max_bytes: maxBytes };
const candidates = names.max(MOST_PROPOSALS);
const offset = z.int().nonnegative().default(0);

const proposals = z
  .array(
    z.strictObject({
      parameters: values.optional().describe('Others keep the baseline value. A quantity may be text, such as "3MiB".'),
      patch: z
        .union([z.string(), z.record(z.string(), z.string().nullable())])
        .optional()
        .describe('Against the frozen files: a unified diff, or whole contents by path (null deletes).'),
      ...reach,
    }),
  )
  .min(1)
  .max(MOST_PROPOSALS);

export const inputs = {
  describe: z.strictObject({ ...sized, study: z.string().optional() }),
  plan: z.strictObject({ ...sized, proposals }),
  create: z.strictObject({
    study: z.string(),
    goal: z.string().optional(),
    minimize: names.optional().describe("Such as synth.area. Default: the study's objectives."),
    maximize: names.optional(),
    capabilities: z
      .strictObject({
        stages: names.optional().describe('Default: all.'),
        parameters: z
          .union([names, z.record(z.string(), z.array(value))])
          .optional()
          .describe('Default: all.'),
        files: names
          .optional()
          .describe("Files or globs that a patch may touch, from the study's folder. Default: none."),
      })
      .optional(),
    policy: z
      .strictObject({ candidates: z.int(), patchBytes: z.int(), commit: z.boolean(), branch: z.string() })
      .partial()
      .optional(),
    budget: z
      .strictObject({ ...quotas, stages: z.record(z.string(), z.strictObject(quotas)).optional() })
      .optional()
      .describe('Such as { "attempts": 200, "wall": "1h" }. Default: the study\'s.'),
    baseline: values.optional(),
    max_bytes: maxBytes,
  }),
  submit: z.strictObject({
    ...sized,
    proposals,
    idempotency_key: z.string().optional().describe('Repeating a call with its key gives the first answer again.'),
  }),
  resubmit: z.strictObject({
    ...sized,
    candidates: candidates.min(1),
    ...reach,
    rebase: z.boolean().default(false).describe("Make a new candidate of one's changes on the branch's present head."),
  }),
  wait: z.strictObject({
    ...sized,
    candidates: z
      .array(z.string().nullable())
      .max(MOST_PROPOSALS)
      .optional()
      .describe('Nulls are ignored. Default: all.'),
    timeout_s: z.number().min(0).max(LONGEST_WAIT_S).default(30),
  }),
  query: z.strictObject({
    ...sized,
    front: z.boolean().default(false).describe('Only the Pareto front. It takes no filter or order.'),
    candidates: candidates.optional(),
    states: z.array(z.enum(CANDIDATE_STATES)).optional(),
    feasible: z.boolean().optional(),
    where: names.optional().describe('Conditions, such as "synth.area < 1mm2".'),
    sort: z.string().optional().describe('An expression, such as "min(sta.fmax)".'),
    descending: z.boolean().optional(),
    metrics: names.optional().describe('Show only the metrics whose names start so.'),
    offset,
    limit: z.int().min(1).max(1000).default(20),
  }),
  explain: z.strictObject({ ...sized, candidate: z.string() }),
  read: z.strictObject({
    ...sized,
    path: z.string().optional().describe('A file that a patch may touch.'),
    candidate: z.string().optional().describe('The file as this candidate has it. Default: as frozen.'),
    offset,
    log: z.string().optional().describe('In place of `path`: the URI of a page of a log.'),
  }),
  cancel: z.strictObject({ ...sized, candidates: candidates.optional().describe('Default: all that have not ended.') }),
  select: z.strictObject({ ...sized, candidate: z.string().optional().describe('One of the front.') }),
  commit: z.strictObject({
    ...sized,
    candidate: z.string().optional().describe('Default: the selected one.'),
    expected_head: z.string().optional(),
    message: z.string().optional(),
  }),
};
