import jsepModule from 'jsep';
import type Fraction from 'fraction.js';
import { parseQuantity, QUANTITY_PREFIX } from '../../../../tools/formats/units.js';
import { LIMITS } from '../limits.js';
import type { Fail } from '../values.js';

export type Node =
  | { type: 'Quantity'; magnitude: Fraction; unit?: string; raw: string }
  | { type: 'Name'; parts: string[] }
  | { type: 'Literal'; value: string | boolean | null }
  | { type: 'UnaryExpression'; operator: string; argument: Node }
  | { type: 'BinaryExpression'; operator: string; left: Node; right: Node }
  | { type: 'ConditionalExpression'; test: Node; consequent: Node; alternate: Node }
  | { type: 'CallExpression'; callee: Node; arguments: Node[] }
  | { type: 'Compound' | 'MemberExpression' | 'ArrayExpression' | 'Identifier' };

interface Scanner {
  index: number;
  readonly expr: string;
  gobbleSpaces(): void;
  gobbleTokenProperty(node: Node): Node;
}

interface Jsep {
  (text: string): Node;
  hooks: { add(name: string, hook: (this: Scanner, env: { node?: Node }) => void): void };
  addBinaryOp(operator: string, precedence: number, rightToLeft: boolean): void;
}

const jsep = jsepModule as unknown as Jsep;
const NAME = /^[A-Za-z_]\w*(\.[A-Za-z_]\w*)*/;
const HYPHENATED_STAGE = /^(?:baseline\.)?([A-Za-z_][\w-]*)\.[A-Za-z_]\w*/;
let stageNames: ReadonlySet<string> = new Set();

jsep.addBinaryOp('**', 11, true);
jsep.hooks.add('gobble-token', function (env) {
  const rest = this.expr.slice(this.index);
  const raw = QUANTITY_PREFIX.exec(rest)?.[0];
  const quantity = raw && parseQuantity(raw);
  if (quantity) {
    this.index += raw.length;
    env.node = { type: 'Quantity', ...quantity, raw };
    this.gobbleSpaces();
    return;
  }
  const hyphenated = HYPHENATED_STAGE.exec(rest);
  const name = (hyphenated && stageNames.has(hyphenated[1] ?? '') ? hyphenated : NAME.exec(rest))?.[0];
  if (name === undefined || name === 'true' || name === 'false') return;
  this.index += name.length;
  env.node = this.gobbleTokenProperty({ type: 'Name', parts: name.split('.') });
});

/** `stages` tells `place-route.area` from a subtraction. */
export function parseExpression(text: string, stages: ReadonlySet<string>, fail: Fail): Node {
  if (text.length > LIMITS.expressionLength)
    throw fail(`an expression has at most ${LIMITS.expressionLength} characters`);
  if (/\$\{?\w/.test(text.replace(/'[^']*'|"[^"]*"/g, ''))) throw fail('an expression reads a name without $');
  if (text.replace(/'[^']*'|"[^"]*"/g, '').includes('^'))
    throw fail('^ is no operator. A power is x ** 2, and an area is in mm2.');
  stageNames = stages;
  try {
    return jsep(text);
  } catch (error) {
    const hint = /[^=!<>]=[^=]/.test(text) ? '. Compare with ==.' : '';
    throw fail(`cannot read this expression: ${(error as Error).message}${hint}`);
  }
}
