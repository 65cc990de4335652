import { scalarText, type Scalar } from '../options.js';

const PLAIN = /^[\w./+:=,@%-]+$/;

/**
 * One Tcl word that stands for exactly this value, on one line. Every brace is escaped, so the word may also stand
 * in a braced body.
 */
function tclWord(value: Scalar): string {
  const text = scalarText(value);
  if (PLAIN.test(text)) return text;
  const escaped = text
    .replace(/[\\"$[\]{}]/g, '\\$&')
    // Tcl reads a script in the locale's encoding, and stops at a Ctrl-Z.
    .replace(/[^ -~]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
  return `"${escaped}"`;
}

export type TclValue = Scalar | readonly Scalar[];

/** A template tag: tcl`read_verilog ${path}`. Each value becomes one word, and an array one Tcl list. */
export function tcl(script: TemplateStringsArray, ...values: readonly TclValue[]): string {
  const words = values.map((value) =>
    typeof value === 'object' ? `[${['list', ...value.map(tclWord)].join(' ')}]` : tclWord(value),
  );
  return String.raw(script, ...words);
}
