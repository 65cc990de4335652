/** Settings by section, then by name, in the order of the file. */
export type Ini = Map<string, Map<string, string>>;

/**
 * Reads what Python's configparser reads and gem5 writes: `name = value` or `name: value`, where a section's name may
 * hold dots and a value may hold `#` and `;`. `strays` are the numbers of the lines that are none of this.
 */
export function readIni(text: string): { sections: Ini; strays: number[] } {
  const sections: Ini = new Map();
  const strays: number[] = [];
  let section: Map<string, string> | undefined;
  for (const [index, raw] of text.split(/\r\n?|\n/).entries()) {
    const line = raw.trim();
    if (/^([#;]|$)/.test(line)) continue;
    const heading = /^\[([^\]]+)\]/.exec(line)?.[1];
    const separator = line.search(/[=:]/);
    const name = line.slice(0, separator).trimEnd();
    if (heading !== undefined) sections.set(heading, (section = sections.get(heading) ?? new Map()));
    else if (section && separator > 0 && !section.has(name)) section.set(name, line.slice(separator + 1).trimStart());
    else strays.push(index + 1);
  }
  return { sections, strays };
}
