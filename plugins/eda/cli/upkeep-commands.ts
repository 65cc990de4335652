import type { DoctorReport } from '../library/doctor.js';
import { gc, status, verify } from '../library/upkeep.js';
import { plainLines } from '../report/text.js';
import { formatCollection, formatStatus, formatVerification } from '../report/upkeep.js';
import { FAILED, PASSED, printResult } from './output.js';

export interface UpkeepFlags {
  json?: boolean;
  maxSize?: string;
  maxAge?: string;
}

export async function verifyCommand({ json }: UpkeepFlags): Promise<number> {
  const result = await verify();
  await printResult(result, json, formatVerification);
  return result.passed ? PASSED : FAILED;
}

export async function gcCommand({ json, maxSize, maxAge }: UpkeepFlags): Promise<number> {
  await printResult(await gc({ maxSize, maxAge }), json, formatCollection);
  return PASSED;
}

export async function statusCommand({ json }: UpkeepFlags): Promise<number> {
  await printResult(await status(), json, formatStatus);
  return PASSED;
}

export async function doctorCommand({ json }: UpkeepFlags): Promise<number> {
  const report = await (await import('../library/doctor.js')).doctor();
  await printResult(report, json, formatDoctorReport);
  return report.passed ? PASSED : FAILED;
}

function formatDoctorReport({ checks }: DoctorReport): string {
  const lines = checks.map(({ area, state, message, mend }) => {
    const text = plainLines(mend ? `${message}\nmend: ${mend}` : message);
    return `${state.padEnd(9)}${area.padEnd(9)}${text.join(`\n${' '.repeat(18)}`)}`;
  });
  return lines.join('\n');
}
