import { onceForEachText } from './text-memo.js';

export interface Reference {
  name: string;
  line: number;
  /** It stands under an `ifdef`, so the tool may never open it. */
  conditional: boolean;
}

/** What one Verilog file says about other files. */
export interface VerilogScan {
  includes: Reference[];
  /** The macros in lines such as `` `include `CONFIG ``. */
  includedMacros: string[];
  /** The files that `$readmemh` and `$readmemb` name outright. */
  memories: Reference[];
  /** Some `$readmem` takes its file's name from a parameter, a macro or a variable. */
  indirectMemory: boolean;
  /** Macros that stand for a string. */
  macros: Array<[name: string, text: string]>;
  /** The other strings that could be the name of a file. */
  strings: Set<string>;
  modules: Set<string>;
  identifiers: Set<string>;
}

const TOKEN = /\/\/.*|\/\*[^]*?(?:\*\/|$)|"(?:[^"\\\n]|\\[^])*"|\\\S+|[`$]?[A-Za-z_][\w$]*|[(,{]/g;
const FILE_NAME = /^[^%\\\0\n]{1,255}$/;

export const scanVerilog = onceForEachText((text): VerilogScan => {
  const scan: VerilogScan = {
    includes: [],
    includedMacros: [],
    memories: [],
    indirectMemory: false,
    macros: [],
    strings: new Set(),
    modules: new Set(),
    identifiers: new Set(),
  };
  let [last, beforeLast, depth, macroEnd, line, counted] = ['', '', 0, 0, 1, 0];
  const reference = (name: string, index: number): Reference => {
    for (; counted < index; counted++) if (text[counted] === '\n') line++;
    return { name, line, conditional: depth > 0 || index < macroEnd };
  };

  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    if (token[0] === '/') continue;
    const string = token[0] === '"' ? token.slice(1, -1) : undefined;
    const namesMemory = last === '(' && /^\$readmem[hb]$/.test(beforeLast);
    if (string === undefined) {
      if (namesMemory) scan.indirectMemory = true;
      if (last === '`include' && token[0] === '`') scan.includedMacros.push(token.slice(1));
      else if (token === '`ifdef' || token === '`ifndef') depth++;
      else if (token === '`endif') depth--;
      else if (token === '`define') macroEnd = endOfMacro(text, index);
      else if (last === 'module') scan.modules.add(token);
      else scan.identifiers.add(token);
    } else if (last === '`include') scan.includes.push(reference(string, index));
    else if (namesMemory) scan.memories.push(reference(string, index));
    else if (FILE_NAME.test(string)) {
      scan.strings.add(string);
      if (beforeLast === '`define') scan.macros.push([last, string]);
    }
    [beforeLast, last] = [last, token];
  }
  return scan;
});

function endOfMacro(text: string, start: number): number {
  const end = /(?<!\\\r?)\n/g;
  end.lastIndex = start;
  return end.exec(text)?.index ?? text.length;
}
