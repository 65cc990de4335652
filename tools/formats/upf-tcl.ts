import { basename, dirname, isAbsolute, join } from 'node:path';
import { excerpt, FormatError } from './cells.js';
import { evaluate, Unknown } from './integer-expression.js';
import { splitExpression, splitList, splitScript, type Command, type Part } from './upf-words.js';
import type { SourceText } from './verilog-tokens.js';

/** A word whose value could not be worked out is undefined, and has been reported as unchecked. */
export interface Argument {
  value: string | undefined;
  line: number;
}

/** What the commands that are not Tcl's own act on. */
export interface Host {
  /** Throws `Unknown` for a command that it cannot interpret. */
  call(name: string, args: Argument[], line: number): void;
  /** Runs the file that `source` names. */
  source(name: string, line: number): void;
  unchecked(line: number, reason: string): void;
  /** Commands with this text were passed over, and may have had any effect. */
  skipped(text: string): void;
}

const MOST_STEPS = 200_000;
const LONGEST_VALUE = 1 << 20;
const DEEPEST = 50;
const CONTROL = /^(if|for|foreach|while|switch|catch|eval|uplevel|namespace|source|break|continue|return)$/;

/** Where a file that `from` loads lies. */
export function beside(from: string, name: string): string {
  return isAbsolute(name) ? name : join(dirname(from), name);
}

