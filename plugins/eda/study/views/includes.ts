import { dirname, isAbsolute, join } from 'node:path';
import { upfIncludes } from '../../../../tools/formats/upf-check.js';
import { scanVerilog } from '../../../../tools/formats/verilog-scan.js';

/** Where a Verilog include is sought: beside the file that names it, then in the study's folder. */
export function includePlaces(from: string, name: string): string[] {
  return isAbsolute(name) ? [name] : [join(dirname(from), name), name];
}

/** For each file that this one includes or loads, the places where it may lie. */
export function includesOf(kind: 'verilog' | 'upf', path: string, text: string): string[][] {
  if (kind === 'upf') return upfIncludes(path, text).map((loaded) => [loaded]);
  return scanVerilog(text).includes.map(({ name }) => includePlaces(path, name));
}
