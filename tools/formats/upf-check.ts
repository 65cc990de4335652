import { normalize } from 'node:path';
import { excerpt, FormatError } from './cells.js';
import { Unknown } from './integer-expression.js';
import {
  COMMANDS,
  FLAGS,
  OPTIONS,
  type CommandShape,
  type Created,
  type Reference,
  type Shape,
} from './upf-commands.js';
import { lookUp, sourceName, type Design, type Lookup } from './upf-design.js';
import { beside, known, Tcl, type Argument, type Host } from './upf-tcl.js';
import { splitList } from './upf-words.js';
import type { SourceText } from './verilog-tokens.js';

export interface UpfFindings {
  /** `name` is what the file names in vain. A file that cannot be read has none. */
  problems: Array<{ name?: string; message: string }>;
  unchecked: string[];
  /** The files that it loads or sources. */
  loads: string[];
  /** What `set_design_top` or a power model says that the file describes. */
  top?: string;
}

const SUPPLIES: Created[] = ['supply net', 'supply port', 'supply set'];

class Intent implements Host {
  readonly findings: UpfFindings = { problems: [], unchecked: [], loads: [] };
  readonly tcl = new Tcl(this);
  /** By kind and path from the top. */
  private readonly created = new Set<string>();
  /** Undefined where the commands apply to an instance that is not known. */
  private scope: string[] | undefined = [];
  private root: string[] | undefined = [];
  /** Commands were passed over that may have created anything. */
  private incomplete = false;

  constructor(
    private readonly files: readonly SourceText[],
    private readonly design: Design,
  ) {}

  unchecked(line: number, reason: string): void {
    this.findings.unchecked.push(`${this.tcl.path}:${line}: ${reason}`);
  }

  skipped(text: string): void {
    this.incomplete = true;
    if (text.includes('set_scope')) this.scope = undefined;
  }

  source(name: string, line: number): void {
    const path = beside(this.tcl.path, name);
    this.findings.loads.push(path);
    const file = this.files.find((given) => normalize(given.path) === path);
    if (file) return this.tcl.runFile(file);
    this.incomplete = true;
    this.unchecked(line, `${path} was not read`);
  }

  call(command: string, args: Argument[], line: number): void {
    if (command === 'set_scope') return this.setScope(args[0] ?? { value: '/', line });
    if (command === 'set_design_top') return this.setTop(known(args[0]), line);
    if (command.endsWith('_power_model')) return this.powerModel(command, args, line);
    const shape = COMMANDS.get(command);
    if (!shape) {
      this.incomplete ||= /^(create|load)_/.test(command);
      throw new Unknown(`the command ${excerpt(command)} is not interpreted`);
    }
    const { subject, options } = this.sort(command, args);
    this.incomplete ||= Boolean(shape.creates || command === 'load_upf') && subject?.value === undefined;
    if (shape.creates && subject?.value !== undefined) this.create(shape.creates, subject.value, options, line);
    if (shape.subject && subject) this.checkList(command, subject, shape.subject);
    for (const [option, argument] of options) this.checkOption(command, shape, option, argument);
    if (command === 'load_upf') this.load(known(subject), options.find(([option]) => option === 'scope')?.[1], line);
  }

  private sort(command: string, args: Argument[]): { subject?: Argument; options: Array<[string, Argument]> } {
    const [rest, options]: [Argument[], Array<[string, Argument]>] = [[], []];
    for (let at = 0; at < args.length; at++) {
      const [argument, next] = [args[at] as Argument, args[at + 1]];
      const option = /^-([a-z]\w*)$/.exec(argument.value ?? '')?.[1];
      if (option === undefined) rest.push(argument);
      else if (FLAGS.has(option)) at += Number(/^(true|false)$/i.test(next?.value ?? ''));
      else if (command === 'add_power_state' && option !== 'state') continue;
      else if (next && !/^-[a-z]/.test(next.value ?? '')) options.push([option, args[++at] as Argument]);
      else this.unchecked(argument.line, `${command} -${option} is not interpreted`);
    }
    const [subject, extra] = rest;
    if (extra?.value) this.unchecked(extra.line, `${excerpt(extra.value)} in ${command} is not interpreted`);
    return { subject, options };
  }

  private create(kind: Created, name: string, options: Array<[string, Argument]>, line: number): void {
    const path = this.path(name);
    if (!path) return this.skipped('');
    this.created.add(`${kind} ${path.join('/')}`);
    for (const [option, { value = '' }] of options) {
      const [port] = /^(in|out)put_supply_port$/.test(option) ? splitList(value, line) : [];
      if (port) this.created.add(`supply port ${[...path, port].join('/')}`);
    }
    const isInternal = options.some(([option, { value }]) => option === 'direction' && value === 'internal');
    if (kind !== 'supply port' || isInternal) return;
    const owner = lookUp(this.design, path.slice(0, -1), 'instance');
    // A port that UPF adds to plain RTL is new. One on a macro must be among its pins.
    if (owner.found && !this.design.modules[owner.module]?.supplies) return;
    this.report('create_supply_port', name, line, lookUp(this.design, path, 'pin'));
  }

  private checkOption(command: string, { options = {} }: CommandShape, option: string, argument: Argument): void {
    const shape = Object.hasOwn(options, option) ? options[option] : OPTIONS.get(option);
    // OpenROAD takes its supplies from the power grid, and reads a switch's `{a b}` as two ports.
    const lacksSupplies =
      option.endsWith('_supply_port') && ![...this.created].some((key) => key.startsWith('supply net'));
    if (shape && !lacksSupplies) this.checkList(`${command} -${option}`, argument, shape);
    else this.unchecked(argument.line, `${command} -${option} is not interpreted`);
  }

