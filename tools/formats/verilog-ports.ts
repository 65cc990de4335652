import { FormatError, splitPinName, type Cell, type Direction, type Pin } from './cells.js';
import { Unknown } from './integer-expression.js';
import { declared, NET_TYPES, Scope, type Declared } from './verilog-scope.js';
import { afterBrackets, identifier, Preprocessor, split } from './verilog-tokens.js';
import type { PreprocessorOptions, SourceText, Token } from './verilog-tokens.js';

export interface Module extends Cell {
  path: string;
  parameters: string[];
  /** Every name that its body mentions, since a net needs no declaration. */
  nets: string[];
  /** The module of each instance. */
  instances: Record<string, string>;
  /** It may have more inside: it generates instances, or some of its text could not be read. */
  partial: boolean;
}

export interface VerilogOptions extends PreprocessorOptions {
  /** Set in every module that has a parameter of the name. */
  parameters?: ReadonlyMap<string, bigint>;
}

const DIRECTION = /^(input|output|inout)$/;
const SCOPE_ITEM = /^(parameter|localparam|typedef|import|export)$/;
/** Blocks whose declarations are their own. */
const NESTED = /^(function|task|specify|class|clocking|module|interface|program|checker|property|sequence)$/;
const NO_MODULE =
  /^(begin|end\w*|else|if|for|while|repeat|case[xz]?|unique|priority|assert|assume|cover|always\w*|initial|generate|wait|default)$/;
const UNITS = /^(module|macromodule|package|primitive|interface|program|class|checker)$/;

/** What the statements of a module declare. */
interface Body {
  ports: Map<string, Declared>;
  nets: Map<string, Declared>;
  instances: Map<string, string>;
  generates: boolean;
}

