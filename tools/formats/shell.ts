import { forEachChild, parse, type Command, type SyntaxNode, type Word } from 'unbash';
import { onceForEachText } from './text-memo.js';

/** What can be told of a bash script without running it. */
export interface ShellScript {
  /** The programs that it starts, by name or by path as written. */
  programs: string[];
  /** The variables that it reads. */
  variables: string[];
  /** The first syntax error. */
  error?: string;
}

const BUILT_INS = new Set(
  `. : [ alias bg bind break builtin caller cd command continue declare dirs disown echo enable eval exec exit export
  false fg getopts hash jobs kill let local mapfile popd printf pushd pwd read readarray readonly return set shift shopt
  source test times trap true type typeset ulimit umask unalias unset wait`.split(/\s+/),
);

/** Programs that start another, with their options that take a value, and the operands before the other's name. */
const LAUNCHERS = new Map<string, { valued?: RegExp; operands?: number }>([
  ['command', {}],
  ['env', { valued: /^(-[uC]|--unset|--chdir)$/ }],
  ['exec', { valued: /^-a$/ }],
  ['nice', { valued: /^(-n|--adjustment)$/ }],
  ['nohup', {}],
  ['setsid', {}],
  ['stdbuf', { valued: /^-[ioe]$/ }],
  ['time', { valued: /^(-[fo]|--format|--output)$/ }],
  ['timeout', { valued: /^(-[sk]|--signal|--kill-after)$/, operands: 1 }],
  ['xargs', { valued: /^(-[aEdILnPs]|--arg-file|--delimiter|--max-args|--max-procs)$/ }],
]);

const EXPANSIONS = new Set(['SimpleExpansion', 'ParameterExpansion', 'CommandExpansion', 'ArithmeticExpansion']);
const NUMERIC_TEST = /^-(eq|ne|lt|le|gt|ge)$/;

export const readShell = onceForEachText((text) => new Reader(text).script());

class Reader {
  private readonly programs = new Set<string>();
  private readonly variables = new Set<string>();
  private readonly functions = new Set<string>();
  private error?: string;

  constructor(private readonly text: string) {
    this.visit(parse(text));
  }

  script(): ShellScript {
    const programs = [...this.programs].filter((name) => !this.functions.has(name));
    return { programs: programs.sort(), variables: [...this.variables].sort(), error: this.error };
  }

  private readonly visit = (node: SyntaxNode): void => {
    switch (node.type) {
      case 'Script': {
        const [error] = node.errors ?? [];
        if (error) this.error ??= `line ${this.text.slice(0, error.pos).split('\n').length}: ${error.message}`;
        break;
      }
      case 'Function':
        this.functions.add(node.name.value);
        break;
      case 'Command':
        this.readCommand(wordsOf(node), node);
        break;
      case 'SimpleExpansion':
        this.readNames(node.text);
        break;
      case 'ParameterExpansion':
        this.readNames(`${node.parameter} ${node.index?.text ?? ''}`);
        break;
      case 'Slice':
        this.readNames(`${node.offset.text} ${node.length?.text ?? ''}`);
        break;
      case 'ArithmeticWord':
        if (!node.parts) this.readNames(node.value);
        break;
      case 'TestBinary':
        if (NUMERIC_TEST.test(node.operator))
          this.readNames(`${literal(node.left) ?? ''} ${literal(node.right) ?? ''}`);
        break;
    }
    forEachChild(node, this.visit);
  };

  /** In arithmetic, a bare name is a variable. */
  private readNames(text: string): void {
    for (const [name] of text.matchAll(/(?<![\w#])[A-Za-z_]\w*/g)) this.variables.add(name);
  }

  private readCommand([first, ...rest]: readonly Word[], command: Command): void {
    const path = first && literal(first);
    if (!path) return;
    if (!BUILT_INS.has(path)) this.programs.add(path);
    const name = path.slice(path.lastIndexOf('/') + 1);
    const launcher = LAUNCHERS.get(name);
    if (launcher) {
      let next = 0;
      for (let word; (word = rest[next]) && /^-|^\w+=/.test(word.value);)
        next += launcher.valued?.test(word.value) ? 2 : 1;
      this.readCommand(rest.slice(next + (launcher.operands ?? 0)), command);
    } else if (/^(ba|da)?sh$/.test(name)) {
      const flag = rest.findIndex(({ value }) => /^-[a-z]*c[a-z]*$/.test(value));
      if (flag >= 0) this.readNested(rest[flag + 1]?.value);
      else for (const input of command.redirects) if (input.type === 'HereDoc') this.readNested(input.body.text);
    } else if (name === 'find') {
      for (const [index, { value }] of rest.entries()) {
        if (/^-exec(dir)?$/.test(value)) this.readCommand(rest.slice(index + 1), command);
      }
    } else if (name === 'eval') this.readNested(rest.map(({ value }) => value).join(' '));
    else if (name === 'trap') this.readNested(rest[0]?.value);
    else if (name === 'let' || name === 'printenv') for (const { value } of rest) this.readNames(value);
  }

  /** Its syntax errors are not ours to report: the outer shell may still change the text. */
  private readNested(text = ''): void {
    const { programs, variables } = readShell(text);
    for (const name of programs) this.programs.add(name);
    for (const name of variables) this.variables.add(name);
  }
}

function wordsOf({ name, args }: Command): Word[] {
  return name ? [name, ...args.filter((argument) => argument.type === 'Word')] : [];
}

/** A word's value, unless that is known only when the script runs. */
function literal(word: Word): string | undefined {
  const expands = (node: SyntaxNode): boolean => {
    let found = EXPANSIONS.has(node.type);
    forEachChild(node, (child) => (found ||= expands(child)));
    return found;
  };
  return expands(word) ? undefined : word.value;
}