  private checkList(context: string, { value, line }: Argument, shape: Shape): void {
    if (value === undefined || shape === 'plain') return;
    for (const [index, item] of splitList(value, line).entries()) {
      const reference = typeof shape === 'string' ? shape : (shape[index] ?? 'plain');
      for (const name of reference === 'plain' ? [] : splitList(item, line)) {
        this.report(context, name, line, this.find(name, reference));
      }
    }
  }

  private find(name: string, reference: Reference): Lookup | undefined {
    if (reference === 'model') {
      const exists = name === '.' || Object.keys(this.design.modules).some((module) => sourceName(module) === name);
      return exists ? undefined : { found: false, certain: false, reason: 'the design shows no such module' };
    }
    const path = this.path(name);
    if (!path || reference === 'plain') return { found: false, certain: false, reason: 'the scope is not known' };
    const has = (kinds: Created[], full = path.join('/')): boolean =>
      kinds.some((kind) => this.created.has(`${kind} ${full}`));
    const doubted = (lookup: Lookup): Lookup =>
      lookup.found || !this.incomplete ? lookup : { ...lookup, certain: false };
    if (reference === 'instance') return lookUp(this.design, path, reference);
    if (reference === 'element' || reference === 'signal' || reference === 'port' || reference === 'pin') {
      return has(['logic signal', 'supply port']) ? undefined : doubted(lookUp(this.design, path, reference));
    }
    if (has(reference === 'supply' ? SUPPLIES : [reference])) return undefined;
    // A handle such as `PD.primary.power` belongs to its domain or set.
    const owner = path.join('/').replace(/\.[^/]*$/, '');
    if (owner !== path.join('/') && has(['power domain', 'supply set'], owner)) return undefined;
    if (reference === 'supply' || reference === 'supply port') {
      const pin = lookUp(this.design, path, 'pin');
      if (pin.found || path.length > (this.scope?.length ?? 0) + 1) return doubted(pin);
    }
    return doubted({ found: false, certain: true, reason: `no earlier command creates this ${reference}` });
  }

  private report(context: string, name: string, line: number, lookup: Lookup | undefined): void {
    if (!lookup || lookup.found) return;
    const message = `${context} names ${name}, but ${lookup.reason}`;
    if (lookup.certain) this.findings.problems.push({ name, message: `${this.tcl.path}:${line}: ${message}` });
    else this.unchecked(line, message);
  }

  /** From the top of the design. */
  private path(name: string): string[] | undefined {
    const start = name.startsWith('/') ? this.root : this.scope;
    const path = start && [...start];
    const parts = name.split('/').filter((part) => part && part !== '.');
    const startsAtTop = name.startsWith('/') && parts[0] === this.design.top;
    for (const part of parts.slice(Number(startsAtTop))) {
      if (part === '..') path?.pop();
      else path?.push(part);
    }
    return path;
  }

  private setScope({ value, line }: Argument): void {
    const lookup = value === undefined ? undefined : this.find(value, 'instance');
    this.report('set_scope', value ?? '', line, lookup);
    this.scope = value !== undefined && lookup?.found ? this.path(value) : undefined;
  }

  private setTop(name: string, line: number): void {
    this.findings.top ??= name;
    const here = this.root && lookUp(this.design, this.root, 'instance');
    if (!here?.found || !here.module || sourceName(here.module) === name) return;
    const reason = `the file is applied to module ${sourceName(here.module)}`;
    this.report('set_design_top', name, line, { found: false, certain: !name.includes('/'), reason });
  }

  private load(name: string, scope: Argument | undefined, line: number): void {
    const outer = [this.scope, this.root];
    const roots = scope ? splitList(scope.value ?? '', line) : ['.'];
    if (roots.length === 0) this.skipped('');
    for (const root of roots) {
      this.scope = this.find(root, 'instance')?.found ? this.path(root) : undefined;
      if (scope) this.root = this.scope;
      this.source(name, line);
      [this.scope, this.root] = outer;
    }
  }

  /** A power model of the design's top is checked in place. One of another module applies to unknown instances. */
  private powerModel(command: string, args: Argument[], line: number): void {
    if (command === 'begin_power_model' || command === 'define_power_model') {
      const models = splitList(known(args[args.findIndex(({ value }) => value === '-for') + 1]), line);
      this.findings.top ??= models[0];
      if (!models.includes(this.design.top)) this.scope = undefined;
      if (command === 'begin_power_model') return;
      this.tcl.run(args.at(-1));
    } else if (command !== 'end_power_model') {
      this.skipped('');
      throw new Unknown(`the command ${excerpt(command)} is not interpreted`);
    }
    this.scope = this.root;
  }
}

/** Runs the first file against a design. The others are those that it loads or sources. */
export function examineUpf(files: readonly SourceText[], design: Design = { top: '', modules: {} }): UpfFindings {
  const { tcl, findings } = new Intent(files, design);
  try {
    if (files[0]) tcl.runFile(files[0]);
  } catch (error) {
    if (!(error instanceof FormatError)) throw error;
    findings.problems.push({ message: `${error.path}:${error.line}: ${error.message}` });
  }
  return findings;
}

/** What a UPF file names that does not exist, and what in it could not be interpreted. Each begins `FILE:LINE:`. */
export function checkUpf(files: readonly SourceText[], design: Design): { problems: string[]; unchecked: string[] } {
  const { problems, unchecked } = examineUpf(files, design);
  return { problems: [...new Set(problems.map(({ message }) => message))], unchecked: [...new Set(unchecked)] };
}

/** The files that this one loads or sources, each joined to its folder. */
export function upfIncludes(path: string, text: string): string[] {
  return [...new Set(examineUpf([{ path, text }]).loads)];
}
