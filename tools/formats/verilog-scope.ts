import { excerpt, widthOf, WIDEST_BUS } from './cells.js';
import { evaluate, Unknown } from './integer-expression.js';
import { afterBrackets, identifier, split, type Token } from './verilog-tokens.js';

type Range = [number, number];

/** One name of a declaration such as `input wire [7:0] a, b = 1`. */
export interface Declared {
  name: string;
  token: Token;
  /** What stands before the name, or for a later name before the first. */
  type: Token[];
  isArray: boolean;
  value: Token[];
}

export const NET_TYPES = /^(wire|reg|logic|bit|var|uwire|tri[01]?|tri(and|or|reg)|wand|wor|supply[01])$/;
const QUALIFIERS = /^(input|output|inout|(un)?signed|scalared|vectored|packed|parameter|localparam|typedef|type)$/;
const INTEGERS = new Map(Object.entries({ byte: 8, shortint: 16, int: 32, integer: 32, longint: 64, time: 64 }));
const DEEPEST = 40;

/** The names of a declaration or of a list of them. */
export function declared(tokens: readonly Token[]): Declared[] {
  let type: Token[] = [];
  return split(tokens, ',').flatMap((item) => {
    const [head = [], value = []] = split(item, '=');
    let last = -1;
    for (let at = 0; at < head.length; at = afterBrackets(head, at)) if (identifier(head[at])) last = at;
    const token = head[last];
    if (!token) return [];
    if (last > 0) type = head.slice(0, last);
    return { name: identifier(token) ?? '', token, type, isArray: last < head.length - 1, value };
  });
}

function flat(width: number): Range {
  return [width - 1, 0];
}

/** The parameters and types of a module, a package or the files as a whole. They are evaluated only when a port asks. */
export class Scope {
  /** The parameters that an instance may set. */
  readonly settable = new Set<string>();
  private readonly names = new Map<string, Declared>();
  private readonly imports: string[] = [];
  private readonly values = new Map<string, bigint>();
  private readonly types = new Map<string, Range | undefined>();

  constructor(
    private readonly packages: ReadonlyMap<string, Scope>,
    private readonly parent?: Scope,
    private readonly overrides: ReadonlyMap<string, bigint> = new Map(),
  ) {}

  /** Takes a `parameter`, `localparam`, `typedef` or `import` statement, or a module's list of parameters. */
  declare(tokens: readonly Token[]): void {
    if (tokens[0]?.text === 'import' || tokens[0]?.text === 'export') {
      for (const { text } of tokens) if (text.includes('::')) this.imports.push(text);
      return;
    }
    for (const item of declared(tokens)) {
      this.names.set(item.name, item);
      if (!/^(localparam|typedef)$/.test(item.type[0]?.text ?? '')) this.settable.add(item.name);
    }
  }

  /** The bits of a data type, or nothing for a scalar. Several dimensions count as one vector. Throws `Unknown`. */
  range(type: readonly Token[], depth = 0): Range | undefined {
    if (depth > DEEPEST) throw new Unknown('its type refers to itself');
    const ranges: Range[] = [];
    let compound = '';
    for (let at = 0, end; at < type.length; at = end) {
      end = afterBrackets(type, at);
      const [{ text }, inside] = [type[at] as Token, type.slice(at + 1, end - 1)];
      let range: Range | undefined;
      if (text === 'struct' || text === 'enum') compound = text;
      else if (text === '[') range = this.bounds(inside, depth);
      else if (text === '{' && compound === 'enum') range = type[at - 1]?.text === 'enum' ? flat(32) : undefined;
      else if (text === '{' && compound) range = this.members(inside, depth);
      else if (INTEGERS.has(text)) range = flat(INTEGERS.get(text) ?? 0);
      else if (!NET_TYPES.test(text) && !QUALIFIERS.test(text)) range = this.type(text, depth);
      if (range) ranges.push(range);
    }
    const width = ranges.reduce((product, range) => product * widthOf(range), 1);
    if (width > WIDEST_BUS) throw new Unknown(`it has more than ${WIDEST_BUS} bits`);
    return ranges.length > 1 ? flat(width) : ranges[0];
  }

  private members(tokens: readonly Token[], depth: number): Range {
    const members = split(tokens, ';').flatMap(declared);
    return flat(members.reduce((sum, { type }) => sum + widthOf(this.range(type, depth + 1) ?? [0, 0]), 0));
  }

  private bounds(tokens: readonly Token[], depth: number): Range {
    const parts = split(tokens, ':');
    // A `?` claims the colon after it.
    let [count, owed] = [0, 1];
    for (; owed > 0 && count < parts.length; count++) owed += split(parts[count] ?? [], '?').length - 2;
    const colon = parts.slice(0, count).flat().length + count - 1;
    const bounds = [tokens.slice(0, colon), tokens.slice(colon + 1)].map((bound) => Number(this.number(bound, depth)));
    if (!bounds.every(Number.isSafeInteger)) throw new Unknown('its bounds are too large');
    return bounds as Range;
  }

  private number(tokens: readonly Token[], depth: number): bigint {
    if (depth > DEEPEST) throw new Unknown('a parameter refers to itself');
    return evaluate(
      tokens.map(({ text }) => text),
      {
        value: (name) => this.value(name, depth + 1),
        bits: (name) => BigInt(widthOf(this.type(name, depth + 1) ?? [0, 0])),
      },
    );
  }

  private value(reference: string, depth: number): bigint {
    const [scope, { name, type, value }] = this.find(reference);
    if (scope !== this) return scope.value(name, depth);
    if (!this.values.has(name)) {
      const given = (this.settable.has(name) ? this.overrides.get(name) : undefined) ?? this.number(value, depth);
      const range = type.some(({ text }) => text === '[') ? this.range(type, depth + 1) : undefined;
      const cut = type.some(({ text }) => text === 'signed') ? BigInt.asIntN : BigInt.asUintN;
      this.values.set(name, range ? cut(widthOf(range), given) : given);
    }
    return this.values.get(name) as bigint;
  }

  private type(reference: string, depth: number): Range | undefined {
    const [scope, { name, type, value, isArray }] = this.find(reference);
    if (scope !== this) return scope.type(name, depth);
    const isTypedef = type[0]?.text === 'typedef';
    if (isArray || !(isTypedef || type.at(-1)?.text === 'type')) throw new Unknown(`${name} is no packed type`);
    if (!this.types.has(name)) this.types.set(name, this.range(isTypedef ? type : value, depth + 1));
    return this.types.get(name);
  }

  private find(reference: string): [Scope, Declared] {
    const [name = '', owner] = reference.split('::').reverse();
    const imported = (scope: Scope): Array<Scope | undefined> =>
      scope.imports
        .map((text) => text.split('::'))
        .filter(([, item]) => item === '*' || item === name)
        .map(([from = '']) => this.packages.get(from));
    const scopes = owner
      ? [this.packages.get(owner)]
      : [this, this.parent].flatMap((scope) => (scope ? [scope, ...imported(scope)] : []));
    for (const scope of scopes) {
      const item = scope?.names.get(name);
      if (scope && item) return [scope, item];
    }
    throw new Unknown(`${excerpt(reference)} is not defined in this view`);
  }
}
