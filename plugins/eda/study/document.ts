import { isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument } from 'yaml';
import type { Document, Node, Scalar as YamlScalar } from 'yaml';
import { parseQuantity, toExact } from '../../../tools/formats/units.js';
import { errorAt, type UserError } from './errors.js';
import { count, LIMITS, readUserFile } from './limits.js';

export type Path = readonly PropertyKey[];

interface Parsed {
  text: string;
  yaml: Document.Parsed;
  lines: LineCounter;
}

/** By path. A study is read for its name and then for the rest, and a long one takes a while. */
const lastParsed = new Map<string, Parsed>();

function parseOnce(path: string, text: string): Parsed {
  let parsed = lastParsed.get(path);
  if (parsed?.text !== text) {
    const lines = new LineCounter();
    parsed = { text, lines, yaml: parseDocument(text, { lineCounter: lines, prettyErrors: false, version: '1.2' }) };
    lastParsed.set(path, parsed);
  }
  return parsed;
}

/** A YAML file as plain values with exact numbers, which can say where each value stands. */
export class StudyDocument {
  readonly value: unknown;
  private readonly lines: LineCounter;
  private readonly text: string;
  private readonly yaml: Document.Parsed;
  private aliases = 0;
  private values = 0;

  constructor(
    path: string,
    readonly file: string,
  ) {
    this.text = readUserFile(path, file, LIMITS.studyBytes).replace(/\r\n?/g, '\n');
    ({ yaml: this.yaml, lines: this.lines } = parseOnce(path, this.text));
    const [problem] = [...this.yaml.errors, ...this.yaml.warnings];
    if (problem) throw this.errorAtOffset(problem.pos[0], problem.pos[1], explain(problem.code, problem.message));
    this.value = this.convert(this.yaml.contents, 0);
  }

  /** An error at the value of this path, or at its key. A path that leads nowhere stands for its nearest parent. */
  error(path: Path, message: string, part: 'key' | 'value' = 'value'): UserError {
    let [key, node]: [unknown, unknown] = [undefined, this.yaml.contents];
    for (const step of path) {
      const parent = isAlias(node) ? node.resolve(this.yaml) : node;
      const pair = isMap(parent) ? parent.items.find((item) => keyText(item.key) === String(step)) : undefined;
      if (pair) [key, node] = [pair.key, pair.value];
      else if (isSeq(parent) && parent.items[Number(step)]) [key, node] = [undefined, parent.items[Number(step)]];
      else if (typeof step !== 'number') break;
    }
    const empty = !isNode(node) || node.range?.[0] === node.range?.[1];
    return this.errorAtNode((part === 'key' || empty || isMap(node) ? key : undefined) ?? node, message);
  }

  private errorAtNode(node: unknown, message: string): UserError {
    const [start = 0, end = 0] = (isNode(node) && node.range) || [];
    return this.errorAtOffset(start, end, message);
  }

  private errorAtOffset(start: number, end: number, message: string): UserError {
    const { line, col } = this.lines.linePos(start);
    const text = this.text.split('\n', line)[line - 1];
    return errorAt({ file: this.file, line: Math.max(line, 1), column: col, length: end - start, text }, message);
  }

  private convert(node: unknown, depth: number): unknown {
    if (depth > LIMITS.nesting) throw this.errorAtNode(node, `nested deeper than the limit of ${LIMITS.nesting}`);
    if (++this.values > LIMITS.values) throw this.errorAtNode(node, `more than ${count(LIMITS.values)} values`);
    if (isAlias(node)) {
      if (++this.aliases > LIMITS.aliases) {
        throw this.errorAtNode(node, `aliases expand more often than the limit of ${count(LIMITS.aliases)}`);
      }
      const target = node.resolve(this.yaml);
      if (!target)
        throw this.errorAtNode(node, `no anchor &${node.source}. Put quotes around a glob that starts with *.`);
      return this.convert(target, depth + 1);
    }
    if (isSeq(node)) return node.items.map((item) => this.convert(item, depth + 1));
    if (isScalar(node)) return typeof node.value === 'number' ? this.exactNumber(node) : node.value;
    if (!isMap(node)) return null;
    const [merged, own]: [object[], Array<[string, unknown]>] = [[], []];
    for (const { key, value } of node.items) {
      const name = keyText(key);
      if (name === undefined || name === '__proto__') throw this.errorAtNode(key ?? node, 'this cannot be a key');
      if (name === '<<') merged.unshift(...([this.convert(value, depth + 1)].flat().reverse() as object[]));
      else own.push([name, this.convert(value, depth + 1)]);
    }
    return Object.assign({}, ...merged, Object.fromEntries(own)) as unknown;
  }

  private exactNumber(node: YamlScalar & Node): number | bigint {
    const magnitude = parseQuantity(node.source ?? '')?.magnitude;
    const exact = magnitude && toExact(magnitude);
    if (exact !== undefined) return exact;
    throw this.errorAtNode(
      node,
      `${node.source} cannot be kept exactly as a number. Put it in quotes to pass it as text.`,
    );
  }
}

function keyText(key: unknown): string | undefined {
  return isScalar(key) ? (key.source ?? String(key.value)) : undefined;
}

function explain(code: string, message: string): string {
  if (code === 'RESOURCE_EXHAUSTION') return `nested deeper than the limit of ${LIMITS.nesting}`;
  if (code === 'MULTIPLE_DOCS') return 'a study file holds one YAML document';
  if (code === 'BLOCK_AS_IMPLICIT_KEY') return `${message}. Put quotes around a value that contains ": ".`;
  return message;
}
