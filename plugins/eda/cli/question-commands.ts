import { join, relative } from 'node:path';
import { StringDecoder } from 'node:string_decoder';
import { shellLine } from '../../../tools/shared/script.js';
import { diff } from '../library/questions/diff.js';
import { explain } from '../library/questions/explain.js';
import { exportFolder, type Export } from '../library/questions/export.js';
import { log } from '../library/questions/log.js';
import { replay } from '../library/questions/replay.js';
import { report } from '../library/questions/report.js';
import { formatComparison, formatReplay } from '../report/answers.js';
import { formatExplanation } from '../report/explanation.js';
import { some } from '../report/plan.js';
import { REPRODUCTION } from '../report/reproduction.js';
import { counted, plain } from '../report/text.js';
import { interruptible } from './interruption.js';
import { FAILED, PASSED, print, printPieces, printResult, REFUSED } from './output.js';
import { optionsOf, type StudyFlags } from './study-commands.js';

export interface QuestionFlags extends StudyFlags {
  follow?: boolean;
  raw?: boolean;
  metric?: string;
  against?: string;
  tolerance?: string[];
  out?: string;
  everything?: boolean;
}

/** A colour code that the next bytes may complete. */
// oxlint-disable-next-line no-control-regex
const UNFINISHED = /(\u001b(\[[\d;]{0,32})?|\r)$/;

/** Turns a log, piece by piece, into text that no terminal obeys. Without bytes, it gives what it has held back. */
function plainStream(): (bytes?: Buffer) => string {
  const decoder = new StringDecoder();
  let held = '';
  return (bytes) => {
    const text = held + (bytes ? decoder.write(bytes) : decoder.end());
    held = (bytes && UNFINISHED.exec(text.slice(-40))?.[0]) ?? '';
    return text
      .slice(0, text.length - held.length)
      .replace(/\r\n?/g, '\n')
      .replace(/[^\n\t]+/g, plain);
  };
}

export function logCommand(subject: string, flags: QuestionFlags): Promise<number> {
  return interruptible(async (signal) => {
    const { json, raw, follow } = flags;
    const asText = plainStream();
    const onData = (bytes: Buffer): Promise<void> => printPieces([raw ? bytes : asText(bytes)]);
    const result = await log(subject, { ...optionsOf(flags), follow, signal, onData: json ? undefined : onData });
    const { attempt, outcome, reason } = result;
    await (json ? print(JSON.stringify(result, undefined, 1)) : printPieces([asText()]));
    if (!json && outcome !== 'complete')
      process.stderr.write(`${plain(`Attempt ${attempt}: ${outcome}${reason ? `: ${reason}` : ''}`)}\n`);
    return PASSED;
  });
}

export async function explainCommand(subject: string, flags: QuestionFlags): Promise<number> {
  const { json, metric, against } = flags;
  await printResult(await explain(subject, { ...optionsOf(flags), metric, against }), json, formatExplanation);
  return PASSED;
}

export async function diffCommand(
  before: string,
  after: string | undefined,
  { json, tolerance }: QuestionFlags,
): Promise<number> {
  const comparison = await diff(before, after, { tolerances: tolerance });
  await printResult(comparison, json, formatComparison);
  return comparison.passed ? PASSED : FAILED;
}

export function replayCommand(subject: string, flags: QuestionFlags): Promise<number> {
  return interruptible(async (signal) => {
    const result = await replay(subject, { ...optionsOf(flags), signal });
    await printResult(result, flags.json, formatReplay);
    return result.verdict === 'agrees' ? PASSED : result.verdict === 'refused' ? REFUSED : FAILED;
  });
}

function formatExport({ kind, folder, files, leftOut }: Export): string {
  const near = relative('.', folder);
  const shown = near.startsWith('..') || near.startsWith('-') ? folder : near;
  return [
    `Wrote ${counted(files, 'file')} to ${shown}.`,
    ...some(
      leftOut.map(({ name, reason }) => `${name}: ${reason}`),
      10,
    ).map((line) => `  Left out: ${line}`),
    `Next: ${kind === 'study' ? shellLine('nx-eda', 'report', shown) : shellLine('sh', join(shown, REPRODUCTION.script))}`,
  ]
    .map(plain)
    .join('\n');
}

export async function exportCommand(subject: string, flags: QuestionFlags): Promise<number> {
  const { json, out, everything } = flags;
  await printResult(await exportFolder(subject, { ...optionsOf(flags), out, everything }), json, formatExport);
  return PASSED;
}

export async function reportCommand(experiment: string, { json, out }: QuestionFlags): Promise<number> {
  await printResult(await report(experiment, { out }), json, ({ folder, files }) =>
    plain(`Wrote ${files.join(', ')} to ${folder}.`),
  );
  return PASSED;
}