function listText(items: readonly string[]): string {
  return items.map((item) => (/^[^\s{}"]+$/.test(item) ? item : `{${item}}`)).join(' ');
}

/** The part of Tcl that UPF files use: variables, lists, whole-number expressions, conditions and loops. */
export class Tcl {
  /** The file that is running. */
  path = '';
  private readonly variables = new Map<string, string>();
  private readonly procedures = new Map<string, string>();
  private steps = 0;
  private depth = 0;

  constructor(private readonly host: Host) {}

  /** Throws `FormatError`, with its path. */
  runFile({ path, text }: SourceText): void {
    const outer = this.path;
    this.path = path;
    try {
      this.run({ value: text, line: 1 });
    } catch (error) {
      throw error instanceof FormatError && !error.path ? new FormatError(error.line, error.message, path) : error;
    } finally {
      this.path = outer;
    }
  }

  run(script: Argument | undefined): void {
    const line = script?.line ?? 1;
    this.step(line);
    if (++this.depth > DEEPEST) throw new FormatError(line, 'files or blocks are nested without end');
    try {
      for (const command of splitScript(known(script), line)) {
        this.attempt(command[0].line, () => this.execute(command, true));
      }
    } finally {
      this.depth--;
    }
  }

  private step(line: number): void {
    if (++this.steps > MOST_STEPS) throw new FormatError(line, `it runs more than ${MOST_STEPS} commands`);
  }

  private attempt(line: number, compute: () => string): string | undefined {
    try {
      return compute();
    } catch (error) {
      if (!(error instanceof Unknown)) throw error;
      if (error.message) this.host.unchecked(line, error.message);
      return undefined;
    }
  }

  private substitute(parts: readonly Part[]): string {
    const text = parts
      .map((part) => {
        if (typeof part === 'string') return part;
        if ('script' in part) return part.script.reduce((_, command) => this.execute(command, false), '');
        return this.variable(part.variable);
      })
      .join('');
    if (text.length > LONGEST_VALUE) throw new Unknown('a value is too long');
    return text;
  }

  private variable(name: string): string {
    const value = this.variables.get(name);
    if (value === undefined) throw new Unknown(`the value of $${name} is not known`);
    return value;
  }

  private execute(command: Command, isStatement: boolean): string {
    const { line } = command[0];
    this.step(line);
    const [first, ...args] = command.map((word) => ({
      value: this.attempt(word.line, () => this.substitute(word.parts)),
      line: word.line,
    }));
    const name = first?.value;
    try {
      const result = this.builtIn(known(first), args, line);
      if (result !== undefined) return result;
      if (!isStatement) throw new Unknown(`the result of ${excerpt(known(first))} is not known`);
      if (this.procedures.has(known(first))) throw new Unknown(`the procedure ${name} is not run`);
      this.host.call(known(first), args, line);
      return '';
    } catch (error) {
      if (name === undefined || CONTROL.test(name) || this.procedures.has(name)) {
        const text = [this.procedures.get(name ?? ''), ...args.map(({ value }) => value)].join('\n');
        for (const [, set = ''] of text.matchAll(/\b(?:set|incr|l?append)\s+(?:::)?(\S+)/g)) this.variables.delete(set);
        this.host.skipped(text);
      }
      throw error;
    }
  }

  /** Undefined for a command that is not one of these. */
  private builtIn(name: string, args: Argument[], line: number): string | undefined {
    const [first, second, third, fourth] = args;
    const values = (from = 0): string[] => args.slice(from).map(known);
    const list = (argument: Argument | undefined): string[] => splitList(known(argument), line);
    const assign = (compute: (old: string | undefined) => string): string => {
      const old = this.variables.get(known(first));
      this.variables.delete(known(first));
      const value = compute(old);
      this.variables.set(known(first), value);
      return value;
    };
    const old = (value: string | undefined): string => value ?? this.variable(known(first));
    switch (name) {
      case 'set':
        return second ? assign(() => known(second)) : this.variable(known(first));
      case 'incr':
        return assign((value) => this.expression(`${old(value)} + ${second ? known(second) : 1}`, line));
      case 'append':
        return assign((value) => old(value) + values(1).join(''));
      case 'lappend':
        return assign((value) => `${old(value)} ${listText(values(1))}`);
      case 'list':
        return listText(values());
      case 'concat':
        return values().join(' ');
      case 'llength':
        return String(list(first).length);
      case 'lindex':
        return list(first)[Number(this.expression(known(second), line))] ?? '';
      case 'expr':
        return this.expression(values().join(' '), line);
      case 'info':
        return first?.value === 'script' ? basename(this.path) : undefined;
      case 'file':
        if (first?.value === 'join') return values(1).reduce((path, next) => beside(`${path}/.`, next), '.');
        return first?.value === 'dirname' ? dirname(known(second)) : undefined;
      case 'proc':
        this.procedures.set(known(first), third?.value ?? '');
        return '';
      case 'puts':
        return '';
      case 'source':
        this.host.source(known(args.at(-1)), line);
        return '';
      case 'if':
        this.branch(args.filter(({ value }) => !/^(then|elseif|else)$/.test(value ?? '')));
        return '';
      case 'for':
        for (this.run(first); this.holds(second); this.run(third)) this.run(loopBody(fourth));
        return '';
      case 'foreach': {
        if (args.length !== 3) return undefined;
        const [names, items] = [list(first), list(second)];
        while (items.length > 0 && names.length > 0) {
          for (const variable of names) this.variables.set(variable, items.shift() ?? '');
          this.run(loopBody(third));
        }
        return '';
      }
      default:
        return undefined;
    }
  }

  private branch([condition, body, ...rest]: Argument[]): void {
    if (!body) return condition && this.run(condition);
    return this.holds(condition) ? this.run(body) : this.branch(rest);
  }

  private holds(condition: Argument | undefined): boolean {
    return this.expression(known(condition), condition?.line ?? 1) !== '0';
  }

  private expression(source: string, line: number): string {
    const text = this.substitute(splitExpression(source, line)).trim();
    const [, left, operator, right] = /^"?([A-Za-z_]\w*)"? +(eq|ne|==|!=) +"?(\w+)"?$/.exec(text) ?? [];
    if (operator) return String(Number((left === right) === (operator === 'eq' || operator === '==')));
    const value = (word: string): bigint => {
      if (/^(true|false)$/i.test(word)) return BigInt(word.toLowerCase() === 'true');
      throw new Unknown(`${excerpt(text)} cannot be evaluated`);
    };
    return String(evaluate(text.match(/[\w.]+|\*\*|<<|>>|[<>=!]=|&&|\|\||\S/g) ?? [], { value }));
  }
}

/** An unknown value has been reported already, so this `Unknown` has no message. */
export function known(argument: Argument | undefined): string {
  if (argument?.value === undefined) throw new Unknown(argument ? '' : 'a command lacks an argument');
  return argument.value;
}

function loopBody(body: Argument | undefined): Argument | undefined {
  if (/\b(break|continue)\b/.test(known(body))) throw new Unknown('a loop with break or continue is not run');
  return body;
}
