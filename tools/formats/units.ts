import Fraction from 'fraction.js';

/** A number that lost nothing: a `number` stands for its shortest decimal form. */
export type Exact = number | bigint;

export interface Unit {
  /** How many base units (s, m, W, V, F, B, C) one of these is. */
  scale: Fraction;
  /** Powers of the base units. Empty for counts and labels such as `cycles`. */
  dimensions: Readonly<Record<string, number>>;
}

export interface Quantity {
  magnitude: Fraction;
  unit?: string;
}

const NUMBER = String.raw`0[xX][\da-fA-F]+|0b[01]+|0o[0-7]+|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?`;
const UNIT = String.raw`[A-Za-zµμ°%][\wµμ²]*`;
const QUANTITY = new RegExp(`^([+-]?)(${NUMBER})\\s*(${UNIT}(?:/${UNIT})?)?$`);
/** A literal such as `1.5mm2` at the start of a text. */
export const QUANTITY_PREFIX = new RegExp(`^(?:${NUMBER})(?:[A-Za-zµμ°][\\wµμ²]*)?`);

const ten = (power: number): Fraction => new Fraction(10).pow(power);
const PREFIXES = { f: -15, p: -12, n: -9, u: -6, m: -3, '': 0, k: 3, K: 3, M: 6, G: 9, T: 12 };
const BASES: Record<string, Unit['dimensions']> = {
  s: { s: 1 },
  Hz: { s: -1 },
  m: { m: 1 },
  W: { W: 1 },
  J: { W: 1, s: 1 },
  V: { V: 1 },
  A: { W: 1, V: -1 },
  F: { F: 1 },
};

const UNITS = new Map<string, Unit>([
  ['min', { scale: new Fraction(60), dimensions: { s: 1 } }],
  ['h', { scale: new Fraction(3600), dimensions: { s: 1 } }],
  ['d', { scale: new Fraction(86_400), dimensions: { s: 1 } }],
  ['C', { scale: new Fraction(1), dimensions: { C: 1 } }],
]);
for (const [prefix, power] of Object.entries(PREFIXES)) {
  for (const [base, dimensions] of Object.entries(BASES)) UNITS.set(prefix + base, { scale: ten(power), dimensions });
  UNITS.set(`${prefix}m2`, { scale: ten(2 * power), dimensions: { m: 2 } });
}
for (const [index, prefix] of ['', 'k', 'M', 'G', 'T'].entries()) {
  const scales = [[prefix, ten(3 * index)] as const];
  if (prefix) scales.push([`${prefix.toUpperCase()}i`, new Fraction(1024).pow(index)]);
  for (const [name, scale] of scales) {
    UNITS.set(`${name}B`, { scale, dimensions: { B: 1 } });
    UNITS.set(`${name}bit`, { scale: scale.div(8), dimensions: { B: 1 } });
  }
}

export const UNIT_NAMES: readonly string[] = [...UNITS.keys()];
export const NO_UNIT: Unit = { scale: new Fraction(1), dimensions: {} };

/** The product of two units, or with a power of -1 their quotient. */
export function combineUnits(left: Unit, right: Unit, power: number): Unit {
  const dimensions = { ...left.dimensions };
  for (const [base, exponent] of Object.entries(right.dimensions)) {
    dimensions[base] = (dimensions[base] ?? 0) + exponent * power;
    if (dimensions[base] === 0) delete dimensions[base];
  }
  return { scale: left.scale.mul(right.scale.pow(power)), dimensions };
}

export function sameKind(left: Unit, right: Unit): boolean {
  return Object.keys(combineUnits(left, right, -1).dimensions).length === 0;
}

/** The names of the units that measure the same thing. */
export function kindred(unit: Unit | undefined): string[] {
  return [...UNITS].flatMap(([name, other]) => (unit && sameKind(other, unit) ? [name] : []));
}

/** Undefined for a mere label, such as `cycles`. In a quotient a label counts as 1, so `pJ/op` converts to `nJ/op`. */
export function parseUnit(name: string): Unit | undefined {
  const spelled = name.replace(/[µμ]/g, 'u').replaceAll('²', '2').replace('°', '');
  const [above, below] = spelled.split('/').map((part) => UNITS.get(part));
  if (!spelled.includes('/')) return above;
  return above && combineUnits(above, below ?? NO_UNIT, -1);
}

/** Reads `512KiB`, `-40 C`, `0x10` or `1e3`. */
export function parseQuantity(text: string): Quantity | undefined {
  const [, sign, digits, unit] = QUANTITY.exec(text.trim()) ?? [];
  if (digits === undefined) return undefined;
  let magnitude: Fraction;
  if (/^0[xXbo]|^\d+$/.test(digits)) magnitude = new Fraction(BigInt(digits));
  else {
    const [mantissa = '', exponent = '0'] = digits.split(/e/i);
    const [whole = '', decimals = ''] = mantissa.split('.');
    magnitude = new Fraction(BigInt(whole + decimals)).mul(ten(Number(exponent) - decimals.length));
  }
  return { magnitude: sign === '-' ? magnitude.neg() : magnitude, unit };
}

/** Undefined if the units measure different things. */
export function convert(magnitude: Fraction, from: string, to: string): Fraction | undefined {
  if (from === to) return magnitude;
  const [source, target] = [parseUnit(from), parseUnit(to)];
  return source && target && sameKind(source, target) ? magnitude.mul(source.scale).div(target.scale) : undefined;
}

/** Throws for NaN and the infinities. */
export function toFraction(value: Exact): Fraction {
  if (typeof value === 'bigint' || Number.isSafeInteger(value)) return new Fraction(BigInt(value));
  const quantity = parseQuantity(String(value));
  if (!quantity) throw new RangeError(`${value} is not a finite number`);
  return quantity.magnitude;
}

const SAFE = BigInt(Number.MAX_SAFE_INTEGER);

/** A whole number stays exact; any other becomes the nearest double. */
export function toNearest({ s, n, d }: Fraction): Exact {
  if (d === 1n) return n <= SAFE ? Number(s * n) : s * n;
  if (n <= SAFE && d <= SAFE) return Number(s * n) / Number(d);
  const shift = Math.max(0, 25 + d.toString().length - n.toString().length);
  return Number(`${(s * n * 10n ** BigInt(shift)) / d}e-${shift}`);
}

/** Undefined if no decimal of up to 17 digits, and no whole number, has this value. */
export function toExact(magnitude: Fraction): Exact | undefined {
  const nearest = toNearest(magnitude);
  if (magnitude.d === 1n) return nearest;
  return Number.isFinite(nearest) && toFraction(nearest).equals(magnitude) ? nearest : undefined;
}

const MOST_DECIMALS = 400;

/** Plain decimal digits, never an exponent: what every tool can read. */
export function formatExact(value: Exact): string {
  const text = String(value);
  return text.includes('e') ? toFraction(value).toString(MOST_DECIMALS) : text;
}

/** For wrappers: the number that a tool printed in one unit, in another. Undefined for `nan`, `INF` or other text. */
export function readNumber(text: string | undefined, from = '', to = from): Exact | undefined {
  const quantity = text === undefined ? undefined : parseQuantity(text);
  if (!quantity || quantity.unit) return undefined;
  const converted = convert(quantity.magnitude, from, to);
  return converted && toNearest(converted);
}
