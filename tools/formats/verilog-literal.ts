import type { Scalar } from '../options.js';
import { formatExact } from './units.js';

const SIZED = /^(\d+)'(s?)(?:b([01][01_]*)|o([0-7][0-7_]*)|d(\d[\d_]*)|h([\da-f][\da-f_]*))$/i;
const INTEGER_LIMIT = 2n ** 31n;

/** The whole number that a value stands for, if any. Text such as `8'hFF` is a number, as it is in Verilog. */
export function wholeNumber(value: Scalar): bigint | undefined {
  if (typeof value === 'number') return Number.isInteger(value) ? BigInt(formatExact(value)) : undefined;
  if (typeof value !== 'string') return BigInt(value);
  const [, width, signed, binary, octal, decimal, hex] = SIZED.exec(value) ?? [];
  if (width === undefined) return undefined;
  const digits = decimal ?? (binary ? `0b${binary}` : octal ? `0o${octal}` : `0x${hex}`);
  const number = BigInt(digits.replaceAll('_', ''));
  return signed && number.toString(2).length === Number(width) ? BigInt.asIntN(Number(width), number) : number;
}

function stringLiteral(text: string): string {
  // Octal escapes keep quotes and backticks away from preprocessors as well.
  const bytes = [...Buffer.from(text)].map((byte) => {
    const character = String.fromCharCode(byte);
    return /[ -~]/.test(character) && !/["\\`]/.test(character) ? character : `\\${byte.toString(8).padStart(3, '0')}`;
  });
  return `"${bytes.join('')}"`;
}

/** One Verilog token with exactly this value. An unsized number has 32 bits, so a larger one gets a size. */
export function verilogLiteral(value: Scalar): string {
  if (typeof value === 'string') return SIZED.test(value) ? value : stringLiteral(value);
  const whole = wholeNumber(value);
  if (whole === undefined) return formatExact(value as number);
  if (whole >= 0n && whole < INTEGER_LIMIT) return String(whole);
  if (whole >= 0n) return `${Math.max(64, whole.toString(2).length)}'d${whole}`;
  // A minus sign is an operator, which not every tool takes in an override.
  const width = whole >= -INTEGER_LIMIT ? 32 : Math.max(64, (~whole).toString(2).length + 1);
  return `${width}'sh${BigInt.asUintN(width, whole).toString(16)}`;
}