/** Parameters and types go into `scope`. */
function readBody(tokens: readonly Token[], scope: Scope): Body {
  const body: Body = { ports: new Map(), nets: new Map(), instances: new Map(), generates: false };
  const ends = new Set(tokens.map(({ text }) => text).filter((text) => text.startsWith('end')));
  let at = 0;
  const until = (closer: string): Token[] => {
    const start = at;
    while (at < tokens.length && tokens[at]?.text !== closer) at = afterBrackets(tokens, at);
    return tokens.slice(start, at++);
  };
  for (let depth = 0; at < tokens.length;) {
    const { text } = tokens[at] as Token;
    const isStatement = /^(;|end\w*|`\w+)$/.test(tokens[at - 1]?.text ?? ';') || tokens[at - 2]?.text === ':';
    if (NESTED.test(text) && (isStatement || text === 'function' || text === 'task') && ends.has(`end${text}`)) {
      until(`end${text}`);
    } else if (depth === 0 && SCOPE_ITEM.test(text)) scope.declare(until(';'));
    else if (depth === 0 && (DIRECTION.test(text) || NET_TYPES.test(text) || text === 'integer')) {
      for (const item of declared(until(';'))) body[DIRECTION.test(text) ? 'ports' : 'nets'].set(item.name, item);
    } else {
      if (text === 'begin' || text === 'end') depth += text === 'begin' ? 1 : -1;
      const isType = identifier(tokens[at]) && !NO_MODULE.test(text) && tokens[at - 1]?.text !== ':';
      if (isType && readInstances(tokens, at, body) && (depth > 0 || !isStatement)) body.generates = true;
      at = afterBrackets(tokens, at);
    }
  }
  return body;
}

/** Whether a statement such as `ram #(8) a (...), b (...)` begins at `start`. */
function readInstances(tokens: readonly Token[], start: number, body: Body): boolean {
  let at = tokens[start + 1]?.text === '#' ? afterBrackets(tokens, start + 2) : start + 1;
  for (let found = false; ; found = true) {
    const name = identifier(tokens[at++]);
    const isArray = name !== undefined && tokens[at]?.text === '[';
    if (isArray) at = afterBrackets(tokens, at);
    if (name === undefined || NO_MODULE.test(name) || tokens[at]?.text !== '(') return found;
    body.instances.set(name, identifier(tokens[start]) ?? '');
    body.generates ||= isArray;
    at = afterBrackets(tokens, at);
    if (tokens[at++]?.text !== ',') return true;
  }
}

function pinOf(item: Declared, direction: string | undefined, scope: Scope, home: string, net?: Declared): Pin {
  const { name, token } = item;
  const pin: Pin = { ...splitPinName(name, token.line), direction: direction as Direction | undefined };
  if (token.path !== home) pin.path = token.path;
  if (item.isArray) return { ...pin, unsized: 'it is an unpacked array' };
  try {
    return { ...pin, range: scope.range(item.type) ?? (net && scope.range(net.type)) ?? pin.range };
  } catch (error) {
    if (error instanceof Unknown) return { ...pin, unsized: error.message };
    throw error;
  }
}

/** The older style: the header lists names, and the body declares them. */
function listedPins(list: Token[][], body: Body, scope: Scope, home: string, hidden: boolean): Pin[] {
  const declaredPin = (item: Declared): Pin => pinOf(item, item.type[0]?.text, scope, home, body.nets.get(item.name));
  const pins = list.flatMap((item): Pin[] => {
    const token = item.find(identifier);
    if (!token) return [];
    const [name, line] = [identifier(token) ?? '', token.line];
    const port = body.ports.get(name);
    if (item.length > 1) return [{ name, line, unsized: 'the port is an expression' }];
    if (port) return [declaredPin(port)];
    return [{ name, line, unsized: 'it is not declared', flaw: hidden ? undefined : 'is listed but not declared' }];
  });
  const listed = new Set(list.flat().map(identifier));
  const unlisted = [...body.ports.values()].filter(({ name }) => !listed.has(name));
  return [...pins, ...unlisted.map((item) => ({ ...declaredPin(item), flaw: 'is declared but not listed' }))];
}

function ansiPins(list: Token[], scope: Scope, home: string): Pin[] {
  let direction: string | undefined;
  return declared(list).map((item) => {
    direction = item.type.find(({ text }) => DIRECTION.test(text))?.text ?? direction;
    return pinOf(item, item.type.some(({ text }) => text === '.') ? undefined : direction, scope, home);
  });
}

/** Widths are evaluated by the returned function, once every package has been read. */
function readModule(keyword: Token, tokens: Token[], scope: Scope): () => Module {
  let at = /^(automatic|static)$/.test(tokens[0]?.text ?? '') ? 1 : 0;
  const name = identifier(tokens[at++]);
  const fail = ({ line, path }: Token, reason: string): never => {
    throw new FormatError(line, reason, path);
  };
  const bracketed = (): Token[] => tokens.slice(at + 1, (at = afterBrackets(tokens, at)) - 1);
  while (tokens[at]?.text === 'import') {
    const [statement = []] = split(tokens.slice(at), ';');
    scope.declare(statement);
    at += statement.length + 1;
  }
  if (tokens[at]?.text === '#') {
    at++;
    scope.declare(bracketed());
  }
  const header = tokens[at]?.text === '(' ? bracketed() : [];
  if (name === undefined || tokens[at]?.text !== ';')
    return fail(tokens[at] ?? keyword, 'this module header is malformed');
  const list = split(header, ',');
  const macro = list.find(([first]) => first?.text.startsWith('`'))?.[0];
  if (macro)
    fail(macro, `the ports of ${name} depend on ${macro.text}: list its file in the view, or set it in \`defines\``);

  const statements = tokens.slice(at + 1);
  const body = readBody(statements, scope);
  const hidden = statements.some(({ text }) => text.startsWith('`'));
  const nets = [...new Set(statements.flatMap((token) => identifier(token) ?? []))];
  const [first, second] = list[0] ?? [];
  const isAnsi = identifier(first) && second && (second.text !== '[' || DIRECTION.test(first?.text ?? ''));
  const { path, line } = keyword;
  return () => ({
    name,
    path,
    line,
    pins: isAnsi ? ansiPins(header, scope, path) : listedPins(list, body, scope, path, hidden),
    parameters: [...scope.settable],
    nets: nets.filter((net) => !body.instances.has(net)),
    instances: Object.fromEntries(body.instances),
    partial: hidden || body.generates,
  });
}

/** Groups tokens into modules, packages and the like. What stands between them comes last, without a keyword. */
function* units(stream: Iterable<Token>): Generator<{ keyword?: Token; tokens: Token[] }> {
  const outside: Token[] = [];
  let [keyword, tokens, depth]: [Token | undefined, Token[], number] = [undefined, [], 0];
  for (const token of stream) {
    const { text } = token;
    if (!keyword) {
      if (!UNITS.test(text) || outside.at(-1)?.text === 'extern' || outside.at(-1)?.text === 'typedef')
        outside.push(token);
      else [keyword, tokens, depth] = [{ ...token, text: text.replace('macro', '') }, [], 1];
    } else if (text === `end${keyword.text}` && --depth === 0) {
      yield { keyword, tokens };
      keyword = undefined;
    } else {
      if (text === 'module') depth++;
      tokens.push(token);
    }
  }
  if (keyword) {
    const { line, path } = tokens.at(-1) ?? keyword;
    throw new FormatError(
      line,
      `the file is cut short: the ${keyword.text} of line ${keyword.line} does not end`,
      path,
    );
  }
  yield { tokens: outside };
}

/** Reads the ports of every module, holding the tokens of one at a time. Throws `FormatError`. */
export function readVerilog(
  files: readonly SourceText[],
  options: VerilogOptions = {},
): { modules: Module[]; unchecked: string[] } {
  const preprocessor = new Preprocessor(options);
  const packages = new Map<string, Scope>();
  const global = new Scope(packages);
  const modules: Array<() => Module> = [];
  for (const file of files) {
    for (const { keyword, tokens } of units(preprocessor.tokens(file))) {
      if (!keyword) readBody(tokens, global);
      else if (keyword.text === 'module') {
        modules.push(readModule(keyword, tokens, new Scope(packages, global, options.parameters)));
      } else if (keyword.text === 'package') {
        const scope = new Scope(packages, global);
        packages.set(tokens[0]?.text ?? '', scope);
        readBody(tokens, scope);
      }
    }
  }
  return { modules: modules.map((finish) => finish()), unchecked: preprocessor.unchecked };
}
