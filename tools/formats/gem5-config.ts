import type Fraction from 'fraction.js';
import { scalarText, type Scalar } from '../options.js';
import { readIni, type Ini } from './ini.js';
import { convert, parseQuantity, toFraction, type Exact } from './units.js';

/** A parameter as gem5's `--param` names it, such as `system.cpu[0].dcache.size` or `system.cpu[:].numROBEntries`. */
export const PARAMETER_PATH = /^([A-Za-z]\w*(\[(\d+|:)\])?\.)+[A-Za-z]\w*$/;

/** The caches that the flags of gem5's own scripts configure, under their classic and their Ruby names. */
const CACHES = { l1d: /dcache|l1d|cacheMemory/i, l1i: /icache|l1i/i, l2: /l2/i };

/** config.ini has sizes in bytes, times and frequencies as whole ticks, and voltages in V. */
function inConfigUnits(text: string, ticksPerSecond: Exact): Fraction | undefined {
  const quantity = parseQuantity(text);
  if (!quantity?.unit) return quantity?.magnitude;
  const { magnitude, unit } = quantity;
  // To gem5, 32kB is 32,768 bytes.
  const binary = unit.replace(/^([kKMGT])B/, (_, prefix: string) => `${prefix.toUpperCase()}iB`);
  const rate = convert(magnitude, unit, 'Hz');
  const seconds = rate?.equals(0) === false ? rate.inverse() : convert(magnitude, unit, 's');
  const ticks = seconds?.mul(toFraction(ticksPerSecond)).round();
  return ticks ?? convert(magnitude, binary, 'B') ?? convert(magnitude, unit, 'V');
}

function agrees(found: string, wanted: string, ticksPerSecond: Exact): boolean {
  const [actual, expected] = [parseQuantity(found), inConfigUnits(wanted, ticksPerSecond)];
  return found === wanted || Boolean(actual && !actual.unit && expected?.equals(actual.magnitude));
}

/** The only member of a vector has no number in config.ini, and the members of a long one have leading zeros. */
function sectionPattern(object: string): RegExp {
  const members = (_: string, index: string): string =>
    index === ':' ? '\\d*' : Number(index) === 0 ? '0*' : `0*${Number(index)}`;
  return new RegExp(`^${object.replaceAll('.', '\\.').replace(/\[(\d+|:)\]/g, members)}$`);
}

function valuesOf(sections: Ini, pattern: RegExp, name: string): Array<{ path: string; found: string }> {
  return [...sections].flatMap(([section, settings]) => {
    const found = pattern.test(section) ? settings.get(name) : undefined;
    return found === undefined ? [] : [{ path: `${section}.${name}`, found }];
  });
}

export interface Requested {
  parameters: Readonly<Record<string, string>>;
  args: readonly string[];
}

/** One line for each requested value that config.ini does not have. */
export function disagreements(config: string, { parameters, args }: Requested, ticksPerSecond: Exact): string[] {
  const { sections } = readIni(config);
  const lines = Object.entries(parameters).flatMap(([path, wanted]) => {
    const dot = path.lastIndexOf('.');
    const values = valuesOf(sections, sectionPattern(path.slice(0, dot)), path.slice(dot + 1));
    if (values.length === 0) return [`there is no ${path}`];
    const others = values.filter(({ found }) => !agrees(found, wanted, ticksPerSecond));
    return others.map((other) => `${other.path} is ${other.found}, not ${wanted}`);
  });
  // se.py takes these without --caches or --l2cache, and then builds no cache.
  for (const [index, arg] of args.entries()) {
    const [, cache, name = '', wanted = args[index + 1] ?? ''] =
      /^--(l1d|l1i|l2)_(size|assoc)(?:=(.*))?$/.exec(arg) ?? [];
    if (cache === undefined) continue;
    const values = valuesOf(sections, CACHES[cache as keyof typeof CACHES], name);
    if (!values.some(({ found }) => agrees(found, wanted, ticksPerSecond))) {
      lines.push(`no ${cache} cache has the ${name} ${wanted}`);
    }
  }
  return lines;
}

/** A Python literal, since gem5 executes what follows `--param`. */
export function pythonLiteral(value: Scalar): string {
  if (typeof value === 'boolean') return value ? 'True' : 'False';
  if (typeof value !== 'string') return scalarText(value);
  return JSON.stringify(parseQuantity(value) ? value.replaceAll(' ', '') : value);
}
